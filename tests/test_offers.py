"""What the dashboards offer agrees with what the commands accept."""

from ecc_orch.rules.offers import offered
from ecc_state import workers
from ecc_state.store import Store


def test_an_action_is_offered_where_its_command_takes_it(world):
    world.launch({"busy": "exec sleep 600", "done": "echo a > a.txt", "broken": "exit 1"})
    world.await_worker("done", state="completed", pid=None)
    world.await_worker("broken", state="failed", pid=None)
    with Store.open(world.state / "state.db") as store:
        offers = {worker.name: offered(worker) for worker in workers.standing(store)}
    assert offers == {"busy": ["send", "stop", "restart"], "done": ["restart", "merge"], "broken": ["restart"]}
    for name, actions in offers.items():
        for action, *words in (("send", "hello"), ("merge",)):
            assert (world.ecc(action, name, *words, code=None).returncode == 0) == (action in actions)
