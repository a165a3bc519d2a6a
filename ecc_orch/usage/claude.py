"""Usage in Claude Code's transcripts."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field

from ecc_orch.transcripts.digest import parse_input
from ecc_orch.usage.ledger import (
    UNKNOWN_MODEL,
    Ledger,
    LedgerReader,
    each_request_once,
    text_of,
    without_history,
)
from ecc_orch.usage.lookalikes import older_lookalikes
from ecc_orch.usage.request import Request
from ecc_state.clock import recorded_time

_OPENING_TYPES = ("user", "assistant", "summary", "file-history-snapshot")
_NOT_PROMPTS = ("<local-command-", "<bash-std", "<task-notification", "<system-reminder", "[Request interrupted")


class _Transcript(Ledger):
    sessions: dict[str, None] = field(default_factory=dict)  # those that its lines say they came from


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
    requestSessionId: str | None = None  # on a reply that a fork copied: the session that paid for it
    timestamp: str | None = None
    isMeta: Any = None
    isSidechain: Any = None
    isCompactSummary: Any = None
    message: _Message | str | None = None


def ledgers(transcript: Path, conversation_id: str) -> list[Ledger]:
    main = _reader.read(transcript).checked(transcript)
    subagents = [ledger.checked(path) for path, ledger in _subagents(transcript).items()]
    history: list[Ledger] = []
    for path, elder in _elders(transcript, main).items():
        history += [elder, *(_subagents(path).values() if subagents else ())]
    return without_history(each_request_once([main, *subagents]), history)


def _subagents(transcript: Path) -> dict[Path, _Transcript]:
    found = {}
    for path in sorted((transcript.with_suffix("") / "subagents").rglob("agent-*.jsonl")):
        with suppress(FileNotFoundError):
            found[path] = _reader.read(path)
    return found


def _elders(transcript: Path, main: _Transcript) -> dict[Path, _Transcript]:
    """The transcripts that this one copied from. Of any two, at most one takes the other for its elder."""
    named = _origins(transcript, main)
    found = {}
    for path in named or older_lookalikes(transcript):
        with suppress(OSError, ValueError):
            if path.is_file():
                elder = _reader.read(path)
                theirs = _origins(path, elder)
                if (transcript not in theirs or path < transcript) if named else not theirs:
                    found[path] = elder
    return found


def _origins(transcript: Path, ledger: _Transcript) -> list[Path]:
    return [transcript.with_name(f"{Path(name).name}.jsonl") for name in ledger.sessions if name != transcript.stem]


def _fold(ledger: _Transcript, records: list[_Record]) -> None:
    for record in records:
        if record.sessionId or record.type in _OPENING_TYPES:
            ledger.recognised = True
        if type(record.message) is not _Message:
            continue
        if record.type == "assistant":
            if session := record.requestSessionId or record.sessionId:
                ledger.sessions[session] = None
            _reply(ledger, record, record.message)
        elif record.type == "user" and not record.isMeta:
            _user_turn(ledger, record, record.message)


def _reply(ledger: Ledger, record: _Record, message: _Message) -> None:
    at = recorded_time(record.timestamp)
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
    said = message.content if isinstance(message.content, str) else None
    answers_a_tool = False
    for block in _blocks(message):
        answers_a_tool |= block.tool_use_id is not None
        if block.text:
            said = block.text
        elif (key := f"claude:{block.tool_use_id}") in ledger.skills:
            error = text_of(parse_input(bytes(block.content))) if block.is_error else None
            ledger.finish_skill(key, error, recorded_time(record.timestamp))
    if said is not None:
        ledger.prompt = text_of(said)
        injected = record.isSidechain or record.isCompactSummary or ledger.prompt.startswith(_NOT_PROMPTS)
        if not (injected or answers_a_tool):
            ledger.add_turn(record.uuid or record.timestamp, recorded_time(record.timestamp))


def _blocks(message: _Message) -> list[_Block]:
    return [block for block in message.content if type(block) is _Block] if type(message.content) is list else []


_reader = LedgerReader("claude-usage-3", _Record, _fold, _Transcript)
