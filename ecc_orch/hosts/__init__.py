"""Workers on other machines. Temporal places and watches them, and git carries their work. See docs/hosts.md."""

from importlib.util import find_spec

from ecc_state.errors import EccError


def require_extra() -> None:
    if not find_spec("temporalio"):
        raise EccError(
            "workers on other hosts need Temporal's SDK, which is not installed",
            "install ecc with its extra: pip install 'ecc-orchestrator[hosts]'",
        )
