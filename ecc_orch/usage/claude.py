"""Usage in Claude Code's transcripts."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from ecc_orch.transcripts.digest import parse_input
from ecc_orch.transcripts.reader import StateReader
from ecc_orch.usage.ledger import UNKNOWN_MODEL, Ledger, Request, seconds, text_of

_OPENING_TYPES = ("user", "assistant", "summary", "file-history-snapshot")


class _CacheWrites(Struct, gc=False):
    ephemeral_5m_input_tokens: int | None = None
    ephemeral_1h_input_tokens: int | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _CacheWrites | None = None


class _Block(Struct, gc=False):
    type: str | None = None
    id: str | None = None
    name: str | None = None
    text: str | None = None
    input: Raw = Raw(b"{}")
    tool_use_id: str | None = None
    content: Raw = Raw(b'""')
    is_error: bool | None = None


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    usage: _Usage | None = None
    content: list[_Block | str] | str | None = None


class _Record(Struct, gc=False):
    type: str | None = None
    uuid: str | None = None
    sessionId: str | None = None
    timestamp: str | None = None
    isMeta: Any = None
    message: _Message | str | None = None


def ledgers(transcript: Path, conversation_id: str) -> list[Ledger]:
    found = [_reader.read(transcript).checked(transcript)]
    for path in sorted((transcript.with_suffix("") / "subagents").rglob("agent-*.jsonl")):
        with suppress(FileNotFoundError):
            found.append(_reader.read(path).checked(path))
    return found


def _fold(ledger: Ledger, records: list[_Record]) -> None:
    for record in records:
        if record.sessionId or record.type in _OPENING_TYPES:
            ledger.recognised = True
        if type(record.message) is not _Message:
            continue
        if record.type == "assistant":
            _reply(ledger, record, record.message)
        elif record.type == "user" and not record.isMeta:
            _user_turn(ledger, record, record.message)


def _reply(ledger: Ledger, record: _Record, message: _Message) -> None:
    at = seconds(record.timestamp)
    if message.usage and message.usage.output_tokens is not None:
        request = _request(message.model or UNKNOWN_MODEL, at, message.usage)
        ledger.add(message.id or record.uuid or repr(request), request)
    elif message.model != "<synthetic>":
        ledger.uncounted_reply = True
    for block in _blocks(message):
        if block.name == "Skill" and isinstance(given := parse_input(bytes(block.input)), dict):
            ledger.start_skill(f"claude:{block.id}", given.get("skill") or given.get("command"), given.get("args"), at)


def _request(model: str, at: float | None, usage: _Usage) -> Request:
    writes = usage.cache_creation or _CacheWrites()
    hour = writes.ephemeral_1h_input_tokens or 0
    short = max((usage.cache_creation_input_tokens or 0) - hour, writes.ephemeral_5m_input_tokens or 0)
    read = usage.cache_read_input_tokens or 0
    return Request(model, at, usage.input_tokens or 0, usage.output_tokens or 0, read, short, hour)


def _user_turn(ledger: Ledger, record: _Record, message: _Message) -> None:
    if isinstance(message.content, str):
        ledger.prompt = text_of(message.content)
    for block in _blocks(message):
        if block.text:
            ledger.prompt = text_of(block.text)
        elif (key := f"claude:{block.tool_use_id}") in ledger.skills:
            error = text_of(parse_input(bytes(block.content))) if block.is_error else None
            ledger.finish_skill(key, error, seconds(record.timestamp))


def _blocks(message: _Message) -> list[_Block]:
    return [block for block in message.content if type(block) is _Block] if type(message.content) is list else []


_reader = StateReader("claude-usage-1", _Record, _fold, Ledger)
