"""On a host: what it must remember of each consignment if its process is ended."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ecc_orch.hosts.shapes import Consignment, News
from ecc_orch.hosts.unloading import local_uid
from ecc_orch.worker_files import read_record
from ecc_state import workers
from ecc_state.home import private_dir
from ecc_state.store import Store


class Docket(Struct):
    consignment: Consignment
    messages: list[str] = []  # ids of those that were taken in
    result: News | None = None


def docket_file(consignment: Consignment) -> Path:
    return private_dir("host", "consignments") / f"{consignment.key}.json"


def docket_for(consignment: Consignment) -> Docket:
    return read_record(docket_file(consignment), Docket) or Docket(consignment)


def dockets_begun(store: Store) -> Iterator[Docket]:
    """The others are dropped: if they are still wanted, Temporal offers them again."""
    for file in sorted(private_dir("host", "consignments").glob("*.json")):
        docket = read_record(file, Docket)
        if docket and (docket.result or workers.find(store, local_uid(docket.consignment))):
            yield docket
        else:
            file.unlink()
