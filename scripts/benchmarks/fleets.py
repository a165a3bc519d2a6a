"""Joining several hosts."""

from tests.support.chats import warm
from tests.support.fleet import Fleet


def join_hosts(fleet: Fleet, count: int, slots: int) -> None:
    """The others copy the redaction rules that the first has compiled."""
    (first,) = fleet.join("h0", slots=slots)
    others = [fleet.add(f"h{number}", slots) for number in range(1, count)]
    for host in others:
        warm(host, first.state / "redaction-rules")
        host.join()
    for host in others:
        host.await_joined()
