"""Jobs on a long conversation, and on many checkpoints and conversations."""

from scripts.benchmarks.groups.growth.scene import Job, Scene, Series
from scripts.benchmarks.histories import long_chat, many_checkpoints
from scripts.benchmarks.rows import Bound
from tests.support.chats import Chat, bare_remote

_LINEAR, _STREAMED = Bound.LINEAR, Bound.STREAMED


def _set_up_transcript(scene: Scene) -> None:
    world = scene.world
    world.make_repo()
    world.ecc("enable")
    world.git("worktree", "add", "-q", "-b", "other", other := world.root / "code/other")
    scene.facts |= {"ID": long_chat(world, scene.size, other).id, "OTHER": str(other)}


TRANSCRIPT = Series(
    "20 MB of transcript",
    20,
    _set_up_transcript,
    (
        Job("ecc session-inspect claude:$ID", "$ID", _STREAMED, once=True),
        Job("ecc session-inspect claude:latest", "$ID"),
        Job("ecc session tokens $ID", r"Tokens: [\d,]{7}", _STREAMED, once=True),
        Job("ecc session info $ID", "Turns: [1-9]", first="ecc session info $ID"),
        Job("ecc session adopt $ID --from $OTHER --force", "$ID", once=True),
        Job("ecc session current", "$ID"),
        Job("ecc session list", "$ID"),
        Job("ecc import claude", "$ID .* imported", _STREAMED, once=True),
        Job("ecc session attach $ID --force", "Entire-Checkpoint", _STREAMED, once=True, then="git log -1"),
        Job("ecc checkpoint show", "$ID"),
        Job("ecc session stop $ID --force", "$ID", once=True),
        Job("ecc session resume main --force", "--resume $ID", _STREAMED, once=True, first="rm -r ~/.claude/projects"),
    ),
)


def _set_up_checkpoints(scene: Scene) -> None:
    world = scene.world
    scene.facts["CHECKPOINT"] = many_checkpoints(world, scene.size)
    scene.facts["START"] = world.git("rev-list", "--max-parents=0", "main")
    bare_remote(world)
    world.git("push", "-q", "origin", "main")
    world.ecc("enable")
    for number in range(scene.size // 2):
        Chat(world, world.root / f"code/elsewhere-{number % 50}").ask("Begin").finish()


CHECKPOINTS = Series(
    "1,000 checkpoints, and 500 conversations of other repositories",
    1000,
    _set_up_checkpoints,
    (
        Job("ecc checkpoint list", "$CHECKPOINT", _LINEAR),
        Job("ecc checkpoint show $CHECKPOINT", "Task"),
        Job("ecc checkpoint show HEAD", "$CHECKPOINT"),
        Job("ecc checkpoint blame app.py:1", "$CHECKPOINT"),
        Job("ecc checkpoint cost --base $START --json", r'"checkpoints": $SIZE\b', _LINEAR),
        Job("ecc checkpoint push origin --json", '"sent": $SIZE,', _LINEAR, once=True),
        Job(
            "ecc checkpoint fetch origin --json",
            r'"new": $SIZE\b',
            _LINEAR,
            once=True,
            first="git for-each-ref --format='delete %(refname)' refs/entire | git update-ref --stdin",
        ),
        Job("ecc session list", "No session is tracked", _LINEAR),
        Job("ecc import --dry-run", "No transcript began", _LINEAR),
        Job("ecc loop-status", r"\[ok\]", _LINEAR),
        Job("ecc session-inspect claude:latest", "claude-history", _LINEAR),
        Job("ecc disable", "Disabled", once=True),
        Job("ecc enable", "Enabled", once=True),
    ),
)
