"""The files that `session-inspect` reads, written into a World."""

import json
import os
import time

from ecc_state.clock import now_iso
from tests.support.world import PROJECT
from tests.transcripts.generate import jsonl

SAMPLES = PROJECT / "tests/samples/agents"
EXPORT = json.loads((SAMPLES / "opencode/finished.export.json").read_text())
NOTES = "home/.claude/session-data"
ROLLOUTS = "home/.codex/sessions/2026/03/02"
STORAGE = "home/.local/share/opencode/storage"
OBSERVATIONS = "code/shop/.claude/ecc/skills/observations.jsonl"

NOTE = """\
# Café login
**Branch:** feat/login
**Worktree:** /src/shop

### Completed
- [x] Add the route
- [x]   Add the form

### In Progress
- [ ] Rate limits
- [ ] Docs

### Notes for Next Session
Mind the cache.
It is shared.

Unrelated.

### Context to Load
```
src/login.py
  # and its tests
```
"""
BLANK_NOTE = "### Completed\n- [ ]\n\n### In Progress\n- [ ]\n\n### Notes for Next Session\n-\n"


def inspect(world, *arguments, **options):
    return world.json("session-inspect", *arguments, **options)


def aged(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def observation(skill, success, error=None, task="a task", feedback=None, path=None, **run):
    return {
        "schemaVersion": "ecc.skill-observation.v1",
        "task": task,
        "skill": {"id": skill, "path": path},
        "outcome": {"success": success, "error": error, "feedback": feedback},
        "run": {"variant": "baseline", **run},
    }


def write_notes(world):
    aged(world.write(f"{NOTES}/2026-03-02-a1b2c3d4-session.tmp", NOTE), 100)
    aged(world.write(f"{NOTES}/2026-03-01-session.tmp", BLANK_NOTE), 300)
    world.write(f"{NOTES}/2026-02-31-nodate-session.tmp", NOTE)
    world.write("home/.claude/sessions/2026-03-02-a1b2c3d4-session.tmp", "# Hidden by its namesake\n")
    older = aged(world.write("home/.claude/sessions/2026-01-05-a1ffffff-session.tmp", "# Older\n"), 200)
    aliases = {"version": "1.0", "aliases": {"old": {"sessionPath": str(older)}, "gone": {"sessionPath": "gone.tmp"}}}
    world.write("home/.claude/session-aliases.json", json.dumps(aliases))


def write_rollouts(world):
    for name in ("finished", "killed_mid_tool"):
        content = (SAMPLES / f"codex/{name}.jsonl").read_text().replace('"2027-', '"2025-')
        aged(world.write(f"{ROLLOUTS}/rollout-{name}.jsonl", content), 1000)
    said = ["# AGENTS.md instructions", "019e52db-0000-7000-8000-000000000000 " + "long " * 100, "later"]
    live = jsonl(
        {"type": "session_meta", "payload": {"id": "live", "cwd": str(world.repo), "model_provider": "openai"}},
        *({"payload": {"type": "message", "role": "user", "content": [None, {"text": text}]}} for text in said),
        {"timestamp": now_iso(), "payload": 3},
        [1],
    )
    world.write(f"{ROLLOUTS}/rollout-live.jsonl", live + b'oops\n{"half":')
    aged(world.write(f"{ROLLOUTS}/rollout-empty.jsonl", ""), 2000)


def write_opencode_files(world):
    session = EXPORT["info"] | {"id": "ses_old", "time": {"created": 1700000000001, "updated": 1700000000999}}
    world.write(f"{STORAGE}/session/p/ses_old.json", json.dumps(session))
    for message in EXPORT["messages"]:
        world.write(f"{STORAGE}/message/ses_old/{message['info']['id']}.json", json.dumps(message["info"]))
    world.write(f"{STORAGE}/message/ses_old/msg_0.json", "{broken")
    live = {"title": "New session - today", "directory": str(world.repo), "time": {"updated": int(time.time()) * 1000}}
    aged(world.write(f"{STORAGE}/session/p/ses_live.json", json.dumps(live)), 500)
    aged(world.write(f"{STORAGE}/session/p/ses_broken.json", "{"), 500)


def write_observations(world):
    errors = ["Zebra", "apple", "Apple", "éclair", "a_b", "a-b", "a b", "a1", "10", "9", "eclair", "fig", "fig"]
    records = [
        *(observation("api", False, error, f"task {error}", "too vague", "skills/a.md") for error in errors),
        *(observation("api", True, variant="amended", amendmentId=name) for name in ("one", "one", "two")),
        observation("Tidy", True),
        observation("docs", True, variant=None),
        observation("once", False, "boom"),
        *(observation("worse", True) for _ in range(2)),
        *(observation("worse", success, variant="amended") for success in (True, False, False)),
        {"schemaVersion": "ecc.skill-observation.v1", "skill": {"id": "bare"}, "task": "no outcome"},
        observation("newer", False) | {"schemaVersion": "v2"},
    ]
    return world.write(OBSERVATIONS, jsonl(*records) + b"oops\nnull\n")


def write_coordination(world):
    for folder in (".claude/orchestration/named", ".orchestration/planned"):
        world.write(world.repo / folder / "api/status.md", "- State: completed\n- Branch: `api`\n")
        world.write(world.repo / folder / "api/task.md", "## Objective\nAdd the route\n")
    (world.repo / ".claude/orchestration/empty").mkdir()
    world.write(world.repo / "plan.json", '{"sessionName": "planned"}')
    world.write(world.repo / "unlaunched.json", '{"sessionName": "unlaunched"}')


def write_everything(world):
    for write in (write_notes, write_rollouts, write_opencode_files, write_observations, write_coordination):
        write(world)
