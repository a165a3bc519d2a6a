"""Putting our slash commands where agents load them, and taking them out again."""
