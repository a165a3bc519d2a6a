"""Reading a plan, and the names and commands that follow from it."""
