"""Effects under way: at most one for each worker, each in a thread, so that a slow one holds up nobody else."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from ecc_orch.rules.steps import TO_THE_REMOTE, Effect, Step
from ecc_orch.supervisor import effects
from ecc_state.records import Worker

_THREADS = 64
_MAY_HANG: tuple[Effect, ...] = (
    "check_out",
    "run_check",
    "take_stock",
    "judge_step",
    "act_on_answer",
    "merge",
    *TO_THE_REMOTE,
)  # they run the user's hooks and commands, or use the network
_CONNECTIONS = 3  # for each effect that goes to the remote: sshd drops new ones past ten


class Job:
    def __init__(self, worker: Worker, step: Step, result: "Future[effects.Result]") -> None:
        self.worker = worker
        self.step = step
        self.result = result
        self.abandoning: Future[None] | None = None


class Jobs:
    """For the loop's thread alone, but `when_done` is called from any."""

    def __init__(self, when_done: Callable[[str], None]) -> None:
        self._when_done = when_done
        # A pool for each kind of effect, so that a queue of slow ones never holds up another kind.
        self._pools: dict[Effect, ThreadPoolExecutor] = {}
        self.underway: dict[str, Job] = {}

    def _pool(self, effect: Effect) -> ThreadPoolExecutor:
        if effect not in self._pools:
            self._pools[effect] = ThreadPoolExecutor(_CONNECTIONS if effect in TO_THE_REMOTE else _THREADS)
        return self._pools[effect]

    def begin(self, worker: Worker, step: Step) -> None:
        assert step.effect
        job = Job(worker, step, self._pool(step.effect).submit(effects.EFFECTS[step.effect], worker))
        self.underway[worker.uid] = job
        job.result.add_done_callback(lambda _: self._when_done(worker.uid))

    def end(self, uid: str) -> None:
        """A pool never lets a thread go, so one that has run out of jobs goes itself."""
        del self.underway[uid]
        for effect in self._pools.keys() - {job.step.effect for job in self.underway.values()}:
            self._pools.pop(effect).shutdown(wait=False)

    def is_merging_beside(self, worker: Worker, step: Step) -> bool:
        """Merges into one repository go one at a time, even if a more urgent one has joined the queue since."""
        return step.effect == "merge" and any(
            job.step.effect == "merge" and job.worker.git_dir == worker.git_dir for job in self.underway.values()
        )

    def hurry(self, worker: Worker) -> None:
        """A stop does not wait for a job that may hang for ever."""
        job = self.underway[worker.uid]
        in_the_way = job.step.effect in _MAY_HANG and worker.request in ("stop", "down", "restart")
        if in_the_way and (job.abandoning is None or job.abandoning.done()) and not job.result.cancel():
            job.abandoning = self._pool("end_processes").submit(effects.abandon_job, worker)

    def is_over(self, uid: str) -> bool:
        """Not while its processes are still being hunted down: that would end the next job's too."""
        job = self.underway[uid]
        if job.abandoning and not job.abandoning.done():
            job.abandoning.add_done_callback(lambda _: self._when_done(uid))
            return False
        return True
