"""A Claude Code conversation written by hand, for the tests that need no real agent, and a second machine."""

import json
import re
import shutil
import time
import uuid
from pathlib import Path

from ecc_state.clock import iso

CALL_TOKENS = 110


class Chat:
    def __init__(self, world, folder=None, model="claude-sonnet-4-5"):
        self.world, self.folder, self.model = world, Path(folder or world.repo), model
        self.id = str(uuid.uuid4())
        self.path = world.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(self.folder)) / f"{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.process = None

    def add(self, role, content, **message):
        line = {"type": role, "cwd": str(self.folder), "sessionId": self.id, "uuid": str(uuid.uuid4())}
        line |= {"timestamp": iso(time.time()), "message": {"role": role, "content": content, **message}}
        with self.path.open("a") as file:
            file.write(json.dumps(line) + "\n")

    def reply(self, content, stop_reason):
        usage = {"input_tokens": 100, "output_tokens": 10}
        self.add("assistant", [content], id=uuid.uuid4().hex, model=self.model, usage=usage, stop_reason=stop_reason)

    def ask(self, prompt):
        self.add("user", prompt)
        return self

    def use(self, tool, act=lambda: None, **given):
        """One model call."""
        call = f"toolu_{uuid.uuid4().hex}"
        self.reply({"type": "tool_use", "id": call, "name": tool, "input": given}, "tool_use")
        self.add("user", [{"type": "tool_result", "tool_use_id": call, "content": act() or "ok"}])
        return self

    def write(self, name, text="text\n", folder=None, output="ok"):
        path = (folder or self.folder) / name
        return self.use("Write", lambda: self.world.write(path, text) and output, file_path=str(path))

    def finish(self, words="Done."):
        """One model call."""
        self.reply({"type": "text", "text": words}, "end_turn")
        return self

    def turn(self, name, text="text\n", folder=None):
        return self.ask(f"Write {name}").write(name, text, folder).finish()

    def open(self):
        """Stand in for its running agent."""
        self.process = self.world.spawn("sleep", "600", cwd=self.folder)
        state = {"pid": self.process.pid, "sessionId": self.id, "startedAt": time.time() * 1000}
        self.state_file = self.world.write(
            self.world.home / f".claude/sessions/{self.process.pid}.json", json.dumps(state)
        )
        return self

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def leave(self):
        self.kill()
        self.state_file.unlink()

    def info(self, **options):
        return self.world.json("session", "info", self.id, **options)

    def state(self):
        info = self.info()
        return info["status"], info["condition"]


def commit(world, message="Change", *options, cwd=None, env=None):
    """Commit everything, and return the checkpoints that its trailers name."""
    world.git("add", "-A", cwd=cwd)
    world.git("commit", "-q", "-m", message, *options, cwd=cwd, env=env)
    return trailers(world, cwd=cwd)


def trailers(world, revision="HEAD", cwd=None):
    return world.git("log", "-1", "--format=%(trailers:key=Entire-Checkpoint,valueonly)", revision, cwd=cwd).split()


def sessions_behind(world, revision="HEAD", cwd=None):
    shown = world.json("checkpoint", "show", revision, cwd=cwd)
    return {session["session_id"] for checkpoint in shown["checkpoints"] for session in checkpoint["sessions"]}


def bare_remote(world, name="origin"):
    path = world.root / f"{name}.git"
    world.git("init", "-q", "--bare", "-b", "main", path)
    world.git("remote", "add", name, path)
    return path


def clone_into(second, remote):
    second.git("clone", "-q", remote, second.repo, cwd=second.root)


def warm(world, rules):
    """Spare it the seconds that compiling the redaction rules takes."""
    world.state.mkdir(mode=0o700, exist_ok=True)
    shutil.copytree(rules, world.state / rules.name)
