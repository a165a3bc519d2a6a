"""Suggesting what to use for a task, offline."""
