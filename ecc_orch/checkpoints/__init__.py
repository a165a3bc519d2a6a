"""Conversations stored in git, in Entire's format, and linked to commits."""
