"""Each arrow of a session's lifecycle, through the command line."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.rules.conversations import condition_after
from ecc_state.statuses import LIVE, Condition
from tests.support.chats import CALL_TOKENS, Chat, bare_remote, commit, sessions_behind, trailers
from tests.support.world import until


def test_an_agent_that_starts_is_active_then_idle_then_ended(enabled):
    chat = Chat(enabled).open().ask("Add a cart").write("cart.py")
    assert chat.state() == ("active", "active")
    assert enabled.json("status")["activeSessions"]["sessions"][0]["id"] == chat.id
    chat.finish()
    current = enabled.json("session", "current")
    assert current | {"started_at": None, "last_active": None} == {
        "session_id": chat.id,
        "agent": "Claude Code",
        "model": "claude-sonnet-4-5",
        "status": "idle",
        "condition": "active",
        "tracked": True,
        "started_at": None,
        "last_active": None,
        "turns": 1,
        "checkpoints": 0,
        "worktree_path": str(enabled.repo),
        "tokens": {"total": 220, "input": 200, "cache_read": 0, "cache_write": 0, "output": 20},
        "cost": "$0.00",
        "cost_usd": 0.0009,
        "last_prompt": "Add a cart",
        "files_touched": ["cart.py"],
        "transcript_path": str(chat.path),
    }
    assert enabled.json("sessions", "list") == [current]
    chat.leave()
    assert enabled.json("status")["activeSessions"]["activeCount"] == 0
    assert [(one["id"], one["state"]) for one in enabled.json("sessions")["sessions"]] == [(chat.id, "completed")]
    assert chat.state() == ("ended", "ended")


def test_nothing_is_tracked_before_enable_but_a_transcript_is_found_by_its_id(world):
    chat = Chat(world).turn("a.py")
    assert world.json("session", "list") == []
    assert "ecc enable" in world.refused("session", "current")
    assert (chat.info()["tracked"], world.json("session", "tokens", chat.id)["tokens"]["total"]) == (False, 220)
    assert "not tracked" in world.refused("session", "stop", chat.id, "--force")
    world.ecc("enable")
    assert world.json("session", "list") == []
    assert "no agent has a transcript" in world.refused("session", "info", "../../etc/passwd")


def test_a_killed_agent_is_stale_until_it_is_stopped(enabled):
    chat = Chat(enabled).open().turn("a.py")
    assert chat.state() == ("idle", "active")
    chat.kill()
    assert chat.state() == ("idle", "stale")
    assert enabled.json("status")["activeSessions"]["activeCount"] == 0
    assert "--force" in enabled.refused("session", "stop", chat.id)
    assert chat.state() == ("idle", "stale")
    enabled.ecc("session", "stop", chat.id[:8], "--force")
    assert chat.state() == ("ended", "stopped")
    assert "ended_at" in chat.info()


def test_a_stopped_session_links_no_commit_until_it_works_again(enabled):
    chat, other = Chat(enabled).open().turn("a.py"), Chat(enabled).open().ask("Hello").finish()
    assert "2 sessions are active" in enabled.refused("session", "stop", "--force")
    assert {one["session_id"] for one in enabled.json("session", "stop", "--all", "-f")} == {chat.id, other.id}
    assert chat.state() == other.state() == ("ended", "stopped")
    assert commit(enabled) == []
    chat.turn("b.py")
    assert chat.state() == ("idle", "active")
    assert commit(enabled)


def test_a_stopped_session_is_resumed_and_is_active_once_its_agent_starts(enabled):
    enabled.git("switch", "-qc", "cart")
    chat = Chat(enabled).open().turn("cart.py")
    commit(enabled)
    enabled.ecc("session", "stop", "--force")
    chat.leave()
    enabled.git("switch", "-q", "main")
    chat.path.unlink()
    assert enabled.ecc("session", "resume", "cart").stdout == f"claude --resume {chat.id}\n"
    assert enabled.git("branch", "--show-current") == "cart"
    assert "Write cart.py" in chat.path.read_text()
    assert chat.state() == ("ended", "resumed")
    chat.open().ask("Go on")
    assert chat.state() == ("active", "active")


def test_the_picker_offers_stopped_sessions_and_starts_the_agent(enabled):
    enabled.git("switch", "-qc", "cart")
    wanted = Chat(enabled).turn("cart.py")
    commit(enabled)
    enabled.git("switch", "-q", "main")
    Chat(enabled).ask("A later question").finish()
    running = Chat(enabled).open().turn("other.py")
    assert "needs a terminal" in enabled.refused("session", "resume")
    enabled.script("claude", f'echo "$PWD $*" > {enabled.root}/started')
    enabled.tmux("new-session", "-d", "-x200", "-c", enabled.repo, "ecc session resume; sleep 60")

    def answer(question, keys):
        screen = until(lambda: question in (shown := enabled.tmux("capture-pane", "-p")) and shown)
        enabled.tmux("send-keys", keys, "Enter")
        return screen

    offered = answer("Resume which", "2")
    assert f" 2  {wanted.id}" in offered and running.id not in offered
    answer("Start it now?", "y")
    assert enabled.await_file("started") == f"{enabled.repo} --resume {wanted.id}\n"
    assert enabled.git("branch", "--show-current") == "cart"


@pytest.mark.parametrize("same_repository", [True, False])
def test_an_adopted_session_is_linked_here_and_no_longer_there(enabled, same_repository):
    there = enabled.root / "code/other"
    if same_repository:
        enabled.git("worktree", "add", "-q", there)
    else:
        enabled.make_repo(there)
        assert "ecc enable" in enabled.refused("session", "adopt", "--from", enabled.repo, cwd=there)
        enabled.ecc("enable", cwd=there)
    chat = Chat(enabled).open().turn("moved.py", folder=there)
    adopt = ("session", "adopt", "--from", enabled.repo)
    if same_repository:
        assert "--force" in enabled.refused(*adopt, cwd=there)
    adopted = enabled.json(*adopt, *["--yes"] * same_repository, cwd=there)
    assert (adopted["session_id"], adopted["condition"], adopted["worktree_path"]) == (chat.id, "adopted", str(there))
    commit(enabled, cwd=there)
    assert sessions_behind(enabled, cwd=there) == {chat.id}
    assert "no session is tracked" in enabled.refused("session", "current")
    chat.turn("back.py")
    assert commit(enabled) == []
    assert enabled.json("session", "current", cwd=there)["condition"] == "active"


def test_attach_changes_only_the_message_of_the_last_commit(world):
    chat = Chat(world).turn("a.py")
    commit(world, "#12 Add a\n\nWhy\n---\nnot a patch")
    before = world.git("log", "-1", "--format=%T %P %an %ad")
    world.write(world.repo / "staged.py", "staged\n")
    world.git("add", "staged.py")
    world.write(world.repo / "notes.md", "edited\n")
    assert "--force" in world.refused("session", "attach", chat.id)
    assert world.json("checkpoint", "list")["totalCount"] == 0
    checkpoint = world.json("session", "attach", chat.id, "--agent", "codex", "-f")["checkpoint_id"]
    message = f"#12 Add a\n\nWhy\n---\nnot a patch\n\nEntire-Checkpoint: {checkpoint}"
    assert world.git("log", "-1", "--format=%B") == message
    assert world.git("log", "-1", "--format=%T %P %an %ad") == before
    assert world.git("status", "--short") == " M notes.md\nA  staged.py"
    assert chat.state() == ("ended", "attached")
    assert chat.info()["last_checkpoint_id"] == checkpoint

    head, review = world.git("rev-parse", "HEAD"), Chat(world).ask("Review it").finish()
    for _ in range(2):
        world.ecc("session", "attach", review.id, "--review", "--skills", "review", "--skills", "security")
    first, second = world.json("checkpoint", "show")["checkpoints"][0]["sessions"]
    assert (first["session_id"], first["tokens"]["total"], first["prompts"]) == (chat.id, 220, ["Write a.py"])
    assert (second["kind"], second["review_skills"]) == ("agent_review", ["review", "security"])
    assert (second["tokens"]["total"], world.git("rev-parse", "HEAD")) == (CALL_TOKENS, head)


def test_attach_does_not_rewrite_a_pushed_commit_unless_told_to(world):
    chat = Chat(world).turn("a.py")
    bare_remote(world)
    world.git("push", "-q", "origin", "main")
    for flags in ([], ["--force"], ["--rewrite-pushed"]):
        assert "already pushed, to origin/main" in world.refused("session", "attach", chat.id, *flags)
        assert trailers(world) == []
    assert "already pushed" in world.ecc("session", "attach", chat.id, "--force", "--rewrite-pushed").stderr
    assert trailers(world)


def test_attach_needs_a_commit(empty_world):
    empty_world.git("init", "-q", empty_world.repo)
    assert "no commits" in empty_world.refused("session", "attach", Chat(empty_world).turn("a").id, "-f")


def test_import_stores_past_conversations_for_inspection_only(world):
    chat, head = Chat(world, world.repo / "src").turn("a.py"), world.git("rev-parse", "HEAD")
    Chat(world, world.make_repo(world.root / "code/shop-2")).turn("b.py")
    assert [one["outcome"] for one in world.json("import", "--dry-run")["sessions"]] == ["to import"]
    assert world.json("checkpoint", "list")["totalCount"] == 0
    (first,) = world.json("import", "claude-code")["sessions"]
    assert world.json("import")["sessions"] == [first | {"outcome": "imported already"}]
    assert chat.state() == ("ended", "imported")
    chat.turn("c.py")
    assert world.json("import", "--since", "2020-01-01")["sessions"] == [first]
    (shown,) = world.json("checkpoint", "show", first["checkpoint_id"][:6])["checkpoints"]
    assert (shown["imported"], shown["commits"], shown["tokens"]["total"]) == (True, [], 440)
    assert world.git("rev-parse", "HEAD") == head
    remote = bare_remote(world)
    assert world.json("checkpoint", "push", "origin")["left_out"] == 1
    assert world.git("for-each-ref", cwd=remote) == ""
    assert world.json("checkpoint", "push", "origin", "--all")["sent"] == 1
    assert "not a date" in world.refused("import", "--since", "1/2/2026")


def test_folders_that_share_a_transcript_folder_keep_their_own_sessions(world):
    repos = [world.make_repo(world.root / "code" / name) for name in ("job_a", "job.a", "日本", "中国")]
    for repo in repos:
        world.ecc("enable", cwd=repo)
    chats = [Chat(world, repo) for repo in repos]
    assert len({chat.path.parent for chat in chats}) == 2
    for turns, chat in enumerate(chats, 1):
        for _ in range(turns):
            chat.turn("app.py")
    for turns, (repo, chat) in enumerate(zip(repos, chats, strict=True), 1):
        commit(world, cwd=repo)
        assert sessions_behind(world, cwd=repo) == {chat.id}
        assert world.json("session", "tokens", "--current", cwd=repo)["tokens"]["total"] == turns * 220


def test_the_transcript_is_printed_without_a_half_written_line(enabled):
    chat = Chat(enabled).turn("a.py")
    whole = chat.path.read_text()
    with chat.path.open("a") as file:
        file.write('{"type":"assis')
    assert enabled.ecc("session", "current", "--transcript").stdout == whole
    for flags in (["info", chat.id, "--transcript"], ["tokens", "--agent-brief"], ["tokens", chat.id, "--current"]):
        assert "cannot be combined" in enabled.refused("session", *flags, "--json")
    assert "220" in enabled.ecc("session", "tokens", "--agent-brief").stdout


def test_agents_are_listed_with_those_of_the_config(world):
    world.configure('[agents.mine]\ncommand = "my-agent {task_file}"')
    codex = world.script("codex", "")
    listed = {one["name"]: one["command"] for one in world.json("agent", "list")["agents"]}
    assert listed == {
        "claude": None,
        "codex": str(codex),
        "gemini": None,
        "opencode": None,
        "mine": "my-agent {task_file}",
    }


@given(st.sampled_from(Condition.__args__), st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_a_condition_follows_the_agent_and_then_holds(was, changed, worked, running, cut_short):
    after = condition_after(was, changed=changed, worked=worked, running=running, cut_short=cut_short)
    assert running or after not in ("active", "adopted")
    assert not (running and worked) or after == "active"
    assert was != "stopped" or worked or after not in LIVE
    assert condition_after(after, changed=False, worked=False, running=running, cut_short=cut_short) == after
