"""An epic's workers, and which task each is for."""

from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from ecc_orch.epics import prose, records
from ecc_orch.epics.epic import Epic
from ecc_orch.epics.tasks import Task
from ecc_orch.github.access import without_tokens
from ecc_orch.launch.order import Order
from ecc_orch.plans.names import slugify
from ecc_orch.system.git import Git
from ecc_state import workers
from ecc_state.records import Worker
from ecc_state.store import Row, Store
from ecc_state.text import shorten

_CONTEXT_LENGTH = 10_000


class Job(Struct, frozen=True):
    """A worker, and its task as it read when the worker was started."""

    worker: Worker
    key: str
    title: str
    wording: str
    ticked: bool = False  # once only, so that a box which somebody unticks stays so
    reported: bool = False  # the operator has been told why it was not ticked

    def tasks_among(self, found: list[Task]) -> list[Task]:
        return [task for task in found if task.wording == self.wording]

    def is_through(self, branch: str | None) -> bool:
        """It has nothing left to land."""
        worker = self.worker
        return bool(worker.merged) and worker.state == "completed" and worker.target == f"refs/heads/{branch}"

    def has_landed(self, branch: str | None) -> bool:
        commits = (landing.commit for landing in self.worker.landings)
        return self.is_through(branch) and any(_changes_files(self.worker.git_dir, commit) for commit in commits)


@cache
def _changes_files(git_dir: str, commit: str) -> bool:
    return Git.repository(git_dir).attempt("diff-tree", "--quiet", "-r", f"{commit}^", commit)[0] == 1


def session_name(repo: str, number: int) -> str:
    return f"{slugify(repo.partition('/')[2], 'repo')[:40].rstrip('-')}-epic-{number}"


def context_of(epic: Epic) -> str:
    return shorten(f"{epic.issue.title}\n\n{prose.visible(epic.text)}".strip(), _CONTEXT_LENGTH)


def without_github(order: Order) -> Order:
    """For whatever reads an issue's text, or runs what came of it."""
    return replace(order, env=without_tokens(order.env), without_github=True)


def workers_of(store: Store, epic: Epic) -> list[Worker]:
    session = records.local_facts(store, epic.repo, epic.number).get("session")
    return workers.of_session(store, session) if session else []


def jobs_of(store: Store, epic: Epic) -> list[Job]:
    noted = records.local_facts(store, epic.repo, epic.number).get("jobs", {})
    return [Job(worker, **noted[worker.uid]) for worker in workers_of(store, epic) if worker.uid in noted]


def note_jobs(store: Store, epic: Epic, api: str, news: dict[str, Row]) -> None:
    """`news` is by the worker's uid."""
    with store.transaction():
        noted = records.local_facts(store, epic.repo, epic.number).get("jobs", {})
        kept = {worker.uid: noted[worker.uid] for worker in workers_of(store, epic) if worker.uid in noted}
        jobs = kept | {uid: noted.get(uid, {}) | facts for uid, facts in news.items()}
        records.record(store, epic, api, {"jobs": jobs})
