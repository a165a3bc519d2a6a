"""Making, saving, removing and restoring the worktrees that ecc owns."""
