"""Reading a stored transcript, none of which is trusted, and putting the harmless version of it in place."""

import json
import mmap
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ecc_state.errors import EccError
from ecc_state.files import replacing

Record = dict[str, Any]

MAX_LINE_BYTES = 256 * 2**20
_GAP = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


def records(content: Path) -> Iterator[Record]:
    """What cannot be parsed is left out, because the agent's parser might make something of it."""
    with content.open("rb") as file:
        while line := file.readline(MAX_LINE_BYTES + 1):
            if len(line) > MAX_LINE_BYTES:
                raise EccError(f"a line of its transcript is over the limit of {MAX_LINE_BYTES // 2**20} MB")
            yield from _objects(line)


def _objects(text: bytes | msgspec.Raw) -> list[Record]:
    values = []
    try:
        values.append(msgspec.json.decode(text))
    except (msgspec.DecodeError, ValueError, RecursionError):
        # Agents also write several records on a line, and half a surrogate pair.
        rest, position = bytes(text).decode(errors="replace"), 0
        with suppress(ValueError, RecursionError):
            while (gap := _GAP.match(rest, position)) and gap.end() < len(rest):
                value, position = _DECODER.raw_decode(rest, gap.end())
                values.append(value)
    return [value for value in values if isinstance(value, dict)]


def document(content: Path) -> tuple[Record, Iterable[Record]] | None:
    """If it is one JSON object with `messages`: the rest of that object, and the messages one at a time."""
    if not content.stat().st_size:
        return None
    with content.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # closed along with the last message
    try:
        members = msgspec.json.decode(mapped, type=dict[str, msgspec.Raw])
        messages = msgspec.json.decode(members.pop("messages"), type=list[msgspec.Raw])
        rest = {key: msgspec.json.decode(value) for key, value in members.items()}
    except (KeyError, RecursionError):
        return None
    except (msgspec.DecodeError, ValueError) as error:
        return None if "trailing characters" in str(error) else _odd_document(content)
    return rest, (record for message in messages for record in _objects(message))


def _odd_document(content: Path) -> tuple[Record, list[Record]] | None:
    with suppress(ValueError, RecursionError):
        whole = json.loads(content.read_text("utf-8-sig", errors="replace"))
        if isinstance(whole, dict) and isinstance(whole.get("messages"), list):
            return whole, objects_in(whole.pop("messages"))
    return None


def object_in(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def only(record: Record, keys: Collection[str]) -> Record:
    return {key: value for key, value in record.items() if key in keys}


def without(record: Record, keys: Collection[str]) -> Record:
    return {key: value for key, value in record.items() if key not in keys}


def encode(record: Record) -> bytes:
    try:
        # Node takes these two for the end of a line.
        return msgspec.json.encode(record).replace(b"\xe2\x80\xa8", b"\\u2028").replace(b"\xe2\x80\xa9", b"\\u2029")
    except UnicodeEncodeError:
        return json.dumps(record, separators=(",", ":")).encode()


def not_its_transcript() -> EccError:
    return EccError("the stored transcript is not of that conversation", "resume from another checkpoint")


def make_private(folder: Path) -> None:
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(mode=0o700, exist_ok=True)


def install(path: Path, harmless: Iterable[Record], copies: Iterable[Path]) -> Path:
    """Write the records, and then remove the other copies. If `harmless` raises, no transcript is changed."""
    others = [copy for copy in copies if copy != path]
    make_private(path.parent)
    if path.exists() and path.name not in os.listdir(path.parent):
        raise EccError(f"{path} is another conversation, whose id differs only in case")
    with replacing(path, durable=True) as file:
        file.writelines(encode(record) + b"\n" for record in harmless)
    for copy in others:
        with suppress(FileNotFoundError):
            if not copy.samefile(path):  # one project's folder may be a link to another's
                copy.unlink()
    return path
