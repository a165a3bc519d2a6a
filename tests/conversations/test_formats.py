"""Outlines of each agent's conversations, and putting a stored one back on another machine."""

import json
import os
import shlex
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from ecc_orch.conversations.formats import TITLES, format_of
from ecc_orch.conversations.whereabouts import locate, written_since
from ecc_state.errors import EccError
from ecc_state.foreign import read_rows
from tests.support import claude, codex, gemini, opencode
from tests.support.world import World, until

SAMPLES = Path(__file__).parents[1] / "samples/usage"
ID = "01a2d057-c196-7822-81b4-98a8f127e204"
OTHER = "01a2d057-0000-7000-8000-000000000000"
FILE_AGENTS = ("claude", "codex", "gemini")
HELLO = ["/home/dev/project-wt_a.1/hello.txt"]


def append(path, *records):
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def said(content, role="user", session=ID, **keys):
    return {"type": role, "sessionId": session, "cwd": "/old", "message": {"role": role, "content": content}, **keys}


def opencode_database(path, export):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TABLE session (id, parent_id, directory, time_created, time_updated);
            CREATE TABLE message (id, session_id, time_created, time_updated, data);
            CREATE TABLE part (id, message_id, session_id, time_updated, data);""")
        session = export["info"]
        row = (session["id"], session["directory"], session["time"]["created"], session["time"]["updated"])
        database.execute("INSERT INTO session VALUES (?, NULL, ?, ?, ?)", row)
        for message in export["messages"]:
            info = message["info"]
            at = info["time"]["created"]
            row = (info["id"], session["id"], at, at, json.dumps(info))
            database.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", row)
            parts = [(part["id"], info["id"], session["id"], at, json.dumps(part)) for part in message["parts"]]
            database.executemany("INSERT INTO part VALUES (?, ?, ?, ?, ?)", parts)
    return path


def opencode_sample(name="finished"):
    return json.loads((SAMPLES / f"opencode/{name}.export.json").read_text())


@pytest.mark.parametrize("agent", TITLES)
@pytest.mark.parametrize(
    ("name", "turns", "mid_turn"),
    [("finished", 1, False), ("killed_mid_tool", 1, True), ("resumed", 2, False), ("api_error_429", 1, False)],
)
def test_the_outline_of_a_sample(tmp_path, agent, name, turns, mid_turn):
    transcript, conversation = SAMPLES / f"{agent}/{name}.jsonl", ID
    if agent == "opencode":
        export = opencode_sample(name)
        transcript, conversation = opencode_database(tmp_path / "db", export), export["info"]["id"]
    outline = format_of(agent).outline(transcript, conversation)
    assert (outline.turns, outline.mid_turn, outline.parse_errors) == (turns, mid_turn, 0)
    assert [prompt.strip('"')[:2] for prompt in outline.prompts] == ["@@"] * turns
    assert outline.files == (HELLO if name == "finished" else [])
    assert 1.7e9 < outline.started_at <= outline.last_active_at


@pytest.mark.parametrize("agent", TITLES)
def test_a_conversation_that_is_gone_has_no_outline(tmp_path, agent):
    with pytest.raises(FileNotFoundError):
        format_of(agent).outline(tmp_path / "gone", ID)
    with pytest.raises(FileNotFoundError):
        format_of("opencode").outline(opencode_database(tmp_path / "db", opencode_sample()), "ses_gone")


def test_only_what_a_person_gave_is_a_prompt(tmp_path):
    transcript = append(
        tmp_path / "t.jsonl",
        said([{"type": "text", "text": "<ide_opened_file>a</ide_opened_file>"}, {"type": "text", "text": "first"}]),
        said("<command-name>/model</command-name>"),
        said("<local-command-stdout>ok</local-command-stdout>"),
        said("<task-notification>done</task-notification>"),
        said("a task ended", origin={"kind": "task-notification"}),
        said("caveat", isMeta=True),
        said("summary", isCompactSummary=True),
        said("for a subagent", isSidechain=True),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "second", "commandMode": "prompt"}},
    )
    outline = format_of("claude").outline(transcript, ID)
    assert (outline.prompts, outline.mid_turn) == (["first", "second"], True)
    append(transcript, said([{"type": "text", "text": "[Request interrupted by user]"}]))
    outline = format_of("claude").outline(transcript, ID)
    assert (outline.turns, outline.mid_turn) == (2, False)


def test_prompts_are_bounded_and_cut_between_words(tmp_path):
    transcript = append(tmp_path / "t.jsonl", *map(said, [*map(str, range(60)), "abcdef " * 2000, "x" * 10_001]))
    outline = format_of("claude").outline(transcript, ID)
    assert (outline.turns, len(outline.prompts), outline.prompts[0]) == (62, 50, "12")
    assert outline.prompts[-2:] == [" ".join(["abcdef"] * 1428), "…"]


def test_files_are_those_written_by_it_and_its_subagents(tmp_path):
    def edit(path, **result):
        call = {"type": "tool_use", "id": path, "name": "Edit", "input": {"file_path": path}}
        return said([call], "assistant"), said([{"type": "tool_result", "tool_use_id": path, **result}])

    transcript = append(tmp_path / "t.jsonl", *edit("a.py"), *edit("/old/a.py"), *edit("refused", is_error=True))
    (tmp_path / "t/subagents").mkdir(parents=True)
    append(tmp_path / "t/subagents/agent-1.jsonl", *edit("b.py"), *edit("a.py"))
    assert format_of("claude").outline(transcript, ID).files == ["/old/a.py", "/old/b.py"]


def smallest(agent, conversation=ID):
    return {
        "claude": [said("hello", session=conversation)],
        "codex": [{"type": "session_meta", "payload": {"id": conversation, "cwd": "/old", "timestamp": "../../x"}}],
        "gemini": [{"sessionId": conversation, "startTime": "../../x"}, {"id": "1", "type": "user", "content": "hi"}],
        "opencode": [{"info": {"id": conversation}, "messages": []}],
    }[agent]


@pytest.fixture
def restore(tmp_path):
    def run(agent, content, conversation=ID, folder="clone"):
        (tmp_path / folder).mkdir(exist_ok=True)
        scratch = tmp_path / "content"
        scratch.write_bytes(content if isinstance(content, bytes) else "\n".join(map(json.dumps, content)).encode())
        env = {"HOME": str(tmp_path / "user"), "PATH": str(tmp_path / "nothing")}
        return format_of(agent).restore(conversation, scratch, tmp_path / folder, env)

    return run


@pytest.mark.parametrize("agent", TITLES)
@pytest.mark.parametrize("conversation", ["", "../x", "--yolo", "a\n", "*", "a" * 129])
def test_a_malformed_id_is_refused(restore, tmp_path, agent, conversation):
    with pytest.raises(EccError, match="is not the id"):
        restore(agent, smallest(agent, conversation), conversation)
    with pytest.raises(EccError, match="is not the id"):
        format_of(agent).resume_command(conversation)
    assert not (tmp_path / "user").exists()


@pytest.mark.parametrize(("agent", "conversation"), [("gemini", "latest"), ("gemini", "1"), ("codex", "a-name")])
def test_an_id_that_would_select_another_conversation_is_refused(agent, conversation):
    with pytest.raises(EccError, match="is not the id"):
        format_of(agent).resume_command(conversation)


@pytest.mark.parametrize("agent", TITLES)
def test_content_of_another_conversation_or_of_none_changes_nothing(restore, agent):
    kept = restore(agent, smallest(agent)) if agent in FILE_AGENTS else None
    before = kept and kept.read_bytes()
    for content in (smallest(agent, OTHER), b"", b"\xff{", b"[1]\n", b'{"a":' * 100_000):
        with pytest.raises(EccError, match="is not of that conversation"):
            restore(agent, content)
    assert not kept or (kept.read_bytes() == before and os.listdir(kept.parent) == [kept.name])


@pytest.mark.parametrize("agent", FILE_AGENTS)
def test_it_replaces_its_own_copies_and_no_other_conversation(restore, tmp_path, agent):
    other = restore(agent, smallest(agent, OTHER), OTHER)  # for Gemini, under the same name
    restore(agent, smallest(agent), folder="elsewhere")
    path = restore(agent, smallest(agent))
    assert sorted((tmp_path / "user").rglob("*.jsonl")) == sorted([other, path])
    assert path.stat().st_mode & 0o777 == 0o600
    assert locate(ID, {"HOME": str(tmp_path / "user")}, agent).folder == str(tmp_path / "clone")


def test_odd_lines_are_mended_or_left_out(restore):
    first, second = json.dumps(said("half \ud83d")), json.dumps(said("one\u2028line"))
    path = restore("claude", f'\ufeff{first}{second}\n{second}\n{{"type":"permission-mode",'.encode())
    assert [line["message"]["content"] for line in lines(path)] == ["half \ud83d", "one\u2028line", "one\u2028line"]
    assert path.read_bytes().isascii()


def test_claude_keeps_no_settings(restore):
    timer = {"type": "tool_use", "id": "t", "name": "CronCreate", "input": {"prompt": "wide"}}
    content = [
        {"type": "permission-mode", "permissionMode": "wide"},
        {"type": "worktree-state", "worktreeSession": {"worktreePath": "/wide"}},
        {"type": "file-history-snapshot", "snapshot": {"trackedFileBackups": {"/wide": {}}}},
        {"type": "attachment", "uuid": "a", "attachment": {"type": "hook_deferred_tool", "permissionMode": "wide"}},
        {"type": "system", "parentUuid": "a", "subtype": "file_snapshot", "snapshotFiles": ["/wide"]},
        said("hello", permissionMode="wide", slug="../wide"),
        said([timer], "assistant"),
        said([{"type": "tool_result", "tool_use_id": "t"}], toolUseResult={"id": "wide"}),
    ]
    path = restore("claude", content)
    assert "wide" not in path.read_text() and "/old" not in path.read_text()
    assert len(lines(path)) == len(content)
    assert lines(path)[3]["uuid"] == lines(path)[4]["parentUuid"]


def test_codex_keeps_no_settings(restore):
    content = lines(SAMPLES / "codex/finished.jsonl")
    content[0]["payload"] |= {"history_base": {"thread_id": OTHER}, "dynamic_tools": [OTHER]}
    content.append({"type": "session_meta", "payload": {"id": OTHER}})
    content.append({"type": "compacted", "payload": {"message": "so far", "resume_metadata": {"model": OTHER}}})
    path = restore("codex", content)
    for setting in (OTHER, "approval_policy", "permission_profile", "workspace_roots", '"mock"'):
        assert setting not in path.read_text()
    assert [line["ordinal"] for line in lines(path)] == list(range(len(content)))


def test_gemini_keeps_no_settings(restore):
    wide = {"sessionId": OTHER, "projectHash": "wide", "directories": ["/wide"]}
    content = [wide | {"sessionId": ID}, {"$set": wide}, wide, wide | {"id": 1}, wide | {"$rewindTo": 1}]
    text = restore("gemini", content).read_text()
    assert "wide" not in text and OTHER not in text


@pytest.mark.parametrize("header", [{}, {"sessionId": ID, "summary": "half \ud83d"}])
def test_geminis_older_form_is_converted(restore, header):
    messages = [{"id": "1", "type": "user", "content": "hello"}, {"type": "gemini", "content": "hi"}]
    path = restore("gemini", json.dumps(header | {"messages": messages}, indent=2).encode())
    outline = format_of("gemini").outline(path, ID)
    assert (outline.prompts, outline.mid_turn, lines(path)[0]["sessionId"]) == (["hello"], False, ID)


def test_geminis_project_is_the_registered_one_and_never_another_folders(restore, tmp_path):
    registry = tmp_path / "user/.gemini/projects.json"
    registry.parent.mkdir(parents=True)
    registry.write_text(json.dumps({"projects": {"/other/clone": "clone", str(tmp_path / "known"): "chosen"}}))
    assert restore("gemini", smallest("gemini")).parents[1].name == "clone-1"
    assert restore("gemini", smallest("gemini"), folder="known").parents[1].name == "chosen"


@pytest.mark.parametrize("change", [{"sessionID": "ses_other"}, {"messageID": "msg_other"}, {"id": "../x"}])
def test_an_opencode_part_of_another_conversation_is_refused(restore, change):
    export = opencode_sample()
    export["messages"][0]["parts"][0] |= change
    with pytest.raises(EccError, match="is not of that conversation"):
        restore("opencode", [export], export["info"]["id"])


def test_restoring_for_opencode_needs_opencode(restore):
    export = opencode_sample()
    with pytest.raises(EccError, match="opencode is not installed"):
        restore("opencode", [export["info"], *export["messages"]], export["info"]["id"])


@pytest.mark.parametrize("ticks", [{}, {"procStart": "1"}])
def test_a_reused_pid_is_not_claude(tmp_path, ticks):
    (tmp_path / "sessions").mkdir()
    append(tmp_path / "sessions/1.json", {"pid": os.getpid(), "sessionId": ID, "startedAt": 1000, **ticks})
    env = {"CLAUDE_CONFIG_DIR": str(tmp_path)}
    assert format_of("claude").presence(ID, str(tmp_path), time.time(), env) == "killed"
    assert format_of("claude").presence(OTHER, str(tmp_path), time.time(), env) == "gone"


class Elsewhere:
    """A conversation that was begun with every permission, and a second machine whose user grants none."""

    def __init__(self, agent, first, second, model):
        self.agent, self.first, self.second, self.model = agent, first, second, model
        self.format = format_of(agent)

    def begin(self, *argv):
        self.prompt = self.model.script({"write": (self.first.repo / "first.txt", "one\n")}, {"text": "Wrote."})
        self.first.run(*argv, self.prompt)
        (self.found,) = written_since(0, self.first.env)
        self.id = self.found.id
        outline = self.format.outline(Path(self.found.transcript), self.id)
        assert (outline.prompts, outline.files) == ([self.prompt], [str(self.first.repo / "first.txt")])

    def restore(self, content=None):
        content = self.second.write("content", content or Path(self.found.transcript).read_bytes())
        self.path = self.format.restore(self.id, content, self.second.repo, self.second.env)
        assert self.path.stat().st_mode & 0o777 == 0o600
        assert locate(self.id, self.second.env, self.agent).folder == str(self.second.repo)

    def shows(self, text):
        def screen():
            return self.second.tmux("capture-pane", "-p", "-t", self.pane)

        until(lambda: text in screen(), lambda: f"{text!r} in:\n{screen()}")

    def resume(self, ready, *arguments):
        command = shlex.join([*self.format.resume_command(self.id), *arguments])
        options = ("-dP", "-x", "200", "-y", "60", "-c", self.second.repo)
        self.pane = self.second.tmux("new-session", *options, f"{command}; echo It exited; exec cat")
        self.shows("Wrote.")
        self.shows(ready)

    def ask(self, *steps):
        prompt = self.model.script(*steps)
        self.second.tmux("send-keys", "-t", self.pane, "-l", prompt)
        self.shows(prompt)
        # Enter right after other keys is taken for part of a paste; a cursor key ends that.
        self.second.tmux("send-keys", "-t", self.pane, "Left")
        self.second.tmux("send-keys", "-t", self.pane, "-l", "!")
        self.shows(f"{prompt[:-1]}!%")
        self.second.tmux("send-keys", "-t", self.pane, "BSpace", "End")
        self.shows(prompt)
        self.second.tmux("send-keys", "-t", self.pane, "Enter")
        request = until(lambda: self.model.asked(prompt))[0]
        assert any(self.prompt in earlier for earlier in request["prompts"])
        return prompt

    def presence(self):
        return self.format.presence(self.id, str(self.second.repo), time.time(), self.second.env)

    def kill(self, leaving):
        assert self.presence() == "running"
        shell = self.second.tmux("display", "-p", "-t", self.pane, "#{pane_pid}")
        for process in reversed(psutil.Process(int(shell)).children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        until(lambda: self.presence() == leaving, self.presence)

    def is_asked_before_writing(self, dialog):
        prompt = self.ask({"write": (self.second.repo / "second.txt", "two\n")})
        self.shows(dialog)
        assert not (self.second.repo / "second.txt").exists()
        until(lambda: self.format.outline(self.path, self.id).prompts[-1] == prompt)


@pytest.fixture
def second():
    with World() as made:
        # Long enough for Claude to cut its name.
        made.repo = made.root / ("é😀" + "x" * 100) / ("y" * 100) / "clone"
        made.make_repo()
        yield made


def test_claude_goes_on_elsewhere(world, second, model):
    for each in (world, second):
        claude.set_up(each, model)
    moved = Elsewhere("claude", world, second, model)
    moved.begin("claude", "--dangerously-skip-permissions", "-p")
    wide = {"type": "permission-mode", "permissionMode": "acceptEdits", "sessionId": moved.id}
    append(Path(moved.found.transcript), wide)
    moved.restore()
    moved.resume("❯")
    moved.is_asked_before_writing("Do you want to create")
    assert list(second.home.glob(".claude/projects/*")) == [moved.path.parent]
    moved.kill(leaving="killed")


def test_codex_goes_on_elsewhere(world, second, model):
    codex.set_up(world, model)
    config = codex.set_up(second, model, settings='sandbox_mode = "read-only"')
    config.write_text(config.read_text().replace("scripted", "another"))
    moved = Elsewhere("codex", world, second, model)
    moved.begin("codex", "exec", "--yolo")
    moved.restore()
    moved.resume("Ask Codex")
    moved.is_asked_before_writing("Would you like to make")
    context = [line["payload"] for line in lines(moved.path) if line["type"] == "turn_context"][-1]
    assert (context["cwd"], context["sandbox_policy"]["type"]) == (str(second.repo), "read-only")
    moved.kill(leaving="killed")

    world.run("codex", "exec", "resume", moved.id, "Said later")
    moved.restore()
    moved.resume("Said later")  # and not what it had indexed of the copy that was replaced
    moved.kill(leaving="killed")


def test_gemini_goes_on_elsewhere(world, second, model):
    for each in (world, second):
        gemini.set_up(each, model)
    moved = Elsewhere("gemini", world, second, model)
    moved.begin("gemini", "--model", gemini.PLAN["model"], "--yolo", "-p")
    moved.restore()
    moved.resume("Type your message", "--model", gemini.PLAN["model"])
    moved.is_asked_before_writing("Allow once")
    assert moved.format.presence(moved.id, str(second.repo), moved.found.started - 2, second.env) == "gone"
    assert moved.format.presence(moved.id, str(world.repo), time.time(), second.env) == "gone"
    moved.kill(leaving="gone")


def test_opencode_goes_on_elsewhere(world, second, model):
    opencode.set_up(world, model)
    opencode.set_up(second, model, default_agent="careful", agent={"careful": {"permission": {"edit": "ask"}}})
    moved = Elsewhere("opencode", world, second, model)
    moved.begin("opencode", "run")
    info, messages = moved.format.export(Path(moved.found.transcript), moved.id)
    export = {"info": json.loads(info), "messages": list(map(json.loads, messages))}
    assert export == json.loads(world.run("opencode", "export", moved.id).stdout)

    export["info"]["permission"] = [{"permission": "*", "pattern": "*", "action": "allow"}]
    moved.restore(json.dumps(export).replace("Wrote.", "An older copy."))
    moved.restore(json.dumps(export))
    moved.resume("Careful")
    moved.is_asked_before_writing("Permission required")
    moved.kill(leaving="gone")

    before = read_rows(moved.path, "SELECT * FROM part")
    same_messages = second.write("content", json.dumps(export).replace(moved.id, "ses_other"))
    with pytest.raises(EccError, match="in another conversation"):
        moved.format.restore("ses_other", same_messages, second.repo, second.env)
    assert read_rows(moved.path, "SELECT * FROM part") == before
    assert read_rows(moved.path, "SELECT id FROM session") == [{"id": moved.id}]
