"""What a conversation's text passes through before it is stored."""

from ecc_orch.masking import Mask
from ecc_orch.redaction import redact_all, redact_records
from ecc_state.records import Worker


class Redactor:
    """A worker's own variables go first, since no rule could know them."""

    def __init__(self, worker: Worker | None) -> None:
        self._mask = worker and Mask(worker)

    def texts(self, texts: list[str]) -> list[str]:
        return redact_all(list(map(self._mask.variables, texts)) if self._mask else texts)

    def records(self, records: list[bytes]) -> list[bytes]:
        return redact_records(list(map(self._mask.record, records)) if self._mask else records)
