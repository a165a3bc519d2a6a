"""Whatever a parser is given, it answers or names the cause. It never crashes."""

import json
import os
import re
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ecc_orch.agents import claude, codex_limits, gemini, gemini_policy, opencode
from ecc_orch.agents.base import Sight
from ecc_orch.agents.dialogs import find_dialog
from ecc_orch.agents.registry import AGENTS, agent_named
from ecc_orch.consult.ranking import terms
from ecc_orch.conversations.formats import format_of
from ecc_orch.epics import block, ordering, prose
from ecc_orch.missions import fields
from ecc_orch.output_log import plain_text
from ecc_orch.pipelines.results import SHAPES, read_result
from ecc_orch.plans.placeholders import fill
from ecc_orch.rules.loop_health import Limits, signals
from ecc_orch.services import ports
from ecc_orch.usage.tally import tally
from ecc_state.clock import iso
from ecc_state.errors import EccError
from tests.conversations.test_formats import opencode_database
from tests.support.records import a_worker
from tests.usage.stores import SAMPLES, append

SCREENS = [path.read_text() for path in sorted(SAMPLES.parent.glob("agents/*/screens/*"))]
ODD_VALUES = [
    *(None, True, -1, 0.5, 10**19, 10**400, 1e308, "", "x", "\0", "\ud83d", "../x"),
    *([], [None], [[]], {}, {"type": []}, "0001-01-01T00:00:00", "9999-12-31T23:59:59-23:00"),
]


def places(value):
    """Each (holder, key) in a document."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damage(data, document):
    found = list(places(document))
    for _ in range(data.draw(st.integers(0, 20))):
        holder, key = found[data.draw(st.integers(0, len(found) - 1))]
        holder[key] = data.draw(st.sampled_from(ODD_VALUES))
    return document


def damage_rows(database, change):
    with closing(sqlite3.connect(database)) as opened, opened:
        for table in ("message", "part"):
            for key, text in opened.execute(f"SELECT id, data FROM {table}").fetchall():
                opened.execute(f"UPDATE {table} SET data = ? WHERE id = ?", (json.dumps(change(json.loads(text))), key))


def words(*vocabulary):
    return st.lists(st.sampled_from(vocabulary) | st.text(max_size=2), max_size=25).map("".join)


def sample(agent, name):
    if agent == "opencode":
        return json.loads((SAMPLES / f"opencode/{name}.export.json").read_text())
    return [json.loads(line) for line in (SAMPLES / f"{agent}/{name}.jsonl").read_bytes().splitlines()]


def read_every_way(agent, transcript, conversation):
    """Whatever is read must be fit for the store and for printing."""
    with suppress(EccError):
        digest = agent_named(agent).digest(transcript, conversation)
        msgspec.json.encode([signal.describe() for signal in signals(digest, 2e9, Limits())])
        iso(digest.last_event_at or 0)
    with suppress(EccError):
        spent = tally(agent, transcript, conversation)
        assert all(0 <= tokens.total < 2**63 for tokens in spent.tokens.values())
        msgspec.json.encode([spent, [iso(use.at or 0) for use in spent.skills]])
    with suppress(EccError):
        outline = format_of(agent).outline(transcript, conversation)
        msgspec.json.encode([outline, iso(outline.started_at or 0), iso(outline.last_active_at or 0)])


def read_damaged(folder, agent, name, change):
    document = sample(agent, name)
    if agent == "opencode":
        damage_rows(database := opencode_database(folder / "db", document), change)
        read_every_way(agent, database, document["info"]["id"])
    else:
        read_every_way(agent, append(folder / "c.jsonl", *change(document)), "c")


@pytest.mark.parametrize("agent", AGENTS)
@settings(max_examples=40)
@given(data=st.data(), name=st.sampled_from(["finished", "killed_mid_tool", "subagent", "api_error_429"]))
def test_a_transcript_with_any_field_damaged(agent, data, name):
    with tempfile.TemporaryDirectory() as folder:
        read_damaged(Path(folder), agent, name, lambda document: damage(data, document))


@pytest.mark.parametrize(
    ("agent", "key", "value"),
    [
        *((agent, "timestamp", "9999-12-31T23:59:59-23:00") for agent in ("claude", "codex", "gemini")),
        ("codex", "model_context_window", 10**30),
        ("opencode", "start", "soon"),
        ("opencode", "filePath", "\ud83d"),
        ("opencode", "parentID", "\ud83d"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_field_that_is_damaged_throughout(tmp_path, agent, key, value):
    def damaged(document):
        for holder in [holder for holder, name in places(document) if name == key]:
            holder[key] = value
        return document

    read_damaged(tmp_path, agent, "finished", damaged)


@pytest.mark.parametrize("agent", AGENTS)
@given(screen=st.sampled_from(SCREENS), other=st.sampled_from(SCREENS), cuts=st.tuples(*[st.integers(0, 60)] * 3))
def test_a_screen_that_is_caught_in_the_middle_of_a_redraw(agent, screen, other, cuts):
    top, bottom, width = cuts
    lines = [*screen.split("\n")[:top], *(line[: width * 3] for line in other.split("\n")[bottom:])]
    worker = a_worker(agent=agent, state="running", activity="waiting")
    for seen in (
        agent_named(agent).look(Sight(worker, "", "\n".join(lines), os.environ)),
        find_dialog("\n".join(lines)),
    ):
        assert seen is None or seen.activity != "waiting" or seen.attention


@given(words("\x1b", "[", "]", "0;", "m", "H", "\x07", "\r", "\n", "\x9b", "\\", "text"))
def test_no_control_code_is_left_in_output(text):
    assert not {char for char in plain_text(text.encode()) if char < " " or "\x7f" <= char <= "\x9f"} - {"\n", "\t"}


MARKDOWN = words(
    *("- [ ] ", "- [x] ", "1. ", "  ", "\t", "\n", "\r\n", "\r", "\n\n", "> ", "```", "`", "~~", "**", "## ", "Tasks"),
    *(
        "Depends on",
        ":",
        " #7",
        "(after ",
        "1-2",
        ")",
        "<!--",
        "-->",
        "<div>",
        "[a](b)",
        "[a]: b",
        "\ufeff",
        "\0",
        "\v",
    ),
)


@settings(max_examples=300)
@given(MARKDOWN)
def test_any_issue_is_read_and_a_tick_marks_its_own_task(body):
    items = prose.read(body, "acme/shop").items
    prose.visible(body)
    for item in items:
        for after in item.after:
            ordering.read(after, (), "acme/shop")
        if not item.done:
            again = prose.read(prose.ticked(body, item), "acme/shop").items
            assert again == [one._replace(done=True) if one is item else one for one in items]
    written = block.fresh() | {"owner": "me"}
    assert block.read(block.written(body, "marker", written), "marker") == written


@given(words("{name}", "{name_sh}", "{", "}", "$", "(", ")", "'", '"', "`", "\\", "#", "\n", "<<", "<", "-", "E", " "))
def test_a_command_changes_only_at_its_placeholders(command):
    def rest(text):
        return re.sub(r"\{name(_sh)?\}|VALUE|'", "", text)

    with suppress(EccError):
        assert rest(fill(command, {"name": "VALUE"})) == rest(command)


@pytest.mark.parametrize("stage", ["research", "plan", "split", "review"])
@settings(max_examples=40)
@given(data=st.data())
def test_a_steps_result_with_any_field_damaged(stage, data):
    shape = SHAPES.get(stage, '{"summary": "x"}').replace("|medium|large", "").replace("|high|medium|low", "")
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps(damage(data, json.loads(shape))), file=file, flush=True)
        with suppress(EccError):
            assert b"\\u0000" not in msgspec.json.encode(read_result(Path(file.name), stage))


@given(words(*fields.TITLES.values(), "## ", "**", ":", "\n", "{", "}", '"what_done"', fields._START, fields._END))
def test_any_words_give_a_missions_fields(text):
    assert all(name in fields.TITLES and value for name, value in fields.parse(text).items())


NUMBERS = st.sampled_from(["0", "3", "12", "13", "99", "2027", "9999", "9" * 400])
ZONES = st.sampled_from(["UTC", "Europe", "Europe/Berlin", "/etc/passwd", "a" * 300, "+02", "Nowhere/Land"])


@given(NUMBERS, NUMBERS, NUMBERS, ZONES)
@example("9" * 400, "0", "0", "UTC")
def test_a_reset_time_is_one_that_can_be_waited_for(one, two, three, zone):
    now = 1_800_000_000
    for found in (
        claude.reset_time(f"resets {one}:{two}pm ({zone})", now),
        codex_limits.reset_time(f"Try again at Jan {one}th, {three} {two}:30 PM", now),
        codex_limits.reset_time(f"Try again at {one}:{two} PM", now),
        gemini._failure(f"[API Error: quota. Please retry in {one}h{two}m{three}s]").resets_at,
    ):
        assert found is None or iso(found)


@pytest.mark.timeout(30)
def test_repetitive_text_does_not_hang():
    check = "make" + " 2>&1" * 200 + " all"
    assert gemini_policy._REDIRECTIONS.sub("", check + " > log 2>&1") == check
    assert opencode._POP_UP.search("word " * 200_000) is None
    assert plain_text(b"\r" * 2**20 + b"a\r\r\n") == "\n" * 2**20 + "a\n"
    assert len(terms("1" * 300_000 + "x")) == 1
    assert ports._COMMENT.sub("", "/*\n" * 300_000) == ""
