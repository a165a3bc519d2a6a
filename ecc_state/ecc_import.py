"""Taking in ECC's default store whenever it has changed. It is only ever read."""

from pathlib import Path

from ecc_state.errors import EccError, explain
from ecc_state.home import ecc_store_path
from ecc_state.sql import ecc_import as sql
from ecc_state.store import Store, require_known_ecc_version


def has_changed(store: Store) -> bool:
    source = ecc_store_path()
    return _stamp(source) not in (None, _last_imported(store, source)[0])


def import_if_changed(store: Store) -> None:
    """Rows that were written here are left alone. Raises EccError, with nothing imported, if ECC's file is unusable."""
    if not has_changed(store) or (stamp := _stamp(source := ecc_store_path())) is None:
        return
    digest = _digest(source)
    with store.explained(source):
        store.database.execute("ATTACH ? AS ecc", [f"{source.as_uri()}?mode=ro"])
        # ECC's own checks are not always on, so its rows may name sessions that do not exist.
        store.database.execute("PRAGMA foreign_keys = OFF")
        try:
            with store.transaction():
                # ECC rewrites its file even when it only reads, and hashing is much quicker than comparing rows.
                if _last_imported(store, source)[1] != digest:
                    _copy(store, source, stamp)
                store.execute(sql.NOTE, path=str(source), stamp=f"{stamp}/{digest}")
        finally:
            store.database.execute("PRAGMA foreign_keys = ON")
            store.database.execute("DETACH ecc")


def _stamp(path: Path) -> str | None:
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _digest(path: Path) -> str:
    import hashlib  # slow to load, and seldom needed

    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise explain(error) from error


def _last_imported(store: Store, source: Path) -> tuple[str, str]:
    """The file's stamp and digest at that time; empty if it never was."""
    last = store.row(sql.LAST, path=str(source))
    stamp, _, digest = (last["stamp"] if last else "").partition("/")
    return stamp, digest


def _copy(store: Store, source: Path, stamp: str) -> None:
    database = store.database
    present = [name for name in sql.COPY if database.execute(f"PRAGMA ecc.table_info({name})").fetchall()]
    if not present:
        raise EccError(f"cannot use the store {source}: it is empty", "restore it from a backup, or delete it")
    require_known_ecc_version(source, database.execute(sql.THEIR_VERSION).fetchone()[0])
    store.execute(sql.NOTE, path=str(source), stamp=None)  # tells the triggers that these changes are not ours
    for name in present:
        database.execute(sql.COPY[name])
    if _stamp(source) != stamp:  # ECC rewrites the file in place, without a lock
        raise EccError(f"cannot use the store {source}: ECC is writing it", "the next command tries again")
