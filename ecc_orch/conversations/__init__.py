"""Agents' own conversations: finding them, tracking them, and picking them up again."""
