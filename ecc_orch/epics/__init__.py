"""Epics: GitHub issues that carry ECC's coordination block."""
