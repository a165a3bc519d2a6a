"""The examples in the docs and in `--help` work, and what the docs name exists.

Every shell line is run, in order, and must exit with 0, unless one of the three tables below says otherwise.
"""

import json
import os
import re
import shlex
import tomllib

import msgspec
import pytest
import typer

from ecc_orch.config import Config, load_config
from ecc_orch.epics import prose
from ecc_orch.plans.plan import Plan, Task
from tests.epics.conftest import hub  # noqa: F401
from tests.support import manual
from tests.support.premises import PREMISES, Stage
from tests.support.world import PROJECT

ONLY_PARSED = {
    r"^(ecc (attach|top)\b|claude$)": "takes over the terminal",
    r"--watch|--follow|^ecc (control-pane|mcp|supervisor run)": "runs until Ctrl-C",
    r"^temporal |ecc host |--host ": "needs a Temporal server and another machine, as in tests/hosts",
    r"^pm2 start|^ecc pm2 .*--start": "listens on fixed ports; test_pm2.py and test_pm2_command.py run it on free ones",
    r"^ecc demo": "is slow, and test_command_line.py runs it",
    r"^scripts/": "is the project's own script",
    r"\| jq ": "needs jq",
}
NEEDS_THE_OPERATOR = (
    r"^ecc (orch (?!review)|multi backend)",  # waits at a gate
    r"^ecc loop-status .*--exit-code",
)
ASKS_FIRST = (r"^ecc epic run", r"^ecc gc .*--saved")
PICTURES = ("text", "mermaid")

EXAMPLES = list(manual.examples())
SHELL = [example for example in EXAMPLES if example.language in ("sh", "console")]
FILES = [example for example in EXAMPLES if example not in SHELL and example.language not in PICTURES]
LINES = [line for example in SHELL for line, _ in example.steps()]


def matches(patterns, line):
    return any(re.search(pattern, line) for pattern in patterns)


def each(examples):
    return pytest.mark.parametrize("example", examples, ids=lambda example: example.place)


each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: str(page.relative_to(PROJECT)))


@pytest.fixture
def stage(world, request):
    return Stage(world, request.getfixturevalue)


@each([example for example in SHELL if not all(matches(ONLY_PARSED, line) for line, _ in example.steps())])
def test_shell_examples_run(example, stage):
    def layout(text):
        return re.sub(r"\d[\d,.]*", "0", text.replace(str(stage.world.home), "/home/dev"))

    for line, shown in example.steps():
        if not matches(ONLY_PARSED, line):
            code = 2 if matches(NEEDS_THE_OPERATOR, line) else 0
            printed = stage.run(line, code, typed="y\n" if matches(ASKS_FIRST, line) else None)
            assert shown is None or layout(printed) == layout(shown)


def test_every_shell_line_parses():
    for line in LINES:
        for arguments in manual.ecc_calls(line):
            try:
                manual.parse(arguments)
            except typer.TyperException as error:
                pytest.fail(f"{line}: {error.format_message()}")
        if line.startswith("scripts/"):
            assert os.access(PROJECT / shlex.split(line)[0], os.X_OK), line


def test_every_exception_and_premise_is_still_needed():
    patterns = (*ONLY_PARSED, *NEEDS_THE_OPERATOR, *ASKS_FIRST, *PREMISES)
    assert [pattern for pattern in patterns if not any(re.search(pattern, line) for line in LINES)] == []


@each(FILES)
def test_example_files_load(example, stage):
    world, text = stage.world, example.text
    read = {"json": json.loads, "toml": tomllib.loads}.get(example.language)
    match example.language, read and read(text):
        case _, {"workers": workers}:
            plan = world.write(f"plan.{example.language}", text)
            assert len(world.json("run", plan, "--dry-run")["workers"]) >= len(workers)
        case "toml", document if document.keys() & set(Config.__struct_encode_fields__):
            text = re.sub(r"(?m)^# (?=\w+ = )", "", text)  # keys that are commented out must exist too
            world.configure(text)
            loaded = msgspec.to_builtins(load_config(world.env))
            assert all(keys.items() <= loaded[table].items() for table, keys in tomllib.loads(text).items())
        case "toml", _:
            world.write(world.repo / ".ecc.toml", text)
            assert world.json("run", "a task", "--dry-run")["workers"]
        case "json", {"mcpServers": servers}:
            port = re.search(r"\d+", manual.ECC_COMMAND.commands["mcp"].params[0].help)[0]
            assert [server["url"] for server in servers.values()] == [f"http://localhost:{port}/mcp"]
        case "json", {"skill": _}:
            file = world.write("observations.jsonl", text)
            assert world.json("session-inspect", "skills:health", "--observations", file)["totalObservations"] == 1
        case "markdown", _:
            epic = prose.read(text, "acme/shop")
            assert (len(epic.items), len(epic.needs)) == (text.count("- [ ]"), text.count("Depends on"))
        case "python", _:
            compile(text, example.place, "exec")
        case _:
            pytest.fail("no loader is known for this example")


@each_page
def test_links_resolve(page):
    for link in manual.links(page):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors(target), link


def test_every_page_is_linked_from_another():
    linked = {(page.parent / link.partition("#")[0]).resolve() for page in manual.PAGES for link in manual.links(page)}
    assert set(manual.PAGES) - linked <= {PROJECT / "README.md"}


@each_page
def test_commands_flags_and_files_in_the_prose_exist(page):
    for span in manual.code_spans(page):
        if re.fullmatch(r"(tests|scripts|ecc_[a-z]+)/[\w/.]+", span):
            assert (PROJECT / span).exists(), span
        elif span.startswith("ecc "):
            command, rest = manual.descend(span.split()[1:])
            assert not (rest and hasattr(command, "commands") and rest[0][0].islower()), span
            flags = {word for word in rest if re.fullmatch(r"--[a-z-]+", word)}
            known = {flag for _, one in manual.commands(command) for option in one.params for flag in option.opts}
            assert flags <= known | {"--help"}, span


def test_every_plan_key_and_setting_is_documented():
    text = "".join(page.read_text() for page in manual.PAGES)
    tables = [field.type for field in msgspec.structs.fields(Config) if hasattr(field.type, "__struct_fields__")]
    keys = [key for shape in (Plan, Task, *tables) for key in shape.__struct_encode_fields__]
    assert [key for key in keys if not re.search(rf"`{key}`|\b{key} = ", text)] == []
