import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecc_orch.plans.names import slugify
from ecc_orch.plans.placeholders import fill
from ecc_orch.plans.plan import assignments, load_plan, plan_for_tasks
from ecc_state.errors import EccError

PLAN = {"sessionName": "s", "agent": "claude", "workers": [{"name": "api", "task": "Café"}]}
TOML = 'sessionName = "s"\n\nagent = "claude"\n[[workers]]\nname = "api"\ntask = "Café"\n'
text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0") | st.sampled_from("'\"`$\\ \n;(){}#"))


@pytest.fixture
def load(tmp_path):
    def run(content, name="plan.json"):
        content = json.dumps(content) if isinstance(content, dict | list) else content
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_plan(tmp_path / name).plan

    return run


@pytest.mark.parametrize(
    "saved", [str, lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\r\n"), lambda t: f"\n{t}\n\n"]
)
def test_plans_as_users_save_them(load, saved):
    assert load(saved(json.dumps(PLAN, indent=2, ensure_ascii=False))) == load(saved(TOML), "plan.TOML") == load(PLAN)


@pytest.mark.parametrize(
    ("content", "message", "hint"),
    [
        (PLAN | {"seedPath": []}, 'unknown key "seedPath"', '"seedPaths"'),
        (PLAN | {"SESSIONNAME": "x"}, 'unknown key "SESSIONNAME"', '"sessionName"'),
        (PLAN | {"workers": [{"tsak": "x"}]}, '"tsak" in workers[0]', '"task"'),
        (PLAN | {"workers": [{"task": 3}]}, "workers[0].task", ""),
        (PLAN | {"seedPaths": ".env"}, "seedPaths", ""),
        (PLAN | {"workers": []}, "no workers", ""),
        (PLAN | {"workers": [{"task": " "}]}, "no task", ""),
        (PLAN | {"workers": [{"task": "a\0"}]}, "NUL", ""),
        (PLAN | {"workers": [{"task": "\ud800"}]}, "not UTF-8", ""),
        (PLAN | {"workers": [{"task": "x" * 100_001}]}, "limit of 100000 bytes", ""),
        (PLAN | {"workers": [{"task": "x"}] * 1001}, "limit is 1000", ""),
        (PLAN | {"workers": PLAN["workers"] * 2}, 'two workers are named "api"', ""),
        (PLAN | {"launcherCommand": "true"}, "both an agent and a launcherCommand", ""),
        (PLAN | {"agent": None}, "neither", ""),
        (PLAN | {"mode": "headles"}, "not a value of mode", '"headless"'),
        (PLAN | {"env": {"A=B": "c"}}, "name of a variable", ""),
        ('{"workers": [], "workers": []}', "appears twice", ""),
        ('{\n"workers": [,]}', "line 2", ""),
        ("[" * 100_000, "nested too deeply", ""),
        (" " * (8 * 2**20 + 1), "limit of 8 MB", ""),
        ([], "one object", ""),
        (" \n", "it is empty", ""),
        (PLAN | {"env": {f"V{n}": "x" * 100_000 for n in range(21)}}, "together are over the limit", ""),
        (PLAN | {"seedPaths": ["a"] * 10_001}, "seedPaths are over the limit of 10000", ""),
        (PLAN | {"seedPaths": ["a/" * 2049]}, "limit of 4096", ""),
        (PLAN | {"repoRoot": "a/" * 200_000}, "repoRoot is longer than the limit of 4096", ""),
        (PLAN | {"worktreeRoot": "~trees/shop"}, 'begins with "~trees"', "~/"),
        (PLAN | {"sessionName": 1.5}, "sessionName", ""),
        ('{"workers": [{"task": "x"},\n]}', "line", "take out the comma"),
        ('{"workers": [{"task": "x",}]}', "line 1", "take out the comma"),
        ("{\n“workers”: []}", "line 2", "not curly ones"),
        ("{'workers': []}", "line 1", "not single ones"),
        ('{"workers":\xa0[]}', "line 1", "no-break"),
        ('// mine\n{"workers": []}', "line 1", "take out the comment"),
        ('```json\n{"workers": []}\n```', "line 1", "Markdown fence"),
        (json.dumps(PLAN).encode("utf-16-le"), "line 1", "save it as UTF-8"),
        (PLAN | {"setup": "x" * 131_001}, "its setup is over the limit of 131000 bytes", ""),
        (PLAN | {"agentArgs": ["é" * 70_000]}, "its agentArgs is over the limit", ""),
        (PLAN | {"env": {"BIG": "x" * 131_000}}, "its variable BIG is over the limit", ""),
        (PLAN | {"setup": "x" * 100_000, "workers": [{"task": "x"}] * 1000}, "limit of 32 MB", ""),
        (json.dumps(PLAN).encode("utf-16"), "not UTF-8", "save it as UTF-8"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_plan_names_its_cause(load, content, message, hint):
    with pytest.raises(EccError) as refusal:
        load(content)
    assert message in refusal.value.message
    assert hint in (refusal.value.hint or "")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (TOML.replace('"api"', "“api”"), "not curly ones"),
        (TOML.replace("name = ", "name =\xa0").replace("\n", "\r\n"), "no-break"),
        (TOML.replace("\n", "\r"), "LF or CRLF"),
        (f"```toml\n{TOML}```", "Markdown fence"),
        ("a." * 99 + "a = 1", 'unknown key "a"'),
        ("a." * 100 + "a = 1", "limit of 100 dotted parts"),
        ("[" + '"a" . ' * 500_000 + "a]", "limit of 100 dotted parts"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_toml_plan_names_its_cause(load, content, said):
    with pytest.raises(EccError) as refusal:
        load(content, "plan.toml")
    assert said in refusal.value.with_hint


def test_a_number_in_env_stays_as_it_was_written(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".ecc.toml").write_text("timeoutSeconds = 1.50\n[env]\nGO = 1.20\n")
    (only,) = assignments(load(json.dumps(PLAN)[:-1] + ', "env": {"PYTHON": 3.10, "BIG": 1e3}}'), {})
    assert (only.env, only.spec.timeout_seconds) == ({"GO": "1.20", "PYTHON": "3.10", "BIG": "1e3"}, 1.5)


def test_too_many_tasks_are_refused_before_they_are_named():
    with pytest.raises(EccError, match="has 100000 workers; the limit is 1000"):
        plan_for_tasks(["the same"] * 100_000, {"agent": "claude"}, [])


def test_defaults_and_overrides(load):
    workers = [
        {"task": "a", "env": {"B": True}, "seedPaths": ["two"]},
        {"task": "b", "launcherCommand": "x", "setup": ""},
    ]
    top = {"agent": "Claude", "mode": "Headless", "model": "m", "setup": "make", "env": {"A": 1}, "seedPaths": ["one"]}
    first, second = assignments(load(top | {"workers": workers}), {})
    assert (first.name, first.env, first.spec.seed_paths) == ("worker-1", {"A": "1", "B": "true"}, ("one", "two"))
    assert (first.spec.agent, first.spec.permissions, first.spec.model) == ("claude", "edit", "m")
    assert (second.spec.agent, second.spec.command, second.spec.setup) == (None, "x", None)
    assert assignments(load(PLAN), {})[0].spec.permissions == "ask"


json_values = st.recursive(st.none() | st.booleans() | st.integers() | text, lambda v: st.lists(v, max_size=2))
keys = st.sampled_from(["agent", "launcherCommand", "task", "name", "env", "mode", "seedPaths", "agentArgs", "setup"])


@given(top=st.dictionaries(keys, json_values, max_size=2), worker=st.dictionaries(keys, json_values, max_size=3))
def test_any_plan_is_accepted_whole_or_refused_cleanly(tmp_path_factory, top, worker):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps(PLAN | top | {"workers": [{"task": "t"} | worker]}))
    try:
        (only,) = assignments(load_plan(path).plan, {})
    except EccError:
        return
    assert only.spec.task == worker.get("task", "t").strip()
    assert bool(only.spec.agent) != bool(only.spec.command)


@given(text)
def test_a_slug_is_safe_everywhere_and_stable(name):
    slug = slugify(name, "fallback")
    assert not set(slug) & set(" ./:\\~^?*[@{#$;'\"\n")
    assert 0 < len(slug.encode()) <= 80
    assert not slug.startswith("-")
    assert slugify(slug) == slug


PLACES = [
    "printf %s. {name}",
    'printf %s. "{name}"',
    "printf %s. '{name}'",
    "printf %s. {name_sh}",
    """printf %s "$(printf %s. "{name}")" """,
    '''bash -c "printf %s. {name_sh}"''',
    "# it's {name}\nprintf %s. {name}",
    """: "it's" 'a "b' \\' ${#} ${x:-a} $((1 << 2)); printf %s. {name}""",
    "IFS= read -rd '' x <<END_OF_TEXT\n{name}.\nEND_OF_TEXT\nprintf %s \"${x%?}\"",
    "IFS= read -rd '' x <<'END_OF_TEXT'\n{name}.\nEND_OF_TEXT\nprintf %s \"${x%?}\"",
    ": <<END_OF_TEXT\nit's\nEND_OF_TEXT\nprintf %s. {name}",
]


@settings(max_examples=60)
@given(text)
def test_a_placeholder_stays_one_word_of_text_wherever_it_stands(value):
    script = "\nprintf '\\0'\n".join(fill(place, {"name": value}) for place in PLACES)
    printed = subprocess.run(
        ["bash", "-c", script.encode()], capture_output=True, check=True, env={"PATH": "/usr/bin:/bin"}
    )
    assert printed.stdout.decode().split("\0") == [f"{value}."] * len(PLACES)


def test_shell_braces_are_left_alone_and_raw_is_the_way_out():
    command = "echo ${HOME} ${name} {a,b} {}; awk '{print $1}' | awk '{print}' | jq '{id}'"
    assert fill(command, {"name": "x"}) == command
    assert fill("run {name_raw}", {"name": "a; b"}) == "run a; b"
    with pytest.raises(EccError, match="cannot be kept as plain text"):
        fill("echo `echo {name}`", {"name": "a`b"})
