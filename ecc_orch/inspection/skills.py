"""How well skills work, what might mend one, and whether the mended one does better. Nothing here reads a file."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ecc_orch.inspection.collation import dictionary_order
from ecc_orch.inspection.observations import Observation
from ecc_state.clock import iso, now_iso
from ecc_state.text import one_line

MINIMUM_RUNS = 2
_PROPOSAL_SCHEMA = "ecc.skill-amendment-proposal.v1"
_RECURRING = {"error": "recurringErrors", "task": "recurringTasks", "feedback": "recurringFeedback"}
_ADVICE = {
    "error": "Say how to avoid the commonest error",
    "task": "Give a worked example of the task that fails most",
    "feedback": "Answer the commonest complaint",
}

Document = dict[str, Any]


class _Score:
    def __init__(self) -> None:
        self.runs = self.successes = 0

    def add(self, observation: Observation) -> None:
        self.runs += 1
        self.successes += observation.success

    @property
    def failures(self) -> int:
        return self.runs - self.successes

    @property
    def rate(self) -> float:
        return _rounded(self.successes / self.runs) if self.runs else 0

    def counts(self) -> Document:
        return {"runs": self.runs, "successes": self.successes, "failures": self.failures}


class _History:
    """The runs of one skill, counted as they pass."""

    def __init__(self, first: Observation) -> None:
        self._skill = {"id": first.skill_id, "path": first.skill_path}
        self._score = _Score()
        self._variants: defaultdict[str, _Score] = defaultdict(_Score)
        self._in_failures: dict[str, Counter[str]] = {field: Counter() for field in _RECURRING}

    def add(self, observation: Observation) -> None:
        self._score.add(observation)
        self._variants[observation.variant].add(observation)
        if not observation.success:
            for field, counts in self._in_failures.items():
                if text := getattr(observation, field):
                    counts[text] += 1

    def summary(self) -> Document:
        score = self._score
        return {
            "skill": self._skill,
            "totalRuns": score.runs,
            "successes": score.successes,
            "failures": score.failures,
            "successRate": score.rate,
            "status": {0: "healthy", 1: "watch"}.get(score.failures, "failing"),
            **{key: _commonest_first(field, self._in_failures[field]) for field, key in _RECURRING.items()},
            "variants": {name: variant.counts() for name, variant in self._variants.items()},
        }


def health(observations: Iterable[Observation], skill_id: str | None = None) -> Document:
    histories: dict[str, _History] = {}
    for observation in observations:
        if skill_id in (None, observation.skill_id):
            if observation.skill_id not in histories:
                histories[observation.skill_id] = _History(observation)
            histories[observation.skill_id].add(observation)
    skills = [history.summary() for history in histories.values()]
    skills.sort(key=lambda skill: (-skill["failures"], dictionary_order(skill["skill"]["id"])))
    return {
        "schemaVersion": "ecc.skill-health.v1",
        "generatedAt": now_iso(),
        "totalObservations": sum(skill["totalRuns"] for skill in skills),
        "skillCount": len(skills),
        "skills": skills,
    }


def propose_amendment(observations: Iterable[Observation], skill_id: str) -> Document:
    found = next((skill for skill in health(observations, skill_id)["skills"] if skill["failures"]), None)
    if found is None:
        return {
            "schemaVersion": _PROPOSAL_SCHEMA,
            "skill": {"id": skill_id, "path": None},
            "status": "insufficient-evidence",
            "rationale": ["No run of this skill is known to have failed."],
            "patch": None,
        }
    now = time.time()
    return {
        "schemaVersion": _PROPOSAL_SCHEMA,
        "proposalId": f"amend-{skill_id}-{int(now * 1000)}",
        "generatedAt": iso(now),
        "status": "proposed",
        "skill": found["skill"],
        "evidence": {key: found[key] for key in ("totalRuns", "failures", "successRate", *_RECURRING.values())},
        "rationale": [
            f"{found['failures']} of {found['totalRuns']} observed runs failed.",
            "The patch is a section to append; it changes nothing that the skill already says.",
        ],
        "patch": {
            "format": "markdown-fragment",
            "targetPath": found["skill"]["path"] or f"skills/{skill_id}/SKILL.md",
            "preview": "\n".join(_preview(found)),
        },
    }


def evaluate(observations: Iterable[Observation], skill_id: str, amendment_id: str | None = None) -> Document:
    baseline, amended = _Score(), _Score()
    for observation in observations:
        if observation.skill_id != skill_id:
            continue
        if observation.variant != "amended":
            baseline.add(observation)
        elif amendment_id in (None, observation.amendment_id):
            amended.add(observation)
    gain = _rounded(amended.rate - baseline.rate)
    verdict = "promote-amendment" if gain > 0 else "keep-baseline"
    return {
        "schemaVersion": "ecc.skill-evaluation.v1",
        "generatedAt": now_iso(),
        "skillId": skill_id,
        "amendmentId": amendment_id,
        "gate": {"minimumRunsPerVariant": MINIMUM_RUNS},
        "baseline": baseline.counts() | {"successRate": baseline.rate},
        "amended": amended.counts() | {"successRate": amended.rate},
        "delta": {"successRate": gain, "failures": amended.failures - baseline.failures},
        "recommendation": verdict if min(baseline.runs, amended.runs) >= MINIMUM_RUNS else "insufficient-data",
    }


def _preview(skill: Document) -> Iterator[str]:
    yield from ("## Lessons from failed runs", "")
    for field, key in _RECURRING.items():
        for top in skill[key][:1]:
            yield f"- {_ADVICE[field]}: {one_line(top[field])}"
    yield f"- List the checks that must pass before work with {one_line(skill['skill']['id'])} counts as done."


def _commonest_first(field: str, counts: Counter[str]) -> list[Document]:
    ranked = sorted(counts, key=lambda text: (-counts[text], dictionary_order(text)))
    return [{field: text, "count": counts[text]} for text in ranked]


def _rounded(rate: float) -> float:
    """As ECC prints it: three decimals, halves rounded up, and `1` rather than `1.0`."""
    thousandths = math.floor(rate * 1000 + 0.5)
    return thousandths / 1000 if thousandths % 1000 else thousandths // 1000
