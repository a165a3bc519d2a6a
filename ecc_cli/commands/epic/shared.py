"""The options and the output that the epic commands share."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ecc_cli.output import note, print_json, print_lines
from ecc_cli.stores import open_store
from ecc_orch.github import access
from ecc_state.errors import EccError
from ecc_state.store import Row

if TYPE_CHECKING:
    from ecc_orch.epics.desk import Desk
    from ecc_orch.epics.epic import Epic

Number = Annotated[str | None, typer.Argument(metavar="N", help="The issue's number or URL.")]
IssueOption = Annotated[str | None, typer.Option("--issue", hidden=True)]  # ECC's spelling
RepoOption = Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="By default, that of the remote origin.")]
ActorOption = Annotated[str | None, typer.Option(help="The name on record. By default, the token's user.")]
ConfigOption = Annotated[Path | None, typer.Option(help="In place of config/github-native-coordination.json.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Read GitHub and show the outcome, but change nothing.")]
LimitOption = Annotated[int | None, typer.Option(min=1, help="At most this many epics.")]


def number_from(given: str | None, repo: str | None) -> int:
    text = given or ""
    if link := re.fullmatch(r"(https?://\S+)/issues/([0-9]+)/?(?:[#?]\S*)?", text.strip()):
        there, here, text = access.repository(link[1]), access.repository(repo), link[2]
        if there.lower() != here.lower():
            raise EccError(f"that issue is in {there}, not in {here}", f"pass --repo {there}")
    if not (found := re.fullmatch(r"#?([1-9][0-9]{0,8})", text.strip())):
        raise EccError(f'"{text}" is not the number of an issue' if text else "the epic's number is missing")
    return int(found[1])


@contextmanager
def open_desk(
    repo: str | None, actor: str | None, config: Path | None, db: Path | None, *, dry_run: bool, waits: bool = True
) -> Iterator["Desk"]:
    from ecc_orch.epics.desk import Desk
    from ecc_orch.epics.policy import load_policy
    from ecc_orch.github.client import GitHub
    from ecc_orch.supervisor import client

    if actor is not None and not (actor.strip() and actor.isprintable() and len(actor) <= 100):
        raise EccError("--actor must be a name on one line, of at most 100 characters")
    policy = load_policy(config)
    github = GitHub(access.repository(repo), note if waits else None, read_only=dry_run)
    with github, open_store(None if dry_run and db and not db.exists() else db, write=not dry_run) as store:
        yield Desk(store, github, policy, actor, remembers=not dry_run)
    client.share_github_access(os.environ)


def describe(epic: "Epic", action: str) -> Row:
    from ecc_orch.epics.records import as_item
    from ecc_orch.views.epics import described

    return described(as_item(epic, {})) | {"action": action}


def report(desk: "Desk", epic: "Epic", action: str, as_json: bool, more: Row = {}, lines: Iterable[str] = ()) -> None:  # noqa: B006
    shown = describe(epic, action) | {"changed": desk.changed, "dryRun": desk.github.read_only} | more
    if as_json:
        print_json(shown)
        return
    facts = {key.capitalize(): shown[key] for key in ("status", "owner", "branch", "validation", "review")}
    print_lines(
        [
            f"Epic #{epic.number}: {epic.issue.title}",
            *(f"  {name}: {value or '-'}" for name, value in facts.items()),
            *(f"  {line}" for line in lines),
        ]
    )
    if desk.github.read_only or not desk.changed:
        note("That was a dry run; nothing was changed." if desk.github.read_only else "Nothing had to be changed.")
