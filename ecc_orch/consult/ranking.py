"""How well a component's words answer a query."""

import re
from typing import NamedTuple

NAME_POINTS, CUE_POINTS, DESCRIPTION_POINTS, RELATED_POINTS, LEADING_POINTS = 4, 4, 2, 1, 5

_FILLER = (
    "a an and are as at be by can do for from how i in into is it me my need of on or our please should so some that "
    "the this to use want we what when with you your"
)
_TOPICS = (
    "security auth oauth authentication authorization login password jwt sso secret vulnerability",
    "test tdd coverage e2e pytest jest",
    "database sql postgres postgresql mysql sqlite schema migration",
    "frontend ui react vue css",
    "backend api endpoint graphql",
    "deploy deployment docker kubernetes ci release",
    "performance slow latency optimize cache",
    "docs documentation readme",
)


class Score(NamedTuple):
    points: int
    reasons: list[str]


def terms(text: str) -> dict[str, str]:
    """The words that carry meaning, in order, each under its stem."""
    filler = _FILLER.split()
    return {_stem(word): word for word in re.findall(r"[^\W_]+", text.casefold()) if word not in filler}


def _stem(word: str) -> str:
    """Joins fix, fixes and fixing, and oauth and oauth2."""
    word = re.sub(r"(?<=\w{3})(ies|ied|ing|ed|es|(?<!s)s|e|y|\d{1,20})$", "", word)
    return re.sub(r"(?<=\w{2})(\w)\1$", r"\1", word)


_RELATED = {stem: topic for topic in map(terms, _TOPICS) for stem in topic}
# So many descriptions have these that they say nothing there.
_EVERYDAY = terms("add change create get make new run set update write")


def score(query: dict[str, str], name: str, description: str, cues: str = "") -> Score:
    """Each word of the query counts once, where it counts most. The first says what is to be done."""
    named, cued, described = terms(name), terms(cues), terms(description)
    hits = []
    for position, (stem, word) in enumerate(query.items()):
        if stem in cued and position == 0:
            hits.append((CUE_POINTS + LEADING_POINTS, f'the request starts with "{word}"'))
        elif stem in named:
            hits.append((NAME_POINTS, f'"{word}" is in its name'))
        elif stem in cued:
            hits.append((CUE_POINTS, f'it is meant for "{word}"'))
        elif stem in described and stem not in _EVERYDAY:
            hits.append((DESCRIPTION_POINTS, f'"{word}" is in its description'))
        elif near := [other for key, other in _RELATED.get(stem, {}).items() if key in named or key in described]:
            in_name = any(key in named for key in _RELATED[stem])
            hits.append((RELATED_POINTS * (1 + in_name), f'"{word}" is related to "{near[0]}"'))
    return Score(sum(points for points, _ in hits), [reason for _, reason in hits])
