"""What a task's `(after ...)` names. Anything else in it, as in `(after 30 minutes)`, is just words."""

import re
from collections.abc import Container
from typing import NamedTuple

from ecc_orch.epics import prose
from ecc_orch.epics.prose import Reference

_PLACES = re.compile(r"(?:tasks? )?([0-9]{1,4})(?: ?(?:[-\u2013]|to) ?([0-9]{1,4}))?")


class After(NamedTuple):
    places: list[range]
    titles: list[str]
    issues: list[Reference]
    complete: bool  # no words are left over


def read(words: str, titles: Container[str], repo: str) -> After:
    """`titles` are those of the epic's tasks, case-folded."""
    words, places, named, issues = words.strip(' "').casefold(), [], [], []
    parts = [words] if words in titles else re.split(r",(?![0-9]{3}\b)|\band\b|&", words)
    parts = [stripped for part in parts if (stripped := part.strip(' "'))]
    for part in parts:
        issue, alone = prose.subject(re.sub(r"^(?:issue|pr)s? ", "", part), repo)
        if span := _PLACES.fullmatch(part):
            first, last = sorted((int(span[1]), int(span[2] or span[1])))
            places.append(range(first, last + 1))
        elif issue and alone:
            issues.append(issue)
        elif part in titles:
            named.append(part)
    return After(places, named, issues, len(places) + len(named) + len(issues) == len(parts))
