"""What `ecc install` wrote, kept beside the rows that were imported from ECC."""

import json
from pathlib import Path

from ecc_state import __version__
from ecc_state.clock import now_iso
from ecc_state.sql import installs as sql
from ecc_state.store import Row, Store

MODULE = "orchestration"
# ECC's own ids, such as `claude-home`, never start like this, so neither tool's row replaces the other's.
ID_PREFIX = "ecc:"

Digests = dict[Path, str]


def digests_in(operations: list[Row]) -> Digests:
    return {Path(operation["destinationPath"]): operation["sha256"] for operation in operations}


def by_root(store: Store, target: str) -> dict[Path, Digests]:
    rows = store.rows(sql.OF_TARGET, target_id=ID_PREFIX + target)
    return {Path(row["target_root"]): digests_in(json.loads(row["operations"])) for row in rows}


def save(store: Store, target: str, root: Path, profile: str | None, digests: Digests) -> None:
    operations = [{"destinationPath": str(path), "sha256": digest} for path, digest in digests.items()]
    store.execute(
        sql.SAVE,
        target_id=ID_PREFIX + target,
        target_root=str(root),
        profile=profile,
        modules=json.dumps([MODULE]),
        operations=json.dumps(operations),
        installed_at=now_iso(),
        source_version=__version__,
    )


def forget(store: Store, target: str, root: Path) -> None:
    store.execute(sql.FORGET, target_id=ID_PREFIX + target, target_root=str(root))
