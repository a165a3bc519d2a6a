"""Codex. Its hooks need the user's approval, so state comes from its title, its rollout and its notify command."""

import glob
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ecc_orch.agents import codex_screen, homes
from ecc_orch.agents.base import Agent, Invocation, Payload, Sight, Start, describe_call, not_allowed
from ecc_orch.agents.codex_launch import command_line
from ecc_orch.agents.codex_limits import is_limit, reset_time
from ecc_orch.rules.observation import AgentEvent, Outcome
from ecc_state.records import Worker
from ecc_state.text import shorten

if TYPE_CHECKING:
    from ecc_orch.agents.codex_transcript import Rollout

_ID_LENGTH = 36
_IN_SHELL = re.compile(r"\A\S+ -l?c (['\"]?)(.*)\1\Z", re.DOTALL)


class Codex(Agent):
    name = "codex"
    package = "@openai/codex"

    def invocation(self, start: Start) -> Invocation:
        return Invocation(command_line(start), start.resume)

    def interpret(self, hook: Payload, worker: Worker) -> AgentEvent:
        # Subagents and the hidden thread that names the conversation notify too.
        if hook.get("type") != "agent-turn-complete" or hook.get("thread-id") != worker.conversation_id:
            return AgentEvent()
        return _idle(hook.get("last-assistant-message"), _rollout(worker.transcript))

    def look(self, sight: Sight) -> AgentEvent | None:
        event = codex_screen.state(sight.title, sight.screen)
        transcript = _transcript_in_view(sight)
        rollout = _rollout(transcript)
        if rollout and rollout.is_subagent:  # the operator has switched to one, and a message would go there
            return event if event and event.activity == "waiting" else AgentEvent(activity="working")
        if event and event.activity == "idle":
            event = None if _is_starting(sight, transcript) else _at_prompt(rollout)
        if rollout and rollout.conversation_id:
            return replace(event or AgentEvent(), conversation_id=rollout.conversation_id, transcript=transcript)
        return event

    def narrate(self, lines: Iterator[Payload]) -> Iterator[str | AgentEvent | Outcome]:
        thread = transcript = None
        retrying, summary = False, ""
        denied: list[str] = []
        for line in lines:
            kind, item = line.get("type"), line.get("item") or {}
            thread = line.get("thread_id") or thread
            if thread and not transcript:  # the file appears a little after the thread
                transcript = self.find_transcript(thread, os.environ)
                yield AgentEvent(thread, str(transcript) if transcript else None)
            if kind == "turn.started" or (retrying and item):
                retrying = False
                yield AgentEvent(activity="working")
            if kind == "error":
                yield line["message"]
                if retrying := is_limit(line["message"]):
                    yield AgentEvent(activity="rate-limited", reason=shorten(line["message"], 300))
            elif kind == "item.started":
                yield _describe(item)
            elif kind == "item.completed" and item["type"] == "agent_message":
                yield (summary := item["text"])
            elif kind == "item.completed" and item["type"] == "error":
                yield item["message"]
            elif kind == "item.completed" and _was_denied(item):
                denied.append(_describe(item))
            elif kind == "turn.completed":
                yield Outcome(not denied, not_allowed(", ".join(denied[:3])) if denied else summary)
            elif kind == "turn.failed":
                error = line["error"]["message"]
                yield Outcome(False, error, is_limit(error), reset_time(error, time.time()))

    def find_transcript(self, conversation_id: str, env: Mapping[str, str]) -> Path | None:
        return _find(glob.escape(conversation_id), env)

    def digest(self, transcript: Path, conversation_id: str) -> "Rollout":
        return _read(transcript)


def _find(id_pattern: str, env: Mapping[str, str]) -> Path | None:
    return next(Path(homes.codex(env), "sessions").glob(f"*/*/*/rollout-*T??-??-??-{id_pattern}.jsonl"), None)


def _transcript_in_view(sight: Sight) -> str | None:
    known, beginning = sight.worker.transcript, codex_screen.thread_id_beginning(sight.title)
    if not beginning or (known and beginning in known):
        return known
    found = _find(beginning.ljust(_ID_LENGTH, "?"), sight.env)
    return str(found) if found else None


def _is_starting(sight: Sight, transcript: str | None) -> bool:
    """It shows an empty prompt until it has opened its conversation and taken the task."""
    if any("terminal_title" in argument for argument in sight.worker.spec.agent_args):
        return False  # the user's title may never name the conversation
    return not (codex_screen.thread_id_beginning(sight.title) and (transcript or sight.worker.transcript))


def _read(transcript: Path) -> "Rollout":
    from ecc_orch.agents import codex_transcript

    return codex_transcript.reader.read(transcript)


def _rollout(transcript: str | None) -> "Rollout | None":
    with suppress(OSError):
        return _read(Path(transcript)) if transcript else None
    return None


def _at_prompt(rollout: "Rollout | None") -> AgentEvent:
    if rollout and rollout.error and is_limit(rollout.error):
        resets_at = reset_time(rollout.error, rollout.ended_at or time.time())
        return AgentEvent(
            activity="rate-limited", reason=shorten(rollout.error, 300), gave_up=True, resets_at=resets_at
        )
    return _idle(rollout.error or rollout.last_message if rollout else None, rollout)


def _idle(said: str | None, rollout: "Rollout | None") -> AgentEvent:
    if rollout and rollout.busy_subagents:
        return AgentEvent(activity="idle")
    return AgentEvent(activity="idle", attention="idle", reason=shorten(said or "it ended its turn", 300))


def _describe(item: Payload) -> str:
    match item["type"]:
        case "command_execution":
            return describe_call("Shell", _IN_SHELL.sub(r"\2", item["command"]))
        case "file_change":
            return describe_call("Edit", ", ".join(change["path"] for change in item["changes"]))
    return describe_call(item.get("tool") or item["type"], item.get("query"))


def _was_denied(item: Payload) -> bool:
    """A refused command never ran, and so has no exit code. A patch that does not fit is not listed at all."""
    return (
        item["type"] in ("command_execution", "file_change")
        and item.get("status") in ("failed", "declined")
        and item.get("exit_code") is None
    )
