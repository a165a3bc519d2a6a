"""Pure decisions: records and observations in, next steps out."""
