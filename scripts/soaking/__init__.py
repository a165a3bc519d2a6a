"""The fault soak. docs/soak.md describes it."""
