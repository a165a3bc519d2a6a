"""What is recorded about a pipeline. It is one worker, whose attempts are its steps."""

from typing import Literal

from msgspec import Struct

Stage = Literal["research", "plan", "split", "scaffold", "test", "implement", "fix", "review", "security-review"]
Tier = Literal["small", "medium", "large"]
Severity = Literal["critical", "high", "medium", "low"]
GateKind = Literal["plan", "tests", "commit"]
Verdict = Literal["approve", "reject", "revise"]


class PlannedTask(Struct, frozen=True, rename="camel", omit_defaults=True):
    title: str
    detail: str = ""
    name: str = ""
    depends_on: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    agent: str | None = None


class Finding(Struct, frozen=True):
    severity: Severity
    message: str
    file: str | None = None

    @property
    def blocks(self) -> bool:
        return self.severity in ("critical", "high")

    def __str__(self) -> str:
        return f"{self.severity}: {self.file + ': ' if self.file else ''}{self.message}"


class Milestone(Struct, frozen=True):
    """A commit to be."""

    message: str
    tree: str


class Gate(Struct, frozen=True):
    id: str
    kind: GateKind
    subject: str  # names exactly what is being approved
    title: str
    opened_at: str


class Answer(Struct, frozen=True):
    verdict: Verdict
    words: str = ""
    id: str = ""


class Pipeline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: str
    stage: Stage
    stocked: bool = False  # since it was last started by hand, `tree` has been brought up to date
    plan_name: str | None = None  # the session that a plan from `ecc multi plan` is for
    set_aside: tuple[str, ...] = ()  # files that changed during a review, and were undone
    reviewed_from: str | None = None  # for a review: the commit that the change starts from
    proposed_check: str | None = None  # it is run only once Gate 1 has approved it
    red_at_start: str | None = None  # how the check failed before any work
    notes: str = ""
    tier: Tier | None = None
    tasks: tuple[PlannedTask, ...] = ()
    task_index: int = 0
    tree: str | None = None  # the content after the last step that delivered
    frozen: tuple[str, ...] = ()  # the files of the test steps
    milestones: tuple[Milestone, ...] = ()
    findings: tuple[Finding, ...] = ()
    reviews: tuple[str, ...] = ()  # those finished on the present tree
    fix_rounds: int = 0
    retries: int = 0
    instruction: str = ""  # from the operator or the review; it holds for the whole step
    complaint: str = ""  # why the last try at the step did not count
    gates_opened: int = 0
    gate: Gate | None = None
    answer: Answer | None = None
