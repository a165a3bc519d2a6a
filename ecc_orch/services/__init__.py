"""A project's long-running services, for PM2."""
