"""ECC 2.0.0 and `ecc session-inspect` on the same files."""

import json

import pytest

from tests.inspection.sources import NOTES, ROLLOUTS, STORAGE, inspect, write_everything, write_notes
from tests.support.world import PEER, World

TIMES = {"generatedAt", "proposalId"}
PROSE = {"description", "rationale", "preview"}


@pytest.fixture(scope="module")
def filled():
    with World() as world:
        world.make_repo()
        write_everything(world)
        yield world


def peer(world, *arguments, **options):
    return world.run("node", PEER / "session-inspect.js", *arguments, **options).stdout


def comparable(text, ignored=TIMES | PROSE):
    """Keys keep their order. Of an ignored key, only the value's type counts."""
    return json.loads(text, object_pairs_hook=lambda pairs: [(k, type(v) if k in ignored else v) for k, v in pairs])


@pytest.mark.parametrize(
    "arguments",
    [
        "--list-adapters",
        "claude:latest",
        "history:a1",
        "claude-history:a1ff",
        "claude:2026-03-01",
        "claude:2026-03-02-a1b2c3d4-session",
        "claude:old",
        "old --target-type claude-alias --adapter opencode",
        f"../../{NOTES}/2026-03-01-session.tmp",
        f"../../{NOTES}/2026-03-01-session.tmp --target-type session-file",
        "codex:latest",
        "codex-worktree:finished",
        "killed --target-type codex",
        "codex:empty --target-type unheard-of",
        f"../../{ROLLOUTS}/rollout-finished.jsonl",
        f"codex:../../{ROLLOUTS}/rollout-live.jsonl",
        "opencode:latest",
        "ses_old --target-type opencode",
        f"opencode:../../{STORAGE}/session/p/ses_old.json",
        f"../../{STORAGE}/session/p/ses_old.json --adapter opencode",
        "plan.json",
        "unlaunched.json",
        "named",
        "empty",
        "nothing --adapter dmux-tmux",
        "nothing --target-type session",
        "skills:health",
        "skills:health --skill once",
        "skills:health --observations absent.jsonl",
        "skills:amendify --skill api",
        "skills:amendify --skill once",
        "skills:amendify --skill docs",
        "skills:evaluate --skill api",
        "skills:evaluate --skill api --amendment-id two",
        "skills:evaluate --skill worse",
        "skills:evaluate --skill unknown",
    ],
)
def test_same_document(filled, arguments):
    ours = filled.ecc("session-inspect", *arguments.split()).stdout
    assert comparable(ours) == comparable(peer(filled, *arguments.split()))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "name a target"),
        ("nothing", '"nothing" is not a session'),
        ("notes.md", '"notes.md" is not a session'),
        ("skills:other", '"skills:other" is not a session'),
        ("absent.json", "no such file"),
        ("named --adapter other", 'no adapter named "other"'),
        ("latest --adapter claude-history", "use claude:latest"),
        ("claude:", "use claude:latest"),
        ("claude:nodate", "no Claude session"),
        ("claude:gone", "gone.tmp"),
        (f"../../{NOTES}/2026-02-31-nodate-session.tmp", "YYYY-MM-DD"),
        ("codex:nothing", "no Codex session"),
        ("opencode:nothing", "no OpenCode session"),
        ("opencode:ses_broken", "ses_broken.json"),
        ("skills:amendify", "--skill"),
        ("skills:evaluate", "--skill"),
        ("skills:health --observations .claude", "directory"),
    ],
)
def test_same_refusal(filled, arguments, cause):
    peer(filled, *arguments.split(), code=1)
    assert cause in filled.refused("session-inspect", *arguments.split())


@pytest.mark.parametrize(
    ("target", "variable", "folder"),
    [
        ("claude:latest", "ECC_AGENT_DATA_HOME", "home/.claude"),
        ("codex:latest", "CODEX_SESSIONS_DIR", ROLLOUTS),
        ("opencode:latest", "OPENCODE_STORAGE_DIR", STORAGE),
    ],
)
def test_same_variables(filled, tmp_path, target, variable, folder):
    moved = {"HOME": str(tmp_path)}
    filled.refused("session-inspect", target, env=moved)
    moved[variable] = str(filled.root / folder)
    assert inspect(filled, target, env=moved) == json.loads(peer(filled, target, env=moved))


def test_same_home_in_a_cursor_project(world):
    world.write(world.repo / ".cursor/ecc-agent-data.json", '{"agentDataHome": "memory"}')
    world.write(world.repo / "memory/session-data/2026-03-02-cursor-session.tmp", "# From Cursor\n")
    assert inspect(world, "claude:latest") == json.loads(peer(world, "claude:latest"))


def test_same_recording_and_written_file(world):
    write_notes(world)
    for title in ("One", "One", "Two"):
        world.write(f"{NOTES}/2026-03-03-new-session.tmp", f"# {title}\n")
        inspect(world, "claude:new", "--write", "a/ours.json", env={"ECC_SESSION_RECORDING_DIR": "ours"})
        peer(world, "claude:new", "--write", "a/theirs.json", env={"ECC_SESSION_RECORDING_DIR": "theirs"})
    assert (world.repo / "a/ours.json").read_text() == (world.repo / "a/theirs.json").read_text()
    ours, theirs = ((world.repo / name / "claude-history/new.json").read_text() for name in ("ours", "theirs"))
    times = {"createdAt", "updatedAt", "recordedAt"}
    assert comparable(ours, times) == comparable(theirs, times)
