"""Which store a query command works on."""

from pathlib import Path
from typing import Annotated

import typer

from ecc_cli.output import note
from ecc_state.ecc_import import import_if_changed
from ecc_state.errors import EccError
from ecc_state.home import ecc_home, looked_file
from ecc_state.sessions import has_workers
from ecc_state.store import FILE_NAME, Store

DbOption = Annotated[Path | None, typer.Option("--db", help="Another store, which may be one that ECC wrote.")]


def open_store(db: Path | None, *, write: bool = False, shows_workers: bool = False) -> Store:
    path = db and db.expanduser().absolute()
    if path and path.resolve() != (ecc_home() / FILE_NAME).resolve():
        return Store.open(path) if write else Store.open_to_read(path)
    return brought_up_to_date(Store.open(), shows_workers=shows_workers)


def brought_up_to_date(store: Store, *, shows_workers: bool) -> Store:
    try:
        import_if_changed(store)
    except EccError as error:
        # Our own store is sound, and ECC's may only be half-written just now.
        note(f"warning: ECC's data was not imported: {error.message}" + (f"; {error.hint}" if error.hint else ""))
    if shows_workers and has_workers(store):
        _bring_workers_up_to_date(store)
    if shows_workers and looked_file().exists():
        from ecc_orch.conversations.catching_up import everywhere

        everywhere(store)
    return store


def _bring_workers_up_to_date(store: Store) -> None:
    # Imported here, since `work-items` starts faster without them.
    from ecc_state.workers import any_unfinished

    if any_unfinished(store):
        from ecc_orch.supervisor.client import sync

        sync()
