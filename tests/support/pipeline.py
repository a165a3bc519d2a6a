"""A pipeline whose steps are done by a scripted command."""

import json
import sys
from pathlib import Path

from tests.support.world import PROJECT

CHECK = 'touch check-was-here; for t in tests/*.sh; do [ ! -e "$t" ] || sh "$t" || exit 1; done'


class Pipeline:
    def __init__(self, world):
        self.world = world
        world.configure(f"[agents.mine]\ncommand = '{sys.executable} {PROJECT}/tests/support/step_agent.py'\n")
        self.script()

    def script(self, **acts):
        self.world.write(self.world.home / "acts.json", json.dumps(acts))

    def start(self, kind="add-feature", check=CHECK):
        checking = ["--check", check] if check else []
        done = self.world.json("orch", kind, "greet users", "--agent", "mine", "--name", "s", *checking, code=2)
        self.worktree, self.branch = Path(done["worker"]["worktree"]), done["worker"]["branch"]
        return done["gate"] or done["worker"]

    def gate(self):
        """The gate at which it next waits, or the worker if it ends instead."""
        (worker,) = self.world.json("wait", "s", code=None)["workers"]
        listed = self.world.json("gate", "list")["gates"]
        return self.world.json("gate", "show", listed[0]["id"]) if listed else worker

    def approve(self, gate):
        self.world.ecc("gate", "approve", gate["id"])
        return self.gate()

    def log(self):
        return list(map(json.loads, (self.world.home / "steps.jsonl").read_text().splitlines()))

    def steps(self):
        return [entry["step"] for entry in self.log()]

    def commits(self):
        return self.world.git("log", "--reverse", "--format=%s", f"main..{self.branch}").splitlines()
