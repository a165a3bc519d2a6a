"""Which commits may go to the git remote."""

from tests.hosts.test_working import COMMIT, TOKEN
from tests.support.world import until

HARMLESS = """https://docs.google.com/document/d/1Qx7MVs0XRA5nFMdKvBzJ3gmUyqptlbs74OgwE2uh9c/edit
postgres://postgres:postgres1@localhost/test
mongodb://admin:admin123@localhost:27017/test
password = "correct-horse-1"
"""


def test_guesses_and_the_users_own_commits_hold_no_commit_back_but_a_dependencys_variable_does(world, fleet):
    fleet.join("a")
    copies = f"cp {world.write('harmless', HARMLESS)} notes.txt"
    leaks = {"launcherCommand": f"echo $OWN_TOKEN > k; {COMMIT} k", "env": {"OWN_TOKEN": "the-dependencys-value"}}
    fleet.launch(
        {
            "ui": {"launcherCommand": f"{copies}; {COMMIT} Notes", "host": "local"},
            "leaks": leaks | {"host": "local"},
            "after-leak": {"launcherCommand": "true", "dependsOn": ["leaks"]},
            "leaves": {"launcherCommand": copies, "host": "local"},
            "after-leftover": {"launcherCommand": "true", "dependsOn": ["leaves"]},
        }
    )
    world.await_worker("ui", state="completed")
    world.write(world.repo / "fixture.py", f"FAKE = '{TOKEN}'\n")
    world.git("add", "fixture.py")
    world.git("commit", "-qm", "The user's own fixture")
    added = {"launcherCommand": f"cp notes.txt more.txt; {COMMIT} More", "dependsOn": ["ui"]}
    world.ecc("run", world.plan({"added": added}, "s", host="any", hostRemote="carrier"), "--add")

    done = world.await_worker("added", state="completed", warning=None)
    assert world.git("log", "-1", "--format=%s", cwd=done["worktree"]) == "More"
    until(lambda: str(world.workers()["after-leak"]["reason"]).startswith("not sent: k in "))
    until(lambda: str(world.workers()["after-leftover"]["reason"]).startswith("not sent: notes.txt in "))
    assert "the-dependencys-value" not in world.git("log", "--all", "--patch", cwd=fleet.remote)
