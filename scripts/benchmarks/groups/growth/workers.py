"""Jobs among many live workers, with a long history behind them and many work items beside them."""

import json
import sys

from msgspec.structs import replace

from ecc_state import events, workers
from ecc_state.store import Store
from scripts.benchmarks.groups.growth.scene import MOST_ROUNDS, Job, Scene, Series
from scripts.benchmarks.rows import Bound
from tests.support.pipeline import CHECK, Pipeline
from tests.support.stores import fill_store
from tests.support.world import PROJECT

_LINEAR = Bound.LINEAR
_SEARCHING = Bound.LINEAR  # to end one worker, every process of the machine is looked at
_PAST_WORKERS, _ITEMS = 10, 500  # for each live worker
_PAST_SESSION, _PAST_EVENTS = 10, 20
_LIVE = 'echo work > "$ECC_WORKER.txt"; echo ready; exec cat'
_QUICK = 'echo work > "$ECC_SESSION-$ECC_WORKER.txt"'
_AGENT = f"""[ -z "$ECC_STEP" ] || exec {sys.executable} {PROJECT}/tests/support/step_agent.py
! grep -q endless "$ECC_TASK_FILE" || exec sleep 3600"""


def _set_up(scene: Scene) -> None:
    world = scene.world
    world.make_repo()
    Pipeline(world)
    world.script("any-task", _AGENT)
    world.configure('[agents.mine]\ncommand = "any-task"\n')
    world.write(world.repo / ".ecc.toml", f"agent = 'mine'\ncheck = '{CHECK}'\n")
    world.write(world.repo / "package.json", json.dumps({"scripts": {"dev": "vite"}, "devDependencies": {"vite": "5"}}))
    world.git("add", ".")
    world.git("commit", "-qm", "Choose the agent")
    world.ecc("approve", "--force")
    world.launch({"first": "true"}, "first")
    world.ecc("down", "first", "--force")
    _add_history(scene)
    fill_store(world.state / "state.db", _ITEMS * scene.size)
    world.launch({f"v{number}": _LIVE for number in range(MOST_ROUNDS)}, "viewed")
    with Store.open(world.state / "state.db") as store:
        for number, worker in enumerate(workers.of_session(store, "viewed")):
            scene.facts_of_round[number]["UID"] = worker.uid
    scene.facts |= {
        "PLAN": str(world.plan({f"w{number}": _LIVE for number in range(scene.size)}, "crowd")),
        "TENTH": str(world.plan({f"q{number}": _QUICK for number in range(scene.size // 10)}, "tenth")),
        "QUICK": f"'{_QUICK}'",
        "REPO": str(world.repo),
    }


def _add_history(scene: Scene) -> None:
    """Copies of a worker that was really launched and torn down, since launching thousands would take minutes."""
    with Store.open(scene.world.state / "state.db") as store, store.transaction():
        (first,) = workers.every(store)
        for session in (f"past{number}" for number in range(scene.size * _PAST_WORKERS // _PAST_SESSION)):
            names = [f"p{number}" for number in range(_PAST_SESSION)]
            gone = replace(first, session_id=session, run=session, state="completed", tree="purged")
            past = [replace(gone, uid=session + name, id=f"{session}/{name}", name=name, slug=name) for name in names]
            workers.record_launch(store, past)
            for worker in past * _PAST_EVENTS:
                events.append(store, "activity", session, worker.id, {"activity": "working"})


_GATE = r'"id": "(?P<GATE>[^"]+)"'
_NEXT_GATE = "ecc wait p$N || :"

_LOOKING = (
    Job("ecc orchestrate:tmux $PLAN", r'"workerName"', _LINEAR, each=True),
    Job("ecc run $PLAN", r"crowd/w\d+ +running", _LINEAR, each=True, once=True),
    Job("ecc conflicts", "No conflicts", _LINEAR),
    Job("ecc ps", r"crowd/w\d+ +running", _LINEAR, each=True),
    Job("ecc ps --all", r"past\d+/p0 +completed", _LINEAR, each=True),
    Job("ecc ps crowd/w$N", "crowd/w$N +running"),
    Job("ecc logs crowd/w$N", "ready"),
    Job("ecc diff crowd/w$N", r"^\+work"),
    Job("ecc events", "crowd/w.* running"),
    Job("ecc events crowd/w$N", "running"),
    Job("ecc status", "crowd", _LINEAR),
    Job("ecc sessions", "crowd", _LINEAR),
    Job("ecc sessions crowd", r"\bw\d+", _LINEAR, each=True),
    Job("ecc session list", "No session is tracked", _LINEAR),
    Job("ecc orchestrate:tmux", r"crowd/w\d+", _LINEAR, each=True),
    Job("ecc orchestrate:status crowd", '"state": "running"', _LINEAR, each=True),
    Job("ecc session-inspect crowd", '"state": "running"', _LINEAR, each=True),
    Job("ecc session-inspect skills:health", '"skillCount"'),
    Job("terminal ecc attach crowd/w$N", "ready"),
    Job("terminal ecc top", "crowd/w0 +running", _LINEAR),
    Job("ecc supervisor status", "pid"),
    Job("ecc doctor", "tmux", _LINEAR, once=True),
    Job("ecc agent list", "mine"),
    Job("ecc consult review", "review"),
    Job("ecc pm2", "pm2 start"),
    Job("ecc approve --force", "is approved"),
    Job("ecc install --target claude", "create .*orch-review", once=True),
    Job("ecc uninstall", "remove .*orch-review", once=True),
    Job("ecc work-items show w$N", "Item $N"),
    Job("ecc work-items claim --owner lee", "lee", _LINEAR),
    Job("ecc work-items close w$N", "done"),
)
_STEERING = (
    Job("ecc send crowd/w$N hello", "^hello", then="until ecc logs crowd/w$N | grep hello; do :; done"),
    Job("ecc stop crowd/w$N", "stopped", _SEARCHING),
    Job("ecc restart crowd/w$N", "running", _SEARCHING),
    Job("ecc report crowd/w$N --summary Done", "completed", then="ecc wait crowd/w$N"),
    Job("ecc wait crowd/w$N", "completed"),
    Job("ecc merge crowd/w$N", "^work", then="git show main:w$N.txt"),
    Job("ecc down crowd/w$N --force", "saved and removed", _SEARCHING),
    Job("ecc restore crowd/w$N", "restored at"),
    Job("ecc run --name try$N --tries 2 --command $QUICK task", "try$N/", then="ecc wait try$N"),
    Job("ecc compare try$N", "completed"),
    Job("ecc pick try$N/task-1", "task-1"),
    Job("ecc orch add-feature greet --name p$N", "gate", code=2, once=True),
    Job("ecc gate list --json", _GATE, once=True),
    Job("ecc gate show $GATE", "Greet the user", once=True),
    Job("ecc gate revise $GATE shorter", _GATE, once=True, then=f"{_NEXT_GATE}; ecc gate list --json"),
    Job("ecc gate approve $GATE", _GATE, once=True, then=f"{_NEXT_GATE}; ecc gate list --json"),
    Job("ecc gate reject $GATE", "rejected", once=True),
    Job("ecc multi plan greet --json", r'"planFile": "(?P<PLANNED>[^"]+)"', once=True),
    Job("ecc multi execute $PLANNED", "completed", once=True),
    Job("ecc multi workflow greet --name m --json", r'"gate": \{\s*"id": "(?P<GATE>[^"]+)"', code=2, once=True),
)
_PANE = (
    Job("serve ecc control-pane --no-open", "token", once=True),
    Job("GET /", "<script>"),
    Job("GET /api/health", '"ok": true'),
    Job("GET /api/snapshot", r'"id": "crowd/w\d+", "task"', _LINEAR, each=True),
    Job("page /", r"\d+ of \d+ running", _LINEAR, once=True),
    Job("GET /api/workers/$UID/task", "Do v$N"),
    Job("GET /api/workers/$UID/diff", r"\+work"),
    Job("POST /api/workers/$UID/send text=hello", '"setback": ""'),
    Job("POST /api/workers/$UID/stop", '"setback": ""', _SEARCHING),
    Job("POST /api/workers/$UID/restart", '"setback": ""', _SEARCHING),
    Job(
        "POST /api/workers/$UID/merge",
        "^work",
        first="until ecc report v$N --summary Done; do :; done; ecc wait v$N",
        then="echo; git show main:v$N.txt",
    ),
    Job("GET /api/gates/$GATE", "Greet the user", once=True),
    Job("POST /api/gates/$GATE/reject", '"setback": ""', once=True),
    Job("POST /api/work-items/w1$N/move lane=ready", '"moved": true'),
    Job("POST /api/work-items/w1$N/claim owner=lee", '"claimed": true'),
)
_MCP = (
    Job("serve ecc mcp", "token", once=True),
    Job("mcp get_status", "crowd", _LINEAR),
    Job("mcp list_work_items", '"title": "Item'),
    Job("mcp upsert_work_item id=new$N title=New", '"status": "open"'),
    Job("mcp show_work_item id=new$N", '"title": "New"'),
    Job("mcp claim_work_item id=new$N owner=lee", '"claimed": true'),
    Job("mcp close_work_item id=new$N", '"status": "done"'),
    Job("mcp plan_project prompt=greet project_path=$REPO", "Greet the user", once=True),
    Job("mcp create_project name=shop$N path=$REPO", r'"project_id": "(?P<PROJECT>[^"]+)"'),
    Job("mcp create_mission project_id=$PROJECT title=Long prompt=endless", r'^\{"id": "(?P<MISSION>[^"]+)"'),
    Job("mcp dispatch_mission mission_id=$MISSION", "dispatched"),
    Job("mcp get_mission_status mission_id=$MISSION", '"status": "running"'),
    Job("mcp cancel_mission mission_id=$MISSION", "cancelled", _SEARCHING),
    Job("mcp wait_for_mission mission_id=$MISSION", '"status": "failed"'),
    Job("mcp get_report mission_id=$MISSION", '"what_done"'),
    Job("mcp list_missions project_id=$PROJECT", '"title": "Long"'),
    Job("mcp list_projects", '"name": "shop$N"'),
    Job("mcp get_dashboard", '"failed": [1-9]'),
)
_CLEARING = (
    Job("ecc merge tenth", "merged", _LINEAR, once=True, first="ecc run $TENTH --wait"),
    Job("ecc down tenth --force", "tenth/q", _LINEAR, once=True),
    Job("ecc restore --list", "tenth/q", _LINEAR),
    Job("ecc gc --saved --force", "tenth/q", _LINEAR, once=True),
    Job("ecc supervisor stop", '"pid": null', once=True, then="ecc supervisor status --json"),
    Job("ecc supervisor start", r'"pid": \d', _LINEAR, once=True, then="ecc supervisor status --json"),
    Job("ecc stop crowd", "crowd/w19 +stopped", _LINEAR, once=True),
    Job("ecc down crowd --force", "saved and removed", _LINEAR, each=True, once=True),
)

CROWD = Series(
    "20 workers, 200 past ones with 4,000 events, and 10,000 work items",
    20,
    _set_up,
    (*_LOOKING, *_STEERING, *_PANE, *_MCP, *_CLEARING),
)
