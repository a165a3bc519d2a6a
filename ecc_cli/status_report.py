"""`ecc status` as text and as Markdown, in ECC's layouts. The two differ only in dress."""

import re
from collections.abc import Iterator

from ecc_state.statuses import EPIC
from ecc_state.store import Row
from ecc_state.text import markdown_text, one_line

UNKNOWN = "(unknown)"
_READINESS = {
    "Attention items": "attentionCount",
    "Active sessions": "activeSessions",
    "Failed skill runs": "failedSkillRuns",
    "Warning installs": "warningInstallations",
    "Pending governance": "pendingGovernanceEvents",
    "Blocked work items": "blockedWorkItems",
}


class TextReport:
    """A section is a heading, then facts, then entries with their details."""

    indent, detail = "  ", "    "

    def __init__(self, status: Row, limit: int) -> None:
        self.status = status
        self.limit = limit

    def plain(self, value: object) -> str:
        return one_line(value)

    def code(self, value: object) -> str:
        return one_line(value)

    def pick(self, text: list[str], markdown: list[str]) -> list[str]:
        return text

    def lines(self) -> Iterator[str]:
        database = f"Database: {self.code(self.status['dbPath'])}"
        yield from self.pick(
            ["ECC status", "", database], ["# ECC Status", "", f"Generated: {self.status['generatedAt']}", database]
        )
        for title, section, key in (
            ("Readiness", self._readiness, "readiness"),
            ("Active Sessions", self._sessions, "activeSessions"),
            ("Skill Runs", self._skill_runs, "skillRuns"),
            ("Install Health", self._installs, "installHealth"),
            ("Governance", self._governance, "governance"),
            ("Work Items", self._work_items, "workItems"),
            ("GitHub Epic Coordination", self._epics, "githubCoordination"),
        ):
            yield from self.pick([""], ["", f"## {title}", ""])
            yield from section(self.status[key])

    def _facts(self, facts: dict[str, object]) -> list[str]:
        return [f"{self.indent}{name}: {value}" for name, value in facts.items()]

    def _entry(self, head: str, details: dict[str, object] | None = None) -> list[str]:
        listed = (f"{self.detail}{name}: {self.plain(value)}" for name, value in (details or {}).items())
        return [f"{self.indent}- {head}", *listed]

    def _list_title(self, title: str, entries: list[Row]) -> list[str]:
        return [*self.pick([], [""]), f"{self.indent}{title}:{'' if entries else ' none'}"]

    def _readiness(self, section: Row) -> Iterator[str]:
        yield from self.pick([f"Readiness: {section['status']}"], [f"Status: {section['status']}"])
        yield from self._facts({name: section[key] for name, key in _READINESS.items()})
        if section["workersNeedingOperator"]:
            yield from self._facts({"Workers that need you": section["workersNeedingOperator"]})
        for worker in section["workers"]:
            yield from self._entry(f"{self.code(worker['id'])} {worker['attention']}: {self.plain(worker['reason'])}")

    def _sessions(self, section: Row) -> Iterator[str]:
        yield f"Active sessions: {section['activeCount']}"
        yield from () if section["sessions"] else self._entry("none")
        for session in section["sessions"]:
            kind = f"[{self.plain(session['harness'])}/{self.plain(session['adapterId'])}]"
            details = {"Repo": session["repoRoot"] or UNKNOWN, "Started": session["startedAt"] or UNKNOWN}
            head = f"{self.code(session['id'])} {kind} {self.plain(session['state'])}"
            yield from self._entry(head, details | {"Workers": session["workerCount"]})

    def _skill_runs(self, section: Row) -> Iterator[str]:
        summary, size = section["summary"], section["windowSize"]
        yield from self.pick([f"Skill runs (last {size}):"], [f"Window size: {size}"])
        yield from self._facts({name: summary[f"{name.lower()}Count"] for name in ("Success", "Failure", "Unknown")})
        rates = {f"{name} rate": summary[f"{name.lower()}Rate"] for name in ("Success", "Failure")}
        yield from self._facts({name: "n/a" if rate is None else f"{rate}%" for name, rate in rates.items()})
        yield from self._list_title("Recent runs", section["recent"])
        for run in section["recent"][: self.limit]:
            what = self.plain(f"{run['outcome']} {run['skillId']}@{run['skillVersion']}")
            yield from self._entry(f"{self.code(run['id'])} {what}")

    def _installs(self, section: Row) -> Iterator[str]:
        yield f"Install health: {section['status']}"
        counts = {"Targets recorded": "totalCount", "Healthy": "healthyCount", "Warning": "warningCount"}
        yield from self._facts({name: section[key] for name, key in counts.items()})
        yield from self._list_title("Installations", section["installations"])
        for install in section["installations"][: max(self.limit, 5)]:
            details = {
                "Root": install["targetRoot"],
                "Profile": install["profile"] or "(custom)",
                "Modules": install["moduleCount"],
                "Source version": install["sourceVersion"] or UNKNOWN,
            }
            yield from self._entry(f"{self.code(install['targetId'])} {install['status']}", details)

    def _governance(self, section: Row) -> Iterator[str]:
        yield f"Pending governance events: {section['pendingCount']}"
        yield from () if section["events"] else self._entry("none")
        for event in section["events"]:
            details = {"Session": event["sessionId"] or "(none)", "Created": event["createdAt"]}
            yield from self._entry(f"{self.code(event['id'])} {self.plain(event['eventType'])}", details)

    def _work_items(self, section: Row) -> Iterator[str]:
        counts = {name: section[f"{name.lower()}Count"] for name in ("Open", "Blocked", "Closed")}
        in_one_line = ", ".join(f"{count} {name.lower()}" for name, count in counts.items())
        title = ["Recent work items:"] if section["items"] else []
        yield from self.pick([f"Work items: {in_one_line}"], [*self._facts(counts), "", *title])
        yield from () if section["items"] else self._entry("none")
        for item in section["items"]:
            yield from self._item(item)

    def _item(self, item: Row) -> list[str]:
        source, name = self.code(item["source"]), self.code(source_name(item))
        (origin,) = self.pick([f"{source}/{name}"], [f"{source} {name}"])
        return self._entry(f"{origin} {self.plain(item['status'])}: {self.plain(item['title'])}", item_details(item))

    def _epics(self, section: Row) -> Iterator[str]:
        total = section["totalCount"]
        yield from self.pick([f"GitHub epic coordination: {total} tracked"], [f"Tracked: {total}"])
        yield from self._facts({status.capitalize(): section[f"{status}Count"] for status in EPIC})
        if section.get("staleUntil"):
            yield from self._facts({"Stale": f"GitHub's rate limit lasts until {section['staleUntil']}"})
        for item in section["recent"]:
            yield from self._item(item)


class MarkdownReport(TextReport):
    indent, detail = "", "  - "

    def plain(self, value: object) -> str:
        return markdown_text(value)

    def code(self, value: object) -> str:
        text = one_line(value)
        fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
        return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"

    def pick(self, text: list[str], markdown: list[str]) -> list[str]:
        return markdown


def source_name(item: Row) -> str:
    return f"#{item['sourceId']}" if item["sourceId"] else str(item["id"])


def item_details(item: Row) -> dict[str, object]:
    link = {"URL": item["url"]} if item["url"] else {}
    return {"Owner": item["owner"] or "(unassigned)", "Updated": item["updatedAt"], **link}
