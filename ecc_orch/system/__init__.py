"""Effects on the world: tmux, git and processes."""
