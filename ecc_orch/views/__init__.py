"""What the ways in show: documents built from the store and the workers' files. Nothing here changes a worker."""
