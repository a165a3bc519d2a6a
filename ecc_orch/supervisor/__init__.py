"""The one process that acts, and how commands reach it."""
