"""`ecc session-inspect`."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.output import JsonFlag, as_json, note, write_report
from ecc_orch.inspection.adapters import Document, inspect_session, list_adapters
from ecc_state.errors import EccError, explain

_SKILL_TARGETS = ("skills:health", "skills:amendify", "skills:evaluate")


def command(
    target: Annotated[str | None, typer.Argument(metavar="TARGET", help="One of the targets above.")] = None,
    adapter: Annotated[str | None, typer.Option(help="Use this adapter, whatever the target looks like.")] = None,
    target_type: Annotated[str | None, typer.Option(help="Take the target as this type, such as codex.")] = None,
    write: Annotated[Path | None, typer.Option(help="Also save the JSON to this file.")] = None,
    listing: Annotated[bool, typer.Option("--list-adapters", help="Print the adapters and their types.")] = False,
    skill: Annotated[str | None, typer.Option(help="The skill that a skills: target is about.")] = None,
    observations: Annotated[Path | None, typer.Option(help="Read skill observations from this file.")] = None,
    amendment_id: Annotated[str | None, typer.Option(help="Evaluate only this amendment's runs.")] = None,
    json_wanted: JsonFlag = False,
) -> None:
    """Print a JSON snapshot of a session, or a report on skills.

    \b
    Targets:
      PLAN, SESSION                    the workers of a plan file or a named session
      claude:latest|ID|ALIAS           a Claude Code transcript, or one of ECC's notes
      codex:latest|ID                  a Codex conversation
      opencode:latest|ID               an OpenCode conversation
      FILE                             a *-session.tmp, rollout-*.jsonl or ses_*.json
      skills:health                    how often each skill fails, and why
      skills:amendify --skill ID       a section to add to its SKILL.md
      skills:evaluate --skill ID       its amended runs against the others

    \b
    Examples:
      ecc session-inspect claude:latest
      ecc session-inspect plan.json --write snapshot.json
      ecc session-inspect skills:amendify --skill api-design
    """
    if listing:
        document = list_adapters()
    elif target is None:
        raise EccError("name a target, such as claude:latest", "`ecc session-inspect --help` lists them")
    elif target in _SKILL_TARGETS:
        document = _skill_report(target, observations, skill or None, amendment_id or None)
    else:
        document = inspect_session(target, adapter, target_type)
        record_or_warn(document)
    text = as_json(document)
    if write:
        write_report(write, text + "\n")
    print(text)


def record_or_warn(snapshot: Document) -> None:
    from ecc_orch.inspection.recording import record

    try:
        record(snapshot)
    except OSError as error:
        note(f"warning: the snapshot was not recorded: {explain(error).message}")


def _skill_report(target: str, file: Path | None, skill: str | None, amendment_id: str | None) -> Document:
    from ecc_orch.inspection import skills
    from ecc_orch.inspection.observations import DEFAULT_FILE, observed_in_workers, read_observations

    recorded = [] if file else observed_in_workers()
    filed = read_observations(file or DEFAULT_FILE, lambda problem: note(f"warning: {problem}"))
    observations = chain(recorded, filed if not recorded or DEFAULT_FILE.exists() else [])
    if target == "skills:health":
        return skills.health(observations, skill)
    if skill is None:
        raise EccError(f"{target} needs --skill ID", "`ecc session-inspect skills:health` lists the skills")
    if target == "skills:amendify":
        return skills.propose_amendment(observations, skill)
    return skills.evaluate(observations, skill, amendment_id)
