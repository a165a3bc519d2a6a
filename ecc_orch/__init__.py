"""The supervisor and what it does."""
