"""Reading agents' transcripts: streaming, resumable, and the same for every agent."""
