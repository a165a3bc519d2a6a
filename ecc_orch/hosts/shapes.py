"""What passes through Temporal."""

from typing import Literal

from msgspec import Struct

from ecc_state.records import Activity, Attention, Report, Spec, Spending, State, Whereabouts

WORKFLOW_QUEUE, ANY_HOST_QUEUE = "ecc", "ecc-any-host"


def queue_of(host: str) -> str:
    return f"ecc-host-{host}"


class Consignment(Struct, frozen=True, kw_only=True):
    """One attempt of a worker, as a host gets it."""

    uid: str
    attempt: int
    turn: int = 1  # one more each time that it has lost its host
    session: str
    name: str
    spec: Spec
    env: dict[str, str]
    url: str

    @property
    def key(self) -> str:
        return consignment_key(self.uid, self.attempt, self.turn)


def consignment_key(uid: str, attempt: int, turn: int) -> str:
    return f"{uid}-{attempt}-{turn}"


def workflow_id(uid: str, attempt: int) -> str:
    return f"ecc-task-{uid}-{attempt}"


class Output(Struct, frozen=True):
    tail: str = ""
    length: int = 0  # of all that this reader has read, the tail included
    reader: str = ""
    screen: str = ""


class News(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a consignment stands. A host sends it with each heartbeat, and last as its result."""

    host: str | None = None
    turn: int = 0
    final: bool = False
    state: State = "starting"
    activity: Activity | None = None
    attention: Attention | None = None
    reason: str | None = None
    exit_code: int | None = None
    report: Report | None = None
    restarts: int = 0
    usage: dict[str, Spending] = {}
    snapshot: str | None = None  # the last that was pushed
    withheld: tuple[str, ...] = ()  # files that are not in it
    delivered: tuple[str, ...] = ()  # ids of messages
    trouble: str | None = None  # what its host keeps trying to get past
    whereabouts: Whereabouts | None = None
    output: Output = Output()


class Errand(Struct, frozen=True):
    """A word to one host. Each is safe to repeat."""

    host: str
    kind: Literal["send", "report", "stop", "drain", "resume"]
    key: str = ""  # of a consignment
    id: str = ""
    text: str = ""
    report: Report | None = None


class Presence(Struct, frozen=True):
    name: str
    home: str  # tells two machines with one name apart
    slots: int
    busy: int
    draining: bool
