"""Random sessions: graphs of shell workers, with checks and the ways to merge."""

from random import Random

from scripts.soaking.commands import Document

CLASHING = "clash"  # it rewrites a file that others rewrite, so its merge may rightly be held back
INDEPENDENT = "root"


def draw_plan(random: Random, session: str, size: int, faults: int, *, run: str = "") -> Document:
    """A session that is launched again and again has a `run`, by which the journal tells its workers apart."""
    workers: list[Document] = []
    span = random.choice((25, 80, 200, 400))  # in faults
    for number in range(size):
        clashes = number == size - 1 and random.random() < 0.5
        after = random.sample(workers, min(len(workers), random.choice((0, 0, 0, 1, 2))))
        name = CLASHING if clashes else f"{'next' if after else INDEPENDENT}{number}"
        habit = "clashes" if clashes else random.choice(("commits", "commits", "ignores", "leaves"))
        until = faults + int(span * random.choice((0, 0.6, 1, 1)))
        workers.append(
            {
                "name": name,
                "task": f"Be {session}{run}/{name}",
                "launcherCommand": f"exec worker {session}{run}/{name} {until} {habit}",
                "dependsOn": [other["name"] for other in after],
                "restarts": random.choice((0, 1, 2)),
                **({"check": "check"} if random.random() < 0.25 else {}),
                **({"timeoutSeconds": 3600} if random.random() < 0.2 else {}),
            }
        )
    merging = random.choice((False, False, True, "squash"))
    return {
        "sessionName": session,
        "replaceExisting": bool(run),
        "autoMerge": merging,
        "autoDown": bool(merging) and random.random() < 0.6,
        **({"maxParallel": size - 2} if size > 3 and random.random() < 0.2 else {}),
        "workers": workers,
    }
