"""Put on PYTHONPATH, this moves the time of day by as many seconds as the link `~/clock-offset` names."""

import datetime
import os
import time
from typing import Self

_LINK = os.path.expanduser("~/clock-offset")
_real_time = time.time


def _shifted_time() -> float:
    return _real_time() + float(os.readlink(_LINK))


class _ShiftedDatetime(datetime.datetime):
    @classmethod
    def now(cls, tz: datetime.tzinfo | None = None) -> Self:
        return cls.fromtimestamp(_shifted_time(), tz)


time.time = _shifted_time
datetime.datetime = _ShiftedDatetime  # type: ignore[misc]
