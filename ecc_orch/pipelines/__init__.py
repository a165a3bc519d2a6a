"""Gated pipelines: the effects and the wording. What follows what is in `rules/pipeline.py`."""
