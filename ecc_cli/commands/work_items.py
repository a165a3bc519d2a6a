"""`ecc work-items`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ecc_cli.item_fields import checked_json, refuse_blanks
from ecc_cli.output import JsonFlag, note, print_json, print_lines
from ecc_cli.status_report import item_details, source_name
from ecc_cli.stores import DbOption, open_store
from ecc_orch import claiming
from ecc_state import work_items
from ecc_state.errors import EccError
from ecc_state.store import Row

command = typer.Typer(
    help="""Track issues, pull requests, handoffs and other work. Alone, it lists them.

    \b
    Examples:
      ecc work-items upsert linear-20 --source linear --source-id ECC-20 --title "Review the contract"
      ecc work-items claim linear-20 --owner api-worker --as agent
      ecc work-items close linear-20 --status wont-fix
    """
)

ItemId = Annotated[str | None, typer.Argument(metavar="[ID]", help="The item's id.")]
IdOption = Annotated[str | None, typer.Option("--id", help="The id, as an option.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9, help="How many of the newest to list.")]


@command.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, db: DbOption = None, limit: Limit = 20, as_json: JsonFlag = False) -> None:
    if context.invoked_subcommand is None:
        list_items(db, limit, as_json)
    else:  # they came before the subcommand, and are meant for it
        context.default_map = {context.invoked_subcommand: {"db": db, "limit": limit, "as_json": as_json}}


@command.command("list")
def list_items(db: DbOption = None, limit: Limit = 20, as_json: JsonFlag = False) -> None:
    """List the most recently changed items."""
    with open_store(db) as store:
        listing = work_items.listing(store, limit)
    if as_json:
        print_json(listing)
        return
    lines = [f"Work items: {len(listing['items'])} shown / {listing['totalCount']} total"]
    for item in listing["items"]:
        details = {"ID": item["id"]} | item_details(item)
        lines += [f"  - {_headline(item)}", *(f"    {name}: {value}" for name, value in details.items())]
    print_lines(lines if listing["items"] else [*lines, "  - none"])


@command.command()
def show(item_id: ItemId = None, id_option: IdOption = None, db: DbOption = None, as_json: JsonFlag = False) -> None:
    """Show one item."""
    chosen = _required(id_option or item_id)
    with open_store(db) as store:
        _print_item(work_items.get(store, chosen), as_json)


def _change(
    context: typer.Context,
    item_id: ItemId = None,
    id_option: IdOption = None,
    title: Annotated[str | None, typer.Option(help="Needed for a new item.")] = None,
    source: Annotated[str | None, typer.Option(help="linear, github, handoff, manual (the default), ...")] = None,
    source_id: Annotated[str | None, typer.Option(help="Its id in that source.")] = None,
    status: Annotated[str | None, typer.Option(help="open, in-progress, blocked, done, or any other word.")] = None,
    priority: Annotated[str | None, typer.Option(help="critical, high, normal, low, or any other word.")] = None,
    url: Annotated[str | None, typer.Option(help="A link to its source.")] = None,
    owner: Annotated[str | None, typer.Option(help="Who holds it. An empty name gives it up.")] = None,
    repo_root: Annotated[str | None, typer.Option("--repo-root", "--repo", help="By default this folder.")] = None,
    session_id: Annotated[str | None, typer.Option("--session-id", "--session", help="A session to link.")] = None,
    metadata_json: Annotated[str | None, typer.Option(help="Any JSON; it replaces what was there.")] = None,
    db: DbOption = None,
    as_json: JsonFlag = False,
) -> None:
    required = {"title": title, "source": source, "status": status, "repo_root": repo_root, "session_id": session_id}
    optional = {"source_id": source_id, "priority": priority, "url": url, "owner": owner}
    refuse_blanks(required | {"id": id_option or item_id})
    fields = {name: value or None for name, value in (required | optional).items() if value is not None}
    if metadata_json is not None:
        fields["metadata"] = checked_json(metadata_json)
    closing = _required(id_option or item_id) if context.info_name == "close" else None
    with open_store(_existing(db) if closing else db, write=True) as store:
        item = (
            work_items.close(store, closing, fields)
            if closing
            else work_items.upsert(store, id_option or item_id, fields)
        )
    _print_item(item, as_json)


command.command("upsert", help="Create an item, or change the given fields of one. A missing id is generated.")(_change)
command.command("close", help="Close an item, by default as done. It counts as closed whatever --status says.")(_change)


@command.command()
def claim(
    owner: Annotated[str, typer.Option(help="Who takes it.")],
    item_id: ItemId = None,
    id_option: IdOption = None,
    kind: Annotated[Literal["agent", "human"] | None, typer.Option("--as", case_sensitive=False)] = None,
    status: Annotated[str, typer.Option(help="The status that it gets.")] = work_items.CLAIMED,
    db: DbOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Take an item that nobody else holds. With no id, take the open one of highest priority."""
    refuse_blanks({"owner": owner, "status": status, "id": id_option or item_id})
    with open_store(_existing(db), write=True) as store:
        item = claiming.claim_here(store, id_option or item_id, owner, kind, status)
    if as_json:
        print_json(
            {"claimed": True, "item": item} if item else {"claimed": False, "reason": "no-unassigned-open-items"}
        )
    elif item:
        _print_item(item, as_json=False)
    else:
        print("No open item is without an owner.")


@command.command("sync-github")
def sync_github(
    repo: Annotated[str | None, typer.Option("--repo", "--github-repo", help="OWNER/NAME; by default origin.")] = None,
    most: Annotated[int | None, typer.Option("--limit", min=1, help="Only the newest so many of each kind.")] = None,
    db: DbOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Bring in a repository's open issues and pull requests, and close those that GitHub says are closed.

    It only reads GitHub. Claims that were made here stay.
    """
    from ecc_orch.github.access import repository
    from ecc_orch.github.client import GitHub
    from ecc_orch.github.items import sync_items

    with GitHub(repository(repo), note, read_only=True) as github, open_store(db, write=True) as store:
        synced = sync_items(store, github, most)
    for item_id in synced["notFound"]:
        note(f"warning: {item_id} is no longer on GitHub, and stays open; `ecc work-items close` closes it")
    if as_json:
        print_json(synced)
        return
    changed = set(synced["changed"])
    items = [*(item for item in synced["items"] if item["id"] in changed), *synced["closedItems"]]
    counts = {"Open PRs": "prCount", "Open issues": "issueCount", "Closed stale items": "closedCount"}
    lines = [f"GitHub sync: {synced['repo']}", *(f"  {name}: {synced[key]}" for name, key in counts.items())]
    listed = [f"  - {item['id']} {item['status']}: {item['title']}" for item in items]
    print_lines(lines + (listed or ["  Work items changed: none"]))


def _required(item_id: str | None) -> str:
    if not item_id:
        raise EccError("the work item's id is missing", "`ecc work-items list` shows them")
    return item_id


def _existing(db: Path | None) -> Path | None:
    """Only `upsert` may start a new store; anywhere else that would be a mistyped path."""
    if db:
        with open_store(db):
            pass
    return db


def _headline(item: Row) -> str:
    return f"{item['source']}/{source_name(item)} {item['status']}: {item['title']}"


def _print_item(item: Row, as_json: bool) -> None:
    if as_json:
        print_json(item)
        return
    owner, *later = (f"{name}: {value}" for name, value in item_details(item).items())
    place = [f"Repo: {item['repoRoot'] or '(none)'}", f"Session: {item['sessionId'] or '(none)'}"]
    print_lines(
        [_headline(item), f"ID: {item['id']}", f"Priority: {item['priority'] or '(none)'}", owner, *place, *later]
    )
