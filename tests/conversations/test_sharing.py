"""Entire's two stores, remotes, and resuming on another machine."""

import json

import pytest

from tests.support.chats import Chat, bare_remote, clone_into, commit, sessions_behind

BRANCH = "entire/checkpoints/v1"
HEX, ULID = "7c01ab23cd45", "01JQ8Z5V4T3M2N1P0R9S8W7XYZ"


def entire_checkpoint(world, checkpoint, *, session_id="abc-123", cwd=None):
    """Written with plain git, in the layout that Entire documents, with its transcript in two chunks."""
    on_branch = checkpoint == HEX
    folder = f"{checkpoint[:2]}/{checkpoint[2:]}/" if on_branch else ""
    usage = {"input_tokens": 1000, "cache_creation_tokens": 0, "cache_read_tokens": 0, "output_tokens": 100}
    usage |= {"api_call_count": 2}
    session = {"session_id": session_id, "created_at": "2026-02-15T10:00:00.123456789Z", "agent": "Claude Code"}
    session |= {"model": "claude-sonnet-4-5", "files_touched": None, "transcript_path": "../../.bashrc", "new": {}}
    said = {"type": "user", "sessionId": session_id, "cwd": "/theirs", "message": {"role": "user", "content": "Hi"}}
    files = {
        "metadata.json": json.dumps(
            {"sessions": [{"metadata": f"/{folder}0/metadata.json", "context": "x"}], "new": 1}
        ),
        "0/metadata.json": json.dumps(session | {"token_usage": usage | {"subagent_tokens": usage}}),
        "0/full.jsonl": json.dumps(said),
        "0/full.jsonl.001": json.dumps(said) + "\n",
        "0/prompt.txt": "one\n\n---\n\ntwo \x1b[2J",
    }
    ref = f"refs/heads/{BRANCH}" if on_branch else f"refs/entire/checkpoints/{checkpoint[-2:]}/{checkpoint}"
    stream = f"commit {ref}\ncommitter A <a@example.com> 1771149600 +0000\ndata <<END\nCheckpoint: {checkpoint}\nEND\n"
    stream += "".join(f"M 100644 inline {folder}{name}\ndata {len(text)}\n{text}\n" for name, text in files.items())
    world.git("fast-import", "--quiet", stdin=stream, cwd=cwd)
    world.git("commit", "-q", "--allow-empty", "-m", f"Theirs\n\nEntire-Checkpoint: {checkpoint}", cwd=cwd)
    return files["0/full.jsonl"] + "\n" + files["0/full.jsonl.001"]


@pytest.mark.parametrize("checkpoint", [HEX, ULID])
def test_entires_own_checkpoints_are_read_added_to_and_resumed(world, checkpoint):
    transcript = entire_checkpoint(world, checkpoint)
    (listed,) = world.json("checkpoint", "list")["checkpoints"]
    assert (listed["checkpoint_id"], listed["tokens"]["total"], listed["cost_usd"]) == (checkpoint, 2200, 0.009)
    assert "Prompt: two \\x1b[2J" in world.ecc("checkpoint", "show", checkpoint).stdout
    assert world.ecc("checkpoint", "show", "--transcript").stdout == transcript
    assert world.ecc("session", "resume", "main").stdout == "claude --resume abc-123\n"
    assert not (world.home / ".bashrc").exists()
    chat = Chat(world).turn("a.py")
    world.ecc("session", "attach", chat.id)
    assert sessions_behind(world) == {"abc-123", chat.id}
    where = f"{BRANCH}:7c/01ab23cd45/" if checkpoint == HEX else f"refs/entire/checkpoints/YZ/{ULID}:"
    summary = json.loads(world.git("show", f"{where}metadata.json"))
    assert (summary["new"], summary["sessions"][0]["context"], summary["token_usage"]["input_tokens"]) == (1, "x", 1200)


@pytest.mark.parametrize(
    ("settings", "has_branch", "goes_to_branch"),
    [
        (None, True, True),
        ("\ufeff{}\r\n", False, True),
        ('{"checkpoints":{"primary":{"type":"git-refs"}}}', True, False),
    ],
)
def test_a_checkpoint_goes_to_the_store_that_the_repository_uses(enabled, settings, has_branch, goes_to_branch):
    if has_branch:
        entire_checkpoint(enabled, HEX)
    if settings:
        enabled.write(enabled.repo / ".entire/settings.json", settings)
    Chat(enabled).turn("a.py")
    (checkpoint,) = commit(enabled)
    assert enabled.json("checkpoint", "list")["checkpoints"][0]["checkpoint_id"] == checkpoint
    assert enabled.json("checkpoint", "list")["totalCount"] == 1 + has_branch
    in_branch = enabled.git("ls-tree", BRANCH, f"{checkpoint[:2]}/{checkpoint[2:]}/0/full.jsonl")
    assert (bool(in_branch), bool(enabled.git("for-each-ref", "refs/entire"))) == (goes_to_branch, not goes_to_branch)


@pytest.mark.parametrize(
    "session_id", ["../../../.ssh/authorized_keys", "--dangerously-skip-permissions", "/tmp/x", ""]
)
def test_an_id_from_a_checkpoint_cannot_name_a_path_or_a_flag(world, session_id):
    entire_checkpoint(world, ULID, session_id=session_id)
    before = set(world.home.rglob("*"))
    assert "not a safe name" in world.refused("session", "resume", "main", "--force")
    assert set(world.home.rglob("*")) == before


def test_a_damaged_checkpoint_hides_no_other(world):
    entire_checkpoint(world, HEX, session_id=5)
    entire_checkpoint(world, ULID)
    assert sorted("damage" in one for one in world.json("checkpoint", "list")["checkpoints"]) == [False, True]
    assert "damaged metadata.json" in world.refused("checkpoint", "show", HEX)


@pytest.fixture
def shared(enabled, elsewhere):
    """A branch on origin, whose checkpoint is on another remote. The second clone was made before either."""
    origin, private = bare_remote(enabled), bare_remote(enabled, "private")
    enabled.git("push", "-q", "origin", "main")
    clone_into(elsewhere, origin)
    elsewhere.git("remote", "add", "private", private)
    enabled.git("switch", "-qc", "cart")
    chat = Chat(enabled).turn("app.py")
    commit(enabled)
    enabled.git("push", "-q", "origin", "cart")
    return chat


def test_resume_fetches_what_it_needs_and_counts_no_token_twice(enabled, elsewhere, shared):
    assert "ecc checkpoint push" in elsewhere.refused("session", "resume", "cart")
    assert "no branch" in elsewhere.refused("session", "resume", "typo")
    assert elsewhere.git("branch", "--show-current") == "main"
    assert enabled.json("checkpoint", "push", "private")["sent"] == 1
    assert enabled.json("checkpoint", "push", "private")["sent"] == 0
    assert enabled.git("for-each-ref", "refs/heads", cwd=enabled.root / "private.git") == ""
    elsewhere.ecc("enable")
    assert elsewhere.json("session", "resume", "cart")["restored"]
    assert elsewhere.git("rev-parse", "--abbrev-ref", "HEAD", "@{upstream}").split() == ["cart", "origin/cart"]
    elsewhere.write(elsewhere.repo / "app.py", "by hand\n")
    assert commit(elsewhere) == []
    continued = Chat(elsewhere)
    continued.id, continued.path = shared.id, continued.path.with_stem(shared.id)
    continued.turn("more.py")
    commit(elsewhere)
    total = elsewhere.json("checkpoint", "cost")
    assert (total["tokens"]["total"], [one["checkpoints"] for one in total["sessions"]]) == (440, [2])

    elsewhere.git("push", "-q")
    elsewhere.ecc("checkpoint", "push", "private")
    enabled.git("pull", "-q", "origin", "cart")
    assert "checkpoint fetch" in enabled.refused("checkpoint", "show")
    local = shared.ask("Meanwhile").finish().path.read_text()
    assert "turns that the local log lacks" in enabled.ecc("session", "resume", "cart").stderr
    assert shared.path.read_text() == local
    with open(enabled.json("session", "resume", "cart", "--force")["backup"]) as backup:
        assert backup.read() == local
    assert "Write more.py" in shared.path.read_text()


def test_resume_discards_no_commit_and_no_edit_even_when_forced(enabled, elsewhere, shared):
    enabled.ecc("checkpoint", "push", "origin")
    elsewhere.write(elsewhere.repo / "app.py", "mine\n")
    assert "commit or stash" in elsewhere.refused("session", "resume", "cart", "--force")
    assert (elsewhere.repo / "app.py").read_text() == "mine\n"
    elsewhere.git("switch", "-q", "--detach")
    commit(elsewhere, "Only here")
    assert "on no branch" in elsewhere.refused("session", "resume", "cart", "--force")
    elsewhere.git("branch", "kept")
    elsewhere.ecc("session", "resume", "cart")
    commit(elsewhere, "Newer", "--allow-empty")
    tip = elsewhere.git("rev-parse", "HEAD")
    elsewhere.write(elsewhere.repo / "notes.md", "unsaved\n")
    assert "1 commit behind" in elsewhere.refused("session", "resume", "cart")
    elsewhere.ecc("session", "resume", "cart", "--force")
    assert (elsewhere.git("rev-parse", "HEAD"), elsewhere.git("status", "--short")) == (tip, " M notes.md")


def test_a_branch_in_another_worktree_is_resumed_there(enabled, shared):
    enabled.git("switch", "-q", "main")
    there = enabled.root / "code/cart tree"
    enabled.git("worktree", "add", "-q", there, "cart")
    assert enabled.ecc("session", "resume", "cart").stdout == f"cd '{there}' && claude --resume {shared.id}\n"
    assert (enabled.git("branch", "--show-current"), shared.info()["worktree_path"]) == ("main", str(there))


@pytest.mark.parametrize("checkpoint", [HEX, ULID])
def test_two_who_add_to_one_checkpoint_both_keep_their_part(world, elsewhere, checkpoint):
    entire_checkpoint(world, checkpoint)
    origin = bare_remote(world)
    world.git("push", "-q", "origin", "main")
    world.ecc("checkpoint", "push", "origin")
    clone_into(elsewhere, origin)
    elsewhere.ecc("checkpoint", "fetch", "origin")
    chats = []
    for each in (world, elsewhere):
        chats += [Chat(each).turn("a.py"), Chat(each).turn("b.py")]
        each.ecc("session", "attach", chats[-2].id)
        commit(each)
        each.ecc("session", "attach", chats[-1].id, "--force")
        each.ecc("checkpoint", "push", "origin")
    assert world.json("checkpoint", "fetch", "origin")["new"] == 1
    elsewhere.ecc("checkpoint", "fetch", "origin")
    assert sessions_behind(elsewhere, checkpoint) == {"abc-123", chats[0].id, chats[2].id}
    assert sessions_behind(world, checkpoint) == {"abc-123", chats[0].id, chats[2].id}
    assert world.json("checkpoint", "list")["totalCount"] == elsewhere.json("checkpoint", "list")["totalCount"] == 3
