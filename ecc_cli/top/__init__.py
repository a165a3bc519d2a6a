"""The terminal dashboard. It shows views and calls operations, and decides nothing."""
