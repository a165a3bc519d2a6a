import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ecc_orch.inspection.recording import MAX_HISTORY, MAX_HISTORY_BYTES, record
from tests.inspection.sources import inspect, write_notes


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ECC_SESSION_RECORDING_DIR", str(tmp_path / "recorded"))
    return tmp_path / "recorded/a"


def take(value, session="s"):
    record({"adapterId": "a", "session": {"id": session}, "value": value})


def history(folder):
    return [entry["snapshot"]["value"] for entry in json.loads((folder / "s.json").read_text())["history"]]


def test_by_default_it_is_private_and_in_the_state_folder(world):
    write_notes(world)
    inspect(world, "claude:latest")
    path = world.state / "recordings/claude-history/a1b2c3d4.json"
    assert [place.stat().st_mode & 0o777 for place in (path, *path.parents[:2])] == [0o600, 0o700, 0o700]
    assert os.listdir(world.root / "tmp") == []


def test_a_failure_to_record_only_warns(world):
    write_notes(world)
    done = world.ecc("session-inspect", "claude:latest", env={"ECC_SESSION_RECORDING_DIR": "app.py/x"})
    assert "not recorded" in done.stderr
    assert json.loads(done.stdout)["session"]["id"] == "a1b2c3d4"


def test_history_is_bounded_in_entries_and_bytes(folder):
    for value in range(MAX_HISTORY + 5):
        take(value)
    assert history(folder) == list(range(5, MAX_HISTORY + 5))
    for letter in "abc":
        take(letter * (MAX_HISTORY_BYTES * 2 // 5))
    assert [value[0] for value in history(folder)] == ["b", "c"]


def test_writers_at_once_lose_nothing(folder):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(take, range(40)))
    assert sorted(history(folder)) == list(range(40))


@pytest.mark.parametrize("damage", [b"{", b"[]", b'{"history": 3}', b"\xff"])
def test_a_damaged_recording_starts_afresh(folder, damage):
    take(1)
    (folder / "s.json").write_bytes(damage)
    take(2)
    assert history(folder) == [2]


def test_any_id_gets_its_own_file_inside_the_folder(folder):
    names = ["../up", "..", "日本", "中国", "x" * 300, "x" * 301]
    for name in names:
        take(1, name)
    assert sorted(json.loads(path.read_text())["sessionId"] for path in folder.iterdir()) == sorted(names)
