"""The ways in. This package parses and renders; it decides nothing."""
