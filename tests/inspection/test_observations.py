import json
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.inspection import skills
from ecc_orch.inspection.observations import Observation, read_observations
from tests.inspection.sources import observation

TEXT = st.text(min_size=1, max_size=8)
OPTIONAL = st.none() | TEXT
OBSERVED = st.builds(Observation, TEXT, st.booleans(), OPTIONAL, OPTIONAL, OPTIONAL, OPTIONAL, TEXT, OPTIONAL)
JUNK = st.sampled_from([b"oops", b"{", b"null", b"[]", b"\xff\xfe", b'{"schemaVersion": "v2", "skill": {"id": "a"}}'])
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "error", "variant"]), inner),
    max_leaves=4,
)


def read(content):
    warnings = []
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        return list(read_observations(Path(file.name), warnings.append)), warnings


def line(item):
    if isinstance(item, bytes):
        return item
    run = {"variant": item.variant, "amendmentId": item.amendment_id}
    record = observation(item.skill_id, item.success, item.error, item.task, item.feedback, item.skill_path, **run)
    return json.dumps(record, ensure_ascii=False).encode()


@given(st.lists(OBSERVED | JUNK), st.sampled_from([b"", b"\xef\xbb\xbf"]), st.sampled_from([b"\n", b"\r\n", b"\n \n"]))
def test_every_observation_is_read_and_every_other_line_is_counted(items, mark, line_end):
    found, warnings = read(mark + b"".join(line(item) + line_end for item in items))
    assert found == [item for item in items if isinstance(item, Observation)]
    left_out = len(items) - len(found)
    assert [warning.split()[2] for warning in warnings] == ([str(left_out)] if left_out else [])


@given(st.sampled_from(["task", "skill", "outcome", "run"]), ANY_JSON)
def test_a_field_of_any_type_is_counted_or_reported(key, value):
    found, warnings = read(json.dumps(observation("a", False) | {key: value}).encode() + b"\n")
    assert skills.health(found)["totalObservations"] + len(warnings) == 1


def test_halves_round_up():
    runs = (Observation("a", success=number == 0) for number in range(16))
    assert skills.health(runs)["skills"][0]["successRate"] == 0.063


def test_the_preview_quotes_the_commonest_evidence_on_one_line_each():
    runs = [Observation("a", False, task="deploy", error=error) for error in ("rare", "no\n# tests", "no\n# tests")]
    lines = skills.propose_amendment(iter(runs), "a")["patch"]["preview"].splitlines()
    assert [text.rpartition(": ")[2] for text in lines[2:4]] == ["no\\n# tests", "deploy"]


def test_a_broken_last_line_is_counted_even_without_its_newline():
    _, warnings = read(line(Observation("a", True, task="t")) + b",")
    assert [warning.split()[2] for warning in warnings] == ["1"]
    assert read(line(Observation("a", True, task="t")) + b"\n  ")[1] == []
