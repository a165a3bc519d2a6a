"""`ecc consult`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from ecc_cli.commands.install import TargetOption
from ecc_cli.output import JsonFlag, print_json, print_lines
from ecc_orch.consult.advice import MAX_MATCHES, consult
from ecc_orch.install.targets import target_named
from ecc_state.store import Row
from ecc_state.text import shorten


def command(
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="What you want to do.")],
    target: TargetOption = "claude",
    limit: Annotated[int, typer.Option(min=1, help=f"How many matches to list; at most {MAX_MATCHES}.")] = 5,
    as_json: JsonFlag = False,
) -> None:
    """Rank ecc's pipelines and your agent's skills, commands and agents for a task, offline.

    \b
    Examples:
      ecc consult "add OAuth2 login" --target claude
      ecc consult fix the flaky checkout test --json
    """
    advice = consult(" ".join(words).strip(), target_named(target), limit)
    if as_json:
        print_json(advice)
    else:
        print_lines(_lines(advice))


def _lines(advice: Row) -> Iterator[str]:
    yield from (
        f"ECC consult ({advice['generatedAt']})",
        f"Query: {advice['query']}",
        f"Target: {advice['target']}",
        "",
    )
    yield "Recommended components:" if advice["matches"] else "Nothing matches those words."
    for position, match in enumerate(advice["matches"], 1):
        yield f"{position}. {match['componentId']} [{match['family']}]"
        yield f"   {shorten(match['description'], 200)}"
        yield f"   Run: {match['nextCommand']}"
        yield f"   Why: {'; '.join(match['reasons'])}"
    yield from ("", "Next steps:", *(f"- {step}" for step in advice["nextSteps"]))
