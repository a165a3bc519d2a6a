"""Checks that the journal alone decides. Each yields the evidence of what went wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from scripts.soaking.journal import Entry


def repeated_attempts(entries: list[Entry]) -> Iterator[str]:
    begun: set[str] = set()
    latest: dict[str, str] = {}
    for entry in (entry for entry in entries if entry.attempt != "-"):
        if entry.event == "started":
            if entry.attempt in begun:
                yield f"{entry.who} ran {entry.attempt} twice"
            begun.add(entry.attempt)
            latest[entry.who] = entry.attempt
        elif entry.attempt != latest[entry.who]:
            yield f"{entry.attempt} of {entry.who} went on beside {latest[entry.who]}"


def repeated_messages(entries: list[Entry]) -> Iterator[str]:
    heard = Counter((entry.who, entry.detail) for entry in entries if entry.event == "heard")
    return (f"{who} got {message} {times} times" for (who, message), times in heard.items() if times > 1)


def lost_messages(entries: list[Entry]) -> Iterator[str]:
    """One may die with its terminal. But an attempt that was there all along, and heard a later one, got it."""
    sending = {entry.detail: at for at, entry in enumerate(entries) if entry.event == "sending"}
    started = {entry.attempt: at for at, entry in enumerate(entries) if entry.event == "started"}
    heard: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for entry in entries:
        if entry.event == "heard":
            heard[entry.who][entry.detail] = entry.attempt
            if entry.detail not in sending:
                yield f"{entry.who} got {entry.detail!r}, which nobody sent"
    for at, entry in enumerate(entries):
        if entry.event == "sent" and entry.detail not in heard[entry.who]:
            later = [attempt for message, attempt in heard[entry.who].items() if sending.get(message, 0) > at]
            if any(started[attempt] < sending[entry.detail] for attempt in later):
                yield f"{entry.who} never got {entry.detail}, though it got a later message"


def used_worktrees(entries: list[Entry]) -> Iterator[str]:
    return (f"{entry.who} began in a worktree with {entry.detail}" for entry in entries if entry.event == "found")


def promised_to_target(entries: list[Entry]) -> list[Entry]:
    """The files that were written before a merge which was then acknowledged."""
    asked = {entry.detail: at for at, entry in enumerate(entries) if entry.event == "merging"}
    merged = {entry.who: asked[entry.detail] for entry in entries if entry.event == "merged"}
    written = (entry for at, entry in enumerate(entries) if entry.event == "wrote" and at < merged.get(entry.who, 0))
    return [entry for entry in written if not entry.detail.endswith(".local")]
