"""GitHub's REST API, and its issues and pull requests as work items."""
