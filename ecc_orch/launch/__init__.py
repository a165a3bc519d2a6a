"""From a plan to running workers."""
