"""On a host: the end of what a worker has printed, with its secrets masked."""

import os

from ecc_orch.hosts.shapes import Output
from ecc_orch.masking import Mask
from ecc_orch.output_log import LogReader, output_stamp, pane_text
from ecc_state.records import Worker

# In characters, of up to 12 bytes each as JSON. Temporal refuses a payload of 2 MB.
_LIVE, _AT_THE_END = 8_000, 100_000


class Relay:
    def __init__(self, worker: Worker) -> None:
        self._log, self._mask, self._id = LogReader(worker), Mask(worker), os.urandom(4).hex()
        self._tail, self._length, self._screen = "", 0, ""
        self._stamp: object = None

    def read(self, worker: Worker, *, final: bool = False) -> Output:
        if (stamp := output_stamp(worker)) != self._stamp or final:
            self._stamp, fresh = stamp, ""
            for piece in self._log.read(final=final):
                fresh += piece
                if len(fresh) > 4 * _AT_THE_END:
                    fresh = fresh[-2 * _AT_THE_END :]
            fresh = self._mask.text(fresh)
            self._tail, self._length = (self._tail + fresh)[-_AT_THE_END:], self._length + len(fresh)
            self._screen = self._mask.text(pane_text(worker)[-2 * _LIVE :])[-_LIVE:] or self._screen
        return Output(self._tail if final else self._tail[-_LIVE:], self._length, self._id, self._screen)
