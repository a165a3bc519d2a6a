"""What is particular to each agent: its arguments, events and transcript format."""
