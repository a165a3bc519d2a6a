"""Each module here is a group, named after it. Its `measure(runs)` yields rows."""
