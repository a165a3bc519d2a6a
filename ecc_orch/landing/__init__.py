"""Bringing workers' work together: for a dependent, in a forecast of conflicts, and into the target."""
