"""What a tool is: its arguments as a Struct, whose docstring describes it and whose `run` answers it."""

import re
from threading import Event
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from ecc_state.store import Row


class Tool(Struct, kw_only=True):
    reads_only: ClassVar[bool] = False

    def run(self, abandoned: Event) -> Row:
        """In a thread of its own. `abandoned` is set once nobody waits for the answer."""
        raise NotImplementedError

    @classmethod
    def tool_name(cls) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def schema(cls) -> dict[str, Any]:
        own = msgspec.json.schema(cls)["$defs"][cls.__name__]
        return {key: own[key] for key in ("type", "properties", "required")}
