"""DevFleet's projects and missions, as sessions and workers of the one graph."""
