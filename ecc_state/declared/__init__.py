"""The schema, its migrations and every statement, declared once in SQLAlchemy.

Importing SQLAlchemy takes longer than a whole query command. So `scripts/generate` compiles each statement module here
to plain SQL in `ecc_state.sql`, and only a migration or `ecc doctor` imports this package at run time.
"""
