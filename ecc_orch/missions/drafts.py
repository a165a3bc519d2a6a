"""From a caller's words to a mission's record."""

import json
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ecc_orch.missions.fields import TITLES
from ecc_orch.missions.settings import checked_model
from ecc_orch.prompts import prompt
from ecc_orch.redaction import redact_lightly
from ecc_state.clock import now_iso
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.home import private_dir
from ecc_state.missions import Mission, Project

MAX_MISSIONS = 1000  # of a project; all of them may have to fit in one plan
MAX_BYTES = 50_000  # of the prompt and the criteria; with the project's description it must fit in a task
_SHAPE = json.dumps(dict.fromkeys(TITLES, "..."))


class Wish(Struct, frozen=True, kw_only=True):
    title: str
    prompt: str
    acceptance_criteria: str = ""
    depends_on: Sequence[str] = ()
    auto_dispatch: bool = False
    priority: int = 0
    model: str = ""


def draft(project: Project, earlier: list[Mission], wish: Wish) -> Mission:
    """The next mission of a project. It is not recorded here."""
    _check(project, earlier, wish)
    criteria = wish.acceptance_criteria.strip()
    task = prompt(
        "mission",
        title=wish.title.strip(),
        prompt=wish.prompt.strip(),
        criteria=f"\nAcceptance criteria:\n{criteria}\n" if criteria else "",
        project=project.name,
        description=project.description,
        shape=_SHAPE,
    )
    mission = Mission(
        id=str(uuid.uuid4()),
        project_id=project.id,
        number=len(earlier) + 1,
        title=redact_lightly(wish.title.strip()),
        task=redact_lightly(task),
        depends_on=tuple(dict.fromkeys(wish.depends_on)),
        auto_dispatch=wish.auto_dispatch,
        priority=wish.priority,
        model=checked_model(wish.model),
        created_at=now_iso(),
    )
    if mission.task != task:
        write_atomically(_unredacted(mission), task, durable=True)
    return mission


def task_of(mission: Mission) -> str:
    """As it was written. One that has a secret in it is redacted in the store."""
    with suppress(FileNotFoundError):
        return _unredacted(mission).read_bytes().decode()
    return mission.task


def _unredacted(mission: Mission) -> Path:
    return private_dir("missions", mission.project_id) / mission.id


def _check(project: Project, earlier: list[Mission], wish: Wish) -> None:
    for name, text in (("title", wish.title), ("prompt", wish.prompt)):
        if not text.strip():
            raise EccError(f"the mission's {name} is empty")
    if len(f"{wish.prompt}{wish.acceptance_criteria}".encode()) > MAX_BYTES:
        raise EccError(f"the prompt is over the limit of {MAX_BYTES} bytes", "commit the detail, and name the file")
    if len(earlier) >= MAX_MISSIONS:
        raise EccError(f"{project.name} has reached the limit of {MAX_MISSIONS} missions", "create another project")
    known = {mission.id for mission in earlier}
    for unknown in (other for other in wish.depends_on if other not in known):
        raise EccError(
            f"cannot depend on {unknown}: {project.name} has no such mission", "list_missions shows the ids of its own"
        )
