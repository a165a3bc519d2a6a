"""What a conversation's text passes through before it is stored."""

import os

from ecc_orch.masking import Mask
from ecc_orch.redaction import redact_all, redact_records
from ecc_state.errors import EccError
from ecc_state.records import Worker


class Redactor:
    """It also knows a worker's own variables, which no rule could."""

    def __init__(self, worker: Worker | None) -> None:
        mask = Mask(worker) if worker else None
        forgotten = mask.forgotten if mask else []
        self._values = [*(mask.values if mask else ()), *(os.environ[name] for name in forgotten if name in os.environ)]
        self._unknown = [name for name in forgotten if name not in os.environ]

    def prompts(self, texts: list[str]) -> list[str]:
        return redact_all(texts, self._values)

    def records(self, records: list[bytes]) -> list[bytes]:
        if records and self._unknown:
            raise EccError(
                f"cannot redact its worker's variables: teardown deleted the values of {', '.join(self._unknown)}",
                "export them in this shell, then try again",
            )
        return redact_records(records, self._values)
