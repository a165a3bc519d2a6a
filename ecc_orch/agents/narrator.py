"""Turns a headless agent's JSON stream into readable lines for its pane, and keeps its verdict.

Run as `python -m ecc_orch.agents.narrator AGENT OUTCOME_FILE`.
"""

import json
import sys
from pathlib import Path

import msgspec

from ecc_orch.agents.registry import agent_named
from ecc_orch.rules.observation import Outcome
from ecc_state.files import write_atomically
from ecc_state.text import one_line


def main(agent_name: str, outcome_file: str) -> None:
    agent = agent_named(agent_name)
    for raw in sys.stdin.buffer:
        line = raw.decode(errors="replace")
        try:
            told = agent.narrate(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError):
            told = line  # not the format that we know; the agent must not lose its stdout over that
        if isinstance(told, Outcome):
            summary = told.summary.encode(errors="replace").decode()
            write_atomically(Path(outcome_file), msgspec.json.encode(Outcome(told.succeeded, summary)))
        elif told:
            print("\n".join(map(one_line, told.splitlines())), flush=True)


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    main(*sys.argv[1:])
