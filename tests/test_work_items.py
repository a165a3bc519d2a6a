import json
import random
import subprocess
import sys

from ecc_state import work_items
from ecc_state.store import Store
from tests.support.world import ECC


def test_40_concurrent_writers_on_a_new_store_lose_nothing(empty_world):
    writers = [empty_world.spawn(ECC, "work-items", "upsert", "--title", number) for number in range(40)]
    assert [writer.communicate()[1] for writer in writers] == [""] * 40
    titles = [item["title"] for item in empty_world.json("work-items", "list", "--limit", "99")["items"]]
    assert sorted(map(int, titles)) == list(range(40))


def test_one_of_12_claimants_wins(empty_world):
    empty_world.ecc("work-items", "upsert", "x", "--title", "Prize", "--metadata-json", '{"kept": 1}')
    claim = [ECC, "work-items", "claim", "x", "--as", "agent", "--json", "--owner"]
    claimants = [empty_world.spawn(*claim, f"w{number}") for number in range(12)]
    said = [claimant.communicate() for claimant in claimants]
    assert sorted(claimant.returncode for claimant in claimants) == [0] + [1] * 11
    (won,) = [json.loads(out) for out, _ in said if out]
    item = empty_world.json("work-items", "show", "x")
    assert won == {"claimed": True, "item": item}
    assert (item["status"], item["metadata"]) == ("in-progress", {"kept": 1, "assigneeKind": "agent"})
    assert sum(f"{item['owner']} holds it" in errors for _, errors in said) == 11
    empty_world.run(*claim, item["owner"])


def test_kill_9_during_writes_never_loses_an_acknowledged_one():
    script = (
        "import itertools, os; from ecc_state import store, work_items; s = store.Store.open()\n"
        "for n in itertools.count(): print(work_items.upsert(s, None, {'title': 'x' * 9000})['id'], flush=True)"
    )
    acknowledged = set()
    for count in random.Random(1).choices(range(1, 30), k=10):
        writers = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) for _ in "ab"]
        for writer in writers:
            acknowledged.update(writer.stdout.readline().strip() for _ in range(count))
            writer.kill()
            acknowledged.update(writer.stdout.read().split())
            writer.wait()
    with Store.open() as store:
        assert store.value("PRAGMA integrity_check") == "ok"
        assert {item["id"] for item in work_items.recent(store, 10**6)} >= acknowledged


def test_a_claim_with_no_id_goes_by_priority_and_skips_closed_and_owned_items():
    with Store.open() as store:
        for name, priority in {"c": None, "d": "low", "a": "Critical", "b": "urgent", "parked": "critical"}.items():
            work_items.upsert(store, name, {"title": name, "priority": priority})
        work_items.close(store, "parked", {"status": "parked"})
        assert [work_items.claim(store, None, "me", None)["id"] for _ in range(4)] == list("abcd")
        assert work_items.claim(store, None, "me", None) is None


def test_an_item_is_closed_whatever_status_close_gave_it_until_that_changes(empty_world):
    def counts():
        items = empty_world.json("status")["workItems"]
        return items["openCount"], items["blockedCount"], items["closedCount"]

    for name in "ab":
        empty_world.ecc("work-items", "upsert", name, "--title", name, "--status", "stalled")
    assert empty_world.json("work-items", "close", "a", "--status", "stalled")["status"] == "stalled"
    empty_world.ecc("work-items", "upsert", "a", "--title", "renamed")
    assert counts() == (1, 1, 1)
    assert "it is closed" in empty_world.refused("work-items", "claim", "a", "--owner", "me")
    for status in ("open", "stalled"):
        empty_world.ecc("work-items", "upsert", "a", "--status", status)
    assert counts() == (2, 2, 0)


def test_bad_values_are_refused(empty_world):
    for arguments, cause in [
        (["upsert", "x", "--title", " "], "title is empty"),
        (["upsert", "", "--title", "t"], "id is empty"),
        (["upsert", "x", "--title", "t", "--metadata-json", "NaN"], "not valid JSON"),
        (["upsert", "x", "--title", "t", "--metadata-json", "[" * 200 + "]" * 200], "100 levels"),
        (["claim", "x", "--owner", "me", "--as", "robot"], "robot"),
        (["close"], "id is missing"),
    ]:
        assert cause in empty_world.refused("work-items", *arguments)
    assert empty_world.json("work-items")["totalCount"] == 0
