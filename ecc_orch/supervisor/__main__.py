"""A supervisor started on demand."""

from ecc_orch.supervisor.process import acquire_lock, serve

if acquire_lock():
    serve(on_demand=True)
