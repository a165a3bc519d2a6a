"""`/api/health` and `/api/snapshot` beside those of ECC's own pane."""

from tests.support.serving import EccsPane
from tests.support.stores import ECC_STORE


def missing(theirs, ours, at=""):
    if isinstance(theirs, list) and theirs and ours:
        return missing(theirs[0], ours[0], f"{at}[]")
    if not isinstance(theirs, dict):
        return []
    return [
        gap
        for key in theirs
        for gap in (missing(theirs[key], ours[key], f"{at}.{key}") if key in ours else [f"{at}.{key}"])
    ]


def test_every_key_is_kept_the_board_is_the_same_and_workers_are_live(world, served):
    world.write(world.home / ".claude/ecc/state.db", ECC_STORE.read_bytes())
    world.launch({"a": "sleep 600"})
    with EccsPane(world) as peer:
        for path in ("/api/health", "/api/snapshot"):
            theirs, ours = peer.ask(path)[1], served.ask(path)[1]
            assert missing(theirs, ours) == []
    assert theirs["workItems"]["totalCount"] == ours["workItems"]["totalCount"]
    lanes = [{item["id"]: item["kanbanState"] for item in one["workItems"]["items"]} for one in (theirs, ours)]
    assert lanes[0] | {"manual-3": "done"} == lanes[1]  # it was closed as wont-fix
    assert [(one["id"], one["state"]) for one in ours["sessions"]] == [("s/a", "running")]

    world.ecc("stop", "a")
    assert served.ask("/api/snapshot")[1]["summary"]["stoppedSessions"] == 1
