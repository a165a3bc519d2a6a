"""Commits are linked as they are made, and stay linked."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.checkpoints import links
from tests.support.chats import Chat, bare_remote, commit, sessions_behind, trailers
from tests.support.repository_formats import OTHER_FORMATS, make_repo_with
from tests.support.world import until

KEY = "ghp_" + "ab" * 18


def everything_in_git(world, cwd=None):
    return world.run("sh", "-c", "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'", cwd=cwd).stdout


def test_a_checkpoint_is_in_entires_format_and_needs_no_command_to_appear(enabled):
    chat = Chat(enabled).turn("a.py")
    (checkpoint,) = commit(enabled)
    ref = f"refs/entire/checkpoints/{checkpoint[-2:]}/{checkpoint}"
    until(lambda: enabled.git("for-each-ref", ref))
    assert enabled.git("log", "--format=%B", ref).split("\n") == [
        f"Checkpoint: {checkpoint}",
        "",
        f"Entire-Session: {chat.id}",
        "Entire-Strategy: manual-commit",
        "Entire-Agent: Claude Code",
    ]

    def read(path):
        return enabled.run("git", "show", f"{ref}:{path}").stdout

    summary, session = json.loads(read("metadata.json")), json.loads(read("0/metadata.json"))
    usage = {"input_tokens": 200, "cache_creation_tokens": 0, "cache_read_tokens": 0, "output_tokens": 20}
    shared = {"checkpoint_id": checkpoint, "strategy": "manual-commit", "branch": "main", "checkpoints_count": 1}
    shared |= {"files_touched": ["a.py"], "token_usage": usage | {"api_call_count": 2}}
    assert shared.items() <= summary.items() and shared.items() <= session.items()
    assert (session["session_id"], session["agent"]) == (chat.id, "Claude Code")
    paths = summary["sessions"][0]
    assert read(paths["transcript"][1:]) == chat.path.read_text()
    assert read(paths["content_hash"][1:]) == f"sha256:{hashlib.sha256(chat.path.read_bytes()).hexdigest()}"
    assert read(paths["prompt"][1:]) == "Write a.py"
    remote = bare_remote(enabled)
    enabled.git("push", "-q", "--all", "origin")
    assert enabled.git("for-each-ref", "--format=%(refname)", cwd=remote) == "refs/heads/main"
    enabled.git("fsck", "--strict")


def by_hand(world, name, text="by hand\n"):
    world.run("sh", "-c", f"sleep 0.02; cat > {name}", stdin=text)  # past the grain of a file's time


def test_only_conversations_that_had_a_hand_in_it_are_linked(enabled):
    reader = Chat(enabled).ask("What does app.py do?").use("Read", file_path=str(enabled.repo / "app.py")).finish()
    by_hand(enabled, "app.py")
    reader.ask("And why?").finish()
    assert commit(enabled) == []
    chat = Chat(enabled).ask("Three files").write("a.py").write("b.py")
    chat.use("Bash", lambda: by_hand(enabled, "c.py"), command="make").finish()
    for name in ("c.py", "a.py", "b.py"):
        enabled.git("add", name)
        enabled.git("commit", "-qm", name)
        assert sessions_behind(enabled) == {chat.id}
        enabled.git("stash", "-qu")
        enabled.git("commit", "-q", "--allow-empty", "-m", "Pulled")
        enabled.git("stash", "pop", code=None)
    by_hand(enabled, "a.py")
    assert commit(enabled) == []
    chat.turn("d.py")
    assert commit(enabled, env={"ECC_LINK": "0"}) == []
    by_hand(enabled, "d.py")
    assert commit(enabled) == []


def test_after_a_reset_each_link_follows_its_change(enabled):
    linked = {}
    for name in ("a.py", "b.py", "c.py"):
        Chat(enabled).turn(name, f"def {name[0]}(): return 'speling'\n")
        linked[name] = commit(enabled)
    enabled.git("reset", "-q", "HEAD~3")
    enabled.git("switch", "-qc", "other")
    by_hand(enabled, "b.py", "def b(): return 'spelling'\n")
    by_hand(enabled, "c.py", "print(1 + 1)\n")
    for name, wanted in (linked | {"c.py": []}).items():
        enabled.git("add", name)
        enabled.git("commit", "-qm", name)
        assert trailers(enabled) == wanted


def test_new_work_in_the_middle_of_a_rebase_gets_its_own_link(enabled):
    first = Chat(enabled).turn("a.py")
    commit(enabled)
    enabled.git("rebase", "-qi", "HEAD~", env={"GIT_SEQUENCE_EDITOR": "sed -i.old 1s/^pick/edit/"})
    second = Chat(enabled).turn("mid.py")
    commit(enabled)
    enabled.git("rebase", "--continue")
    enabled.git("rebase", "-q", "-x", "git commit -q --amend -m Again", "HEAD~2")
    assert (sessions_behind(enabled, "HEAD~"), sessions_behind(enabled)) == ({first.id}, {second.id})


def test_checkpoints_that_are_written_late_or_again_keep_their_own_part(enabled):
    chat = Chat(enabled)
    for name in ("a.py", "b.py"):
        chat.turn(name)
        commit(enabled, env={"ECC_HOME": "/dev/null/nowhere"})
    chat.turn("later.py")

    def parts():
        listed = enabled.json("checkpoint", "list", "main")["checkpoints"]
        return [(one["sessions"][0]["prompts"], one["tokens"]["total"]) for one in listed]

    assert parts() == [(["Write b.py"], 220), (["Write a.py"], 220)]
    enabled.git("switch", "-q", "--detach", "HEAD~")
    enabled.ecc("session", "attach", chat.id, "--review")
    assert parts() == [(["Write b.py"], 220), (["Write a.py"], 220)]


def test_a_commit_whose_last_hook_never_ran_still_gets_its_checkpoint(enabled):
    (enabled.repo / ".git/hooks/post-commit").chmod(0o644)
    chats = []
    for name in ("a.py", "b.py"):
        chats.append(Chat(enabled).turn(name))
        commit(enabled)
    assert [sessions_behind(enabled, name) for name in ("HEAD~", "HEAD")] == [{chat.id} for chat in chats]


def test_each_commit_is_redacted_with_its_own_variables_and_holds_no_pipe_of_the_callers(enabled):
    chats = [Chat(enabled).open().ask("Work") for _ in range(2)]
    for number, chat in enumerate(chats):
        chat.write(f"{number}.py")
        enabled.git("add", "-A")
        enabled.run("sh", "-c", "git commit -qm Work 5>&1 | cat", env={"MY_TOKEN": f"plainword{number}"})
    for number, chat in enumerate(chats):
        chat.finish(f"It is plainword{number}")
    until(lambda: not list(enabled.repo.glob(".git/ecc/queue/*")))
    assert "It is REDACTED" in (stored := everything_in_git(enabled)) and "plainword" not in stored


def test_a_checkpoint_of_a_commit_that_was_thrown_away_is_not_pushed(enabled):
    Chat(enabled).turn("kept.py")
    kept = commit(enabled)
    Chat(enabled).turn("regretted.py")
    commit(enabled)
    enabled.git("reset", "-q", "--hard", "HEAD~")
    remote = bare_remote(enabled)
    assert enabled.json("checkpoint", "push", "origin", "--dry-run")["checkpoints"] == kept
    assert everything_in_git(enabled, remote) == ""
    enabled.ecc("checkpoint", "push", "origin")
    assert "kept.py" in (stored := everything_in_git(enabled, remote)) and "regretted" not in stored


def test_disable_keeps_a_hook_that_was_installed_meanwhile_and_a_job_that_failed(world):
    world.write(world.repo / ".git/hooks/post-commit", "#!/bin/sh\n", mode=0o755)
    world.ecc("enable")
    world.write(world.repo / world.git("rev-parse", "--git-path", "hooks/pre-push"), "#!/bin/sh\n# new\n", mode=0o755)
    chat, settings = Chat(world).turn("a.py"), world.write(world.repo / ".entire/settings.json", "{broken")
    commit(world)
    assert "is not written" in world.ecc("disable").stderr
    assert (world.repo / ".git/hooks/pre-push").read_text() == "#!/bin/sh\n# new\n"
    settings.unlink()
    assert sessions_behind(world) == {chat.id}


def test_a_commit_in_mid_turn_is_completed_when_the_turn_ends(enabled):
    chat = Chat(enabled).open().ask("Work").write("a.py")
    (checkpoint,) = commit(enabled, env={"CLAUDE_CODE_SESSION_ID": chat.id})
    stored = f"refs/entire/checkpoints/{checkpoint[-2:]}/{checkpoint}:0/full.jsonl"
    until(lambda: "Work" in enabled.git("show", stored, code=None))
    chat.finish("The last word")
    until(lambda: "The last word" in enabled.git("show", stored))
    until(lambda: not list(enabled.repo.glob(".git/ecc/queue/*")))
    chat.turn("b.py")
    assert enabled.json("checkpoint", "show")["tokens"]["total"] == 220
    assert chat.info()["checkpoints"] == 1


def test_a_branch_adds_up_its_parts_and_a_line_leads_to_its_conversation(enabled):
    Chat(enabled).turn("before.py")
    commit(enabled)
    enabled.git("switch", "-qc", "cart")
    first, second = Chat(enabled).turn("cart.py", "one\n"), Chat(enabled, model="made-up")
    commit(enabled)
    enabled.ecc("checkpoint", "list")
    first.turn("other.py")
    commit(enabled)
    total = enabled.json("checkpoint", "cost")
    assert (total["tokens"]["total"], total["cost_usd"], total["linked_commits"]) == (440, 0.0018, 2)
    assert enabled.json("checkpoint", "show")["checkpoints"][0]["sessions"][0]["checkpoint_transcript_start"] == 4
    second.turn("cart.py", "one\ntwo\n")
    commit(enabled)
    assert "660 tokens (unpriced); 3 of 3 commits linked" in enabled.ecc("checkpoint", "cost", "cart").stdout
    assert enabled.json("checkpoint", "list", "cart")["totalCount"] == 3
    enabled.write(enabled.repo / "cart.py", "new\none\ntwo\n")
    assert "not committed yet" in enabled.refused("checkpoint", "blame", "cart.py:1")
    assert first.id in enabled.ecc("checkpoint", "blame", "cart.py:2").stdout
    assert enabled.ecc("checkpoint", "blame", "cart.py:3", "--transcript").stdout == second.path.read_text()
    assert "linked to no session" in enabled.refused("checkpoint", "blame", "app.py:1")
    assert "FILE:LINE" in enabled.refused("checkpoint", "blame", "cart.py")


REWORDING = {"GIT_EDITOR": "echo Reworded >"}
FOLDING = """GIT_SEQUENCE_EDITOR="sed -i.old '2,3s/^pick/{}/'" git rebase -qi main"""
LANDING = " && git switch -q main && git merge -q work"
SQUASHES = {
    "fixup": FOLDING.format("fixup") + LANDING,
    "squash": FOLDING.format("squash") + LANDING,
    "merge": "git switch -q main && git merge -q --squash work && git commit -qm All",
    "reset": "git reset -q main && git reset -q && git add -A && git commit -qm All" + LANDING,
}


@pytest.mark.parametrize("squash", SQUASHES)
def test_links_survive_rewording_rebasing_squashing_and_gc(enabled, squash):
    enabled.git("switch", "-qc", "work")
    chats = []
    for name in "abc":
        chats.append(Chat(enabled).turn(f"{name}.py"))
        linked = commit(enabled, name)
    enabled.git("commit", "-q", "--amend", "-m", "Amended")
    assert trailers(enabled) == linked
    enabled.git("rebase", "-qi", "main", env=REWORDING | {"GIT_SEQUENCE_EDITOR": "sed -i.old 1s/^pick/reword/"})
    enabled.git("switch", "-q", "main")
    enabled.write(enabled.repo / "notes.md", "moved on\n")
    assert commit(enabled) == []
    enabled.git("rebase", "-q", "main", "work")
    enabled.run("sh", "-c", SQUASHES[squash], env=REWORDING)
    enabled.git("branch", "-qD", "work")
    enabled.ecc("checkpoint", "list")
    enabled.git("reflog", "expire", "--expire=now", "--all")
    enabled.git("gc", "-q", "--prune=now")
    assert enabled.git("rev-list", "--count", "main") == "3"
    assert sessions_behind(enabled, "main") == {chat.id for chat in chats}
    assert enabled.json("checkpoint", "cost", "--base", "main~")["tokens"]["total"] == 660


def test_the_trailer_never_turns_a_commit_that_was_called_off_into_one(enabled):
    chat, head = Chat(enabled).turn("a.py"), enabled.git("rev-parse", "HEAD")
    template = enabled.write("template", "Summary:\n")
    enabled.git("add", "-A")
    for options in ([], ["-v"], ["--no-verify"], ["-s"], ["-m", ""], ["-t", template]):
        enabled.git("commit", *options, env={"GIT_EDITOR": "true"}, code=1)
    assert enabled.git("rev-parse", "HEAD") == head
    enabled.git("commit", "-v", env={"GIT_EDITOR": "sed -i.old 1s/^/Typed/"})
    assert enabled.git("log", "-1", "--format=%B") == f"Typed\n\nEntire-Checkpoint: {trailers(enabled)[0]}"
    chat.turn("b.py")
    assert commit(enabled, "#12 looks like a comment") == []
    assert enabled.git("log", "-1", "--format=%B") == "#12 looks like a comment"
    assert sessions_behind(enabled) == {chat.id}


def test_totals_and_the_transcript_outlast_the_agents_own(enabled):
    chat = Chat(enabled).turn("a.py")
    whole = chat.path.read_text()
    enabled.run("sh", "-c", f"git add -A && git commit -qm A && rm {chat.path}")
    assert enabled.ecc("checkpoint", "show", "--transcript").stdout == whole
    assert enabled.ecc("session", "info", chat.id, "--transcript").stdout == whole
    assert chat.info()["tokens"]["total"] == enabled.json("session", "tokens", chat.id)["tokens"]["total"] == 220


def test_a_long_transcript_is_chunked_and_only_its_growth_is_read(enabled):
    chat = Chat(enabled).ask("Long")
    for number in range(10):
        chat.write("a.py", output=f"part {number} " + "lorem ipsum " * 90_000)
    commit(enabled)
    chat.finish()
    before = enabled.ecc("checkpoint", "show", "--transcript").stdout
    assert before == chat.path.read_text()
    with chat.path.open("r+b") as file:  # a change that only reading from the start could notice
        file.seek(before.index("part 5"))
        file.write(b"PART")
    chat.turn("b.py")
    (checkpoint,) = commit(enabled)
    after = enabled.ecc("checkpoint", "show", "--transcript").stdout
    assert after == chat.path.read_text().replace("PART 5", "part 5")
    folder = f"refs/entire/checkpoints/{checkpoint[-2:]}/{checkpoint}:0"
    assert "full.jsonl.002" in enabled.git("ls-tree", folder)
    assert enabled.git("show", f"{folder}/content_hash.txt") == f"sha256:{hashlib.sha256(after.encode()).hexdigest()}"

    enabled.run("sh", "-c", "git for-each-ref --format='delete %(refname)' refs/entire | git update-ref --stdin")
    enabled.git("gc", "-q", "--prune=now")
    chat.turn("c.py")
    commit(enabled)
    assert enabled.ecc("checkpoint", "show", "--transcript").stdout == chat.path.read_text()


def test_a_key_reaches_no_object_and_no_row_and_origin_gets_nothing(enabled):
    head = enabled.git("rev-parse", "HEAD")
    chat = Chat(enabled).ask(f"Use {KEY} on {head}").write("a.py", output=f"GITHUB={KEY}").finish()
    commit(enabled)
    assert chat.info()["last_prompt"] == f"Use REDACTED on {head}"
    worker = enabled.launch({"w": {"task": f"Use {KEY}", "launcherCommand": "cp $ECC_TASK_FILE ~/task"}})["w"]
    enabled.ecc("wait", worker["session"])
    assert KEY in (enabled.home / "task").read_text()
    assert f"Use REDACTED on {head}" in enabled.ecc("checkpoint", "show", "--transcript").stdout
    assert KEY not in everything_in_git(enabled)
    assert not [file for file in enabled.state.glob("state.db*") if KEY.encode() in file.read_bytes()]
    origin = bare_remote(enabled)
    enabled.git("remote", "add", "private", enabled.root / "down.git")
    assert "cannot push to private" in enabled.refused("checkpoint", "push", "private")
    enabled.refused("checkpoint", "push")
    assert everything_in_git(enabled, origin) == ""


def files_of(folder):
    return {path: (path.read_bytes(), path.stat().st_mode) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("where", ["none", "default", "relative", "global"])
def test_the_users_hooks_keep_working_and_disable_puts_everything_back(world, where):
    folder = {"relative": world.repo / ".husky", "global": world.home / "hooks"}.get(where, world.repo / ".git/hooks")
    names = [] if where == "none" else ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"]
    for name in names:
        world.write(folder / name, '#!/bin/sh\n. "$(dirname "$0")/shared.sh"\n', mode=0o755)
    world.write(folder / "shared.sh", f'basename "$0" >> {world.root}/ran; [ "$(basename "$0")" != "$REFUSE" ]\n')
    if where == "relative":
        commit(world, "Hooks")
        world.git("config", "core.hooksPath", ".husky")
    elif where == "global":
        world.git("config", "--global", "core.hooksPath", "~/hooks")
    linked = world.root / "code/linked"
    world.git("worktree", "add", "-q", linked)
    before = files_of(folder), (world.repo / ".git/config").read_bytes()
    for _ in range(2):
        world.ecc("enable")
    assert world.git("status", "--short") == ""
    chat = Chat(world, linked).turn("a.py")
    assert commit(world, cwd=linked)
    assert sessions_behind(world, cwd=linked) == {chat.id}
    if names:
        assert (world.root / "ran").read_text().split() == names
    for name in names[:3]:
        world.git("commit", "--allow-empty", "-m", "No", env={"REFUSE": name}, cwd=linked, code=1)
    world.ecc("disable", cwd=linked)
    assert (files_of(folder), (world.repo / ".git/config").read_bytes()) == before
    assert not list((world.repo / ".git").glob("**/ecc"))
    chat.turn("b.py")
    assert commit(world, cwd=linked) == []
    assert sessions_behind(world, "HEAD~", cwd=linked) == {chat.id}


def test_the_users_hooks_outlast_a_move_of_the_repository_and_a_new_hooks_path(world):
    world.write(world.repo / ".git/hooks/post-commit", f"#!/bin/sh\necho first >> {world.root}/ran\n", mode=0o755)
    world.write("new/post-commit", f"#!/bin/sh\necho second >> {world.root}/ran\n", mode=0o755)
    world.ecc("enable")
    world.git("config", "core.hooksPath", world.root / "new")
    Chat(world).turn("a.py")
    assert commit(world)
    world.ecc("checkpoint", "list")
    moved = shutil.move(world.repo, world.root / "moved [1]")
    commit(world, "Moved", "--allow-empty", cwd=moved)
    assert (world.root / "ran").read_text() == "second\nsecond\n"
    assert "ecc enable" in world.ecc("checkpoint", "list", cwd=moved).stderr
    world.ecc("enable", cwd=moved)
    Chat(world, moved).turn("b.py")
    assert commit(world, cwd=moved)


def test_a_failure_of_ours_blocks_no_commit_and_loses_no_checkpoint(enabled):
    chat = Chat(enabled).turn("a.py")
    assert commit(enabled, env={"ECC_HOME": "/dev/null/nowhere"})
    assert sessions_behind(enabled) == {chat.id}
    chat.turn("b.py")
    shutil.rmtree(enabled.repo / ".git/ecc")
    enabled.write(enabled.repo / ".git/ecc", "in the way")
    assert commit(enabled, "Unlinked") == []
    assert enabled.git("log", "-1", "--format=%s") == "Unlinked"


@pytest.mark.parametrize("option", ["--object-format=sha1", *OTHER_FORMATS])
def test_work_is_linked_merged_and_removed_alike_in_each_repository_format(elsewhere, option):
    make_repo_with(elsewhere, option)
    elsewhere.ecc("enable")
    worktree = Path(elsewhere.launch({"api": "true"})["api"]["worktree"])
    elsewhere.ecc("wait", "s")
    chat = Chat(elsewhere, worktree).turn("a.py")
    (linked,) = commit(elsewhere, cwd=worktree)
    elsewhere.git("commit", "-q", "--amend", "-m", "Amended", cwd=worktree)
    elsewhere.ecc("merge", "s")
    elsewhere.ecc("down", "s")
    assert (worktree.exists(), elsewhere.branches()) == (False, ["main"])
    assert trailers(elsewhere, ":/Amended") == [linked]
    assert elsewhere.ecc("checkpoint", "blame", "a.py:1", "--transcript").stdout == chat.path.read_text()


def test_git_variables_of_another_repository_send_nothing_there(world):
    other = world.make_repo(world.root / "code/other")
    before, env = files_of(other), {"GIT_DIR": str(other / ".git")}
    world.ecc("enable", env=env)
    world.ecc("session", "attach", Chat(world).turn("a.py").id, "--force", env=env)
    assert trailers(world) and files_of(other) == before


@given(st.text().filter(str.strip), st.lists(st.from_regex(links.ID, fullmatch=True), unique=True), st.booleans())
def test_trailers_are_read_back_from_any_message(text, ids, squashed):
    message = links.with_trailers(text, ids)
    assert links.in_message(message.replace("\n", "\r\n    ") + "\n\nmore" if squashed else message) == ids
