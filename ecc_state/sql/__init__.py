"""Compiled from `ecc_state.declared` by `scripts/generate`."""
