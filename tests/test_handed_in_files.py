"""Results, handoffs and messages, as people and their programs write them."""

import json

import pytest

from ecc_orch.missions.fields import with_result
from ecc_orch.pipelines.results import read_result
from ecc_orch.reports import MAX_SUMMARY_LENGTH
from ecc_orch.views import markdown_notes as notes
from ecc_state.errors import EccError

HANDOFF = "- State: done\n\n## Summary\n- Café\n- More\n"


def test_a_commands_result_is_read_or_its_mistake_is_named(world):
    results = {
        "marked": '\ufeff{"summary": "Café"}\r\n',
        "comma": '{"summary": "Café",}',
        "wide": '{"summary": "Café"}'.encode("utf-16"),
        "rows": '{"rows": 3}',
        "long": json.dumps({"summary": "x" * 1_000_000}),
        "huge": json.dumps({"summary": "x" * 9_000_000}),
    }
    world.launch({name: f"cp {world.write(name, content)} $ECC_RESULT_FILE" for name, content in results.items()})
    found = {worker["name"]: worker for worker in world.json("wait", "s")["workers"]}
    said = {name: worker["report"]["summary"] for name, worker in found.items() if worker["report"]}
    assert said.keys() == {"marked", "long"}
    assert (said["marked"], len(said["long"])) == ("Café", MAX_SUMMARY_LENGTH)
    for name, fault in {"comma": "line 1", "wide": "not UTF-8", "huge": "limit of 8 MB", "rows": "`summary`"}.items():
        assert fault in found[name]["warning"]


def test_a_missions_and_a_steps_result_with_a_byte_order_mark(tmp_path):
    path = tmp_path / "result.json"
    path.write_text('\ufeff{"what_done": "Café", "tier": " Small ", "tasks": [{"title": "One"}]}\r\n')
    assert with_result(None, path).summary == "## What is done\nCafé"
    assert read_result(path, "plan").tier == "small"


@pytest.mark.parametrize(
    ("usual", "typed"),
    [("\n", "\r\n"), ("- ", "* "), ("- ", "+ "), ("## Summary", "## SUMMARY:"), ("## Summary", "**Summary:**")],
)
def test_a_handoff_as_it_is_typed(tmp_path, usual, typed):
    (path := tmp_path / "handoff.md").write_bytes(HANDOFF.replace(usual, typed).encode("utf-8-sig"))
    lines = notes.read_lines(path)
    assert (notes.fields(lines), notes.bullets(notes.sections(lines)["summary"])) == (
        {"state": "done"},
        ["Café", "More"],
    )


def test_utf_16_is_named_and_not_taken_for_nothing(tmp_path, world):
    (path := tmp_path / "handoff.md").write_text(HANDOFF, encoding="utf-16")
    with pytest.raises(EccError, match="not UTF-8"):
        notes.read_lines(path)
    assert "not UTF-8" in world.run("sh", "-c", 'ecc send --all - < "$0"', path, code=1).stderr
