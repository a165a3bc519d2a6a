"""Usage in Gemini CLI's chats. A rewind takes messages back, but not what they cost."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field

from ecc_orch.transcripts.digest import parse_input
from ecc_orch.usage.ledger import UNKNOWN_MODEL, Ledger, LedgerReader, each_request_once, text_of
from ecc_orch.usage.request import Request
from ecc_state.clock import recorded_time


class _Chat(Ledger):
    conversation_id: str = ""


class _Tokens(Struct, gc=False):
    input: int | None = None  # includes the cached
    output: int = 0
    cached: int = 0
    thoughts: int = 0
    tool: int = 0


class _Call(Struct, gc=False):
    id: str | None = None
    name: str | None = None
    args: Raw = Raw(b"{}")
    status: str | None = None
    timestamp: str | None = None
    resultDisplay: Raw = Raw(b'""')


class _Record(Struct, gc=False):
    """A message, the header, or a change to the header."""

    sessionId: str | None = None
    id: str | None = None
    type: str | None = None
    timestamp: str | None = None
    content: Any = None
    model: str | None = None
    tokens: _Tokens | None = None
    toolCalls: list[_Call] | None = None
    messages: "list[_Record] | None" = None
    change: "_Record | None" = field(default=None, name="$set")


def ledgers(transcript: Path, conversation_id: str) -> list[Ledger]:
    chats = {transcript: _reader.read(transcript).checked(transcript)}
    parents = [chats[transcript].conversation_id or conversation_id]
    for parent in parents:
        for path in sorted((transcript.parent / Path(parent).name).glob("*.jsonl")) if Path(parent).stem else ():
            if path not in chats:
                with suppress(FileNotFoundError):
                    chats[path] = _reader.read(path).checked(path)
                    parents.append(path.stem)
    return each_request_once(list(chats.values()))


def _fold(chat: _Chat, records: list[_Record]) -> None:
    for record in records:
        if record.sessionId and not record.type:
            chat.recognised, chat.conversation_id = True, record.sessionId
        if messages := (record.change or record).messages:
            _fold(chat, messages)
        if record.type == "user" and (said := text_of(record.content)):
            chat.prompt = said
            if not said.startswith("<session_context>"):
                chat.add_turn(record.id, recorded_time(record.timestamp))
        elif record.type == "gemini":
            _reply(chat, record)


def _reply(chat: _Chat, record: _Record) -> None:
    at = recorded_time(record.timestamp)
    if (tokens := record.tokens) and tokens.input is not None:
        fresh = max(0, tokens.input - tokens.cached) + tokens.tool
        request = Request(record.model or UNKNOWN_MODEL, at, fresh, tokens.output + tokens.thoughts, tokens.cached)
        chat.add(record.id or repr(request), request)
    elif tokens:
        chat.uncounted_reply = True
    for call in record.toolCalls or ():
        if call.name == "activate_skill" and isinstance(given := parse_input(bytes(call.args)), dict):
            key = f"gemini:{record.id}:{call.id}"
            chat.start_skill(key, given.get("name"), None, at)
            if call.status == "success":
                chat.finish_skill(key, None, recorded_time(call.timestamp))
            elif call.status in ("error", "cancelled"):
                error = text_of(parse_input(bytes(call.resultDisplay))) or call.status
                chat.finish_skill(key, error, recorded_time(call.timestamp))


_reader = LedgerReader("gemini-usage-3", _Record, _fold, _Chat)
