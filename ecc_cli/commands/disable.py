"""`ecc disable`."""

from ecc_cli.conversations import write_waiting_checkpoints
from ecc_cli.output import JsonFlag, print_json, print_lines
from ecc_orch.checkpoints.enabling import disable
from ecc_orch.conversations.lookup import require_place
from ecc_state.store import Store


def command(as_json: JsonFlag = False) -> None:
    """Undo `ecc enable`. Checkpoints that were made stay, and can still be read.

    \b
    Examples:
      ecc disable
    """
    place = require_place()
    was_enabled = place.enabled_since() is not None
    with Store.open() as store:
        write_waiting_checkpoints(store, place)
    disable(place)
    if as_json:
        print_json({"enabled": False})
    else:
        print_lines([f"Disabled in {place.worktree}." if was_enabled else f"ecc was not enabled in {place.worktree}."])
