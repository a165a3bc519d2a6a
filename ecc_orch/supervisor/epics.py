"""The scheduled refresh of claimed epics. It runs as a process apart, to keep the HTTP libraries out of this one."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from ecc_orch.github.access import VARIABLES, api_url
from ecc_orch.github.limit import limited_until
from ecc_state import work_items
from ecc_state.errors import EccError
from ecc_state.store import Store

_PATIENCE_SECONDS = 600


class EpicRefresh:
    """It holds tokens in memory only, by the API that each is for."""

    def __init__(self) -> None:
        self._access: dict[str, dict[str, str]] = {}

    def learn(self, env: Mapping[str, str]) -> None:
        if env.get("GH_TOKEN") or env.get("GITHUB_TOKEN"):
            with suppress(EccError):  # the epic commands say what is wrong with the URL
                self._access[api_url(env)] = {name: env[name] for name in VARIABLES if name in env}

    def run(self) -> None:
        by_api: dict[str, list[str]] = {}
        with Store.open() as store:
            for item in [] if limited_until() else work_items.epics_claimed_here(store):
                by_api.setdefault(item["metadata"]["local"]["api"], []).append(item["id"])
        for api, ids in by_api.items():
            env = {**os.environ, **self._access.get(api, {}), "GITHUB_API_URL": api}
            argv = [sys.executable, "-P", "-m", "ecc_orch.epics", *ids]
            subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, timeout=_PATIENCE_SECONDS, check=False)
