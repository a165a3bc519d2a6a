"""Which store a query command works on."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.output import note
from ecc_state.ecc_import import has_changed, import_if_changed
from ecc_state.errors import EccError
from ecc_state.home import ecc_home, looked_file
from ecc_state.sessions import has_workers
from ecc_state.store import FILE_NAME, Store

DbOption = Annotated[Path | None, typer.Option("--db", help="Another store, which may be one that ECC wrote.")]


def open_store(db: Path | None, *, write: bool = False, shows_workers: bool = False) -> Store:
    path = db and Path(os.path.expanduser(db)).absolute()
    if path and path.resolve() != (ecc_home() / FILE_NAME).resolve():
        return Store.open(path) if write else Store.open_to_read(path)
    return brought_up_to_date(Store.open(), shows_workers=shows_workers)


def may_be_behind(store: Store) -> bool:
    """Whether `brought_up_to_date` has anything to look at, which can be slow."""
    from ecc_state.workers import any_unfinished

    return any_unfinished(store) or looked_file().exists() or has_changed(store)


def brought_up_to_date(store: Store, *, shows_workers: bool) -> Store:
    try:
        import_if_changed(store)
    except EccError as error:
        # Our own store is sound, and ECC's may only be half-written just now.
        note(f"warning: ECC's data was not imported: {error.with_hint}")
    if shows_workers and has_workers(store):
        from ecc_orch.supervisor.client import freshen  # here, since `work-items` starts faster without it

        freshen(store)
    if shows_workers and looked_file().exists():
        from ecc_orch.conversations.catching_up import everywhere

        everywhere(store)
    return store
