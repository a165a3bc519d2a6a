"""The answer of `ecc consult`, in the shape that ECC's has."""

import shlex
from collections.abc import Iterator

from ecc_orch.consult.components import find_components
from ecc_orch.consult.ranking import score, terms
from ecc_orch.install.selection import PROFILES
from ecc_orch.install.slash_commands import SLASH_COMMANDS, SlashCommand
from ecc_orch.install.targets import TARGETS, Target
from ecc_state.clock import now_iso
from ecc_state.errors import EccError
from ecc_state.installs import MODULE
from ecc_state.store import Row

MAX_MATCHES = 20
MAX_QUERY_LENGTH = 10_000


def consult(query: str, target: Target, limit: int) -> Row:
    if len(query) > MAX_QUERY_LENGTH:
        raise EccError(f"the query is over the limit of {MAX_QUERY_LENGTH} characters", "a sentence is enough")
    if not terms(query):
        raise EccError("the query has no word to search for", 'describe the task, as in: ecc consult "add a login"')
    # The sort is stable, so a pipeline wins a tie.
    ranked = sorted([*_pipelines(query, target), *_components(query, target)], key=lambda match: -match["score"])
    matches = [match for match in ranked if match["score"]][: min(limit, MAX_MATCHES)]
    ours = next((match for match in matches if match["moduleIds"]), None)
    steps = [f"Run: {matches[0]['nextCommand']}" if matches else f"For a new feature, run: {ranked[0]['nextCommand']}"]
    if ours:
        name = target.invocation(ours["componentId"].partition(":")[2])
        steps.append(f"To have {name} inside {target.agent}: {ours['installCommand']}")
    return {
        "schemaVersion": "ecc.consult.v1",
        "query": query,
        "target": target.name,
        "generatedAt": now_iso(),
        "matches": matches,
        "profiles": [_profile(ours, target)] if ours else [],
        "nextSteps": steps,
    }


def _pipelines(query: str, target: Target) -> Iterator[Row]:
    install, words = f"ecc install --modules {MODULE} --target {target.name}", terms(query)
    for command in SLASH_COMMANDS:
        points, reasons = score(words, command.name, command.description, command.cues)
        yield {
            "componentId": f"pipeline:{command.name}",
            "family": "pipeline",
            "description": command.description,
            "moduleIds": [MODULE],
            "targets": list(TARGETS),
            "score": points,
            "reasons": reasons,
            "installCommand": install,
            "planCommand": f"{install} --dry-run",
            "nextCommand": _command_line(command, target.agent, query),
            "path": None,
        }


def _command_line(command: SlashCommand, agent: str, query: str) -> str:
    words = ("-- " if query.startswith("-") else "") + shlex.quote(query)
    # A query names neither a plan file, nor a branch, nor services.
    argument = {"multi-execute": "PLAN", "orch-review": "", "pm2": ""}.get(
        command.name, "ISSUE" if command.argument == "ISSUE" else words
    )
    return f"{command.call(agent)} {argument}".rstrip()


def _components(query: str, target: Target) -> Iterator[Row]:
    words, pipelines = terms(query), {command.name for command in SLASH_COMMANDS}
    for found in find_components(target):
        name = found.name.rpartition(":")[2]
        if name in pipelines:
            continue
        points, reasons = score(words, name, found.description)
        yield {
            "componentId": f"{found.family}:{found.name}",
            "family": found.family,
            "description": found.description,
            "moduleIds": [],
            "targets": [target.name],
            "score": points,
            "reasons": reasons,
            "installCommand": None,
            "planCommand": None,
            "nextCommand": found.command_line(target.agent, query),
            "path": str(found.path),
        }


def _profile(best_pipeline: Row, target: Target) -> Row:
    return {
        "id": PROFILES[0],
        "description": "The slash commands that call ecc's pipelines",
        "moduleCount": len(best_pipeline["moduleIds"]),
        "score": best_pipeline["score"],
        "reasons": [f"it holds {best_pipeline['componentId']}"],
        "installCommand": f"ecc install --profile {PROFILES[0]} --target {target.name}",
    }
