"""Gemini CLI. It takes hooks only from settings files, so its state comes from its title, chat file and screen."""

import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace

from ecc_orch.agents import homes
from ecc_orch.agents.base import Agent, Invocation, Payload, Sight, Start, describe_call, has_flag, not_allowed
from ecc_orch.agents.gemini_policy import policy_flags
from ecc_orch.rules.observation import AgentEvent, Outcome
from ecc_state.records import Worker
from ecc_state.text import shorten

if TYPE_CHECKING:
    from ecc_orch.agents.gemini_transcript import Chat

_MODES = {"edit": "auto_edit", "full": "yolo"}
_WITHHELD_TOOLS = ("write_file", "replace", "run_shell_command", "web_fetch", "activate_skill")
_LIMIT = re.compile(r"\b(429|5\d\d)\b|quota|overloaded|high demand|exhausted|currently unavailable", re.IGNORECASE)
_WAIT = re.compile(r"(?:retry in|retry after|reset after) (?:(\d{1,4})h)?(?:(\d{1,6})m(?!s))?(?:(\d{1,8}(?:\.\d+)?)s)?")

_PROMPT = re.compile(r"^─{20}|Type your message|\? for shortcuts|\(esc to cancel, ", re.MULTILINE)
_BOX_END = re.compile(r"^ *╰─+╯ *$", re.MULTILINE)
_BOX_START = re.compile(r"^ *╭─+╮ *$", re.MULTILINE)
_CHOICE = re.compile(r"^ *│ +● ", re.MULTILINE)
_ASKING = re.compile(r"^│ \? +(\S+) +(.*?)[ …│]*$", re.MULTILINE)
_LOADING = re.compile(r"^ *[⠁-⣿] (Initializing|Resuming session|Connecting to MCP)", re.MULTILINE)
_RETRYING = re.compile(r"(\(Attempt \d+/\d+\)|still on it\.) +\(esc to cancel, ")  # a hint may cover the start


class Gemini(Agent):
    name = "gemini"
    package = "@google/gemini-cli"
    resumes_with_prompt = False  # it would submit the prompt before it has loaded the history
    exit_outcomes: ClassVar[Mapping[int, Outcome]] = {
        55: Outcome(
            False,
            "Gemini CLI does not trust its worktree; run `gemini` there, "
            'choose "Trust folder" or "Trust parent folder", and then run `ecc restart`',
        ),
        199: Outcome(False, "Gemini CLI is restarting to apply a change of trust or settings", relaunch=True),
    }

    def invocation(self, start: Start) -> Invocation:
        spec = start.worker.spec
        arguments = spec.agent_args
        argv, conversation = ["gemini"], None
        if not has_flag(arguments, "--session-id", "--session-file", "--resume", "-r"):
            conversation = start.resume or str(uuid.uuid5(uuid.NAMESPACE_URL, start.folder.as_uri()))
            argv += ["--resume" if start.resume else "--session-id", conversation]
        mode = None if has_flag(arguments, "--approval-mode", "--yolo", "-y") else _MODES.get(spec.permissions)
        if mode:
            argv += ["--approval-mode", mode]
        if mode != "yolo":
            argv += policy_flags(start)
        if spec.model and not has_flag(arguments, "--model", "-m"):
            argv += ["--model", spec.model]
        if spec.mode == "headless" and not has_flag(arguments, "--output-format", "-o"):
            argv += ["--output-format", "stream-json"]
        if start.prompt:
            argv.append(("--prompt=" if spec.mode == "headless" else "--prompt-interactive=") + start.prompt)
        # Otherwise the agent is a child of the process that we watch, and goes on working when that is killed.
        env = {"GEMINI_CLI_NO_RELAUNCH": "true"}
        return Invocation([*argv, *arguments], conversation, env)

    def interpret(self, hook: Payload, worker: Worker) -> AgentEvent:
        """It is given no hook."""
        return AgentEvent()

    def look(self, sight: Sight) -> AgentEvent | None:
        path, chat = _chat(sight)
        state = _state(sight, chat)
        return replace(state, conversation_id=chat.conversation_id, transcript=str(path)) if state and path else state

    def narrate(self, lines: Iterator[Payload]) -> Iterator[str | AgentEvent | Outcome]:
        calls: dict[str, tuple[str, str]] = {}
        said, fault = "", None
        for line in lines:
            kind = line.get("type")
            if kind == "message":
                said += line["content"] if line["role"] == "assistant" else ""  # it arrives in pieces
                continue
            words, said = said, ""
            if words:
                yield words
            if kind == "init":
                yield AgentEvent(line["session_id"], activity="working")
            elif kind == "tool_use":
                calls[line["tool_id"]] = line["tool_name"], _call(line["tool_name"], line["parameters"])
                yield calls[line["tool_id"]][1]
            elif kind == "tool_result":
                tool, call = calls.pop(line["tool_id"], ("", "a tool"))
                if _is_refusal(tool, line.get("error") or {}):
                    fault = fault or not_allowed(call)
            elif kind == "error":
                yield line["message"]
                if line.get("severity") == "error" or "Loop detected" in line["message"]:
                    fault = fault or line["message"]
            elif kind == "result" and line.get("error"):
                yield from (line["error"]["message"], _failure(line["error"]["message"]))
            elif kind == "result":
                yield Outcome(line["status"] == "success" and not fault, fault or words or line["status"])

    def find_transcript(self, conversation_id: str, env: Mapping[str, str]) -> Path | None:
        from ecc_orch.agents import gemini_transcript

        path = gemini_transcript.find(Path(homes.gemini(env)), conversation_id)
        return path if path and gemini_transcript.read(path).first_prompt else None

    def digest(self, transcript: Path, conversation_id: str) -> "Chat":
        from ecc_orch.agents import gemini_transcript

        return gemini_transcript.read(transcript)


def _call(tool: str, given: Payload) -> str:
    return describe_call(tool, given.get("command") or given.get("file_path") or given.get("prompt"))


def _is_refusal(tool: str, error: Payload) -> bool:
    """A tool that is denied outright is not offered to the model at all."""
    if error.get("type") == "tool_not_registered":
        return tool in _WITHHELD_TOOLS
    return error.get("type") == "policy_violation" or "requires user confirmation" in error.get("message", "")


def _failure(message: str) -> Outcome:
    """It prints no status code, only the service's words and advice of its own."""
    if not (message.startswith("[API Error") and _LIMIT.search(message)):
        return Outcome(False, message)
    wait = _WAIT.search(message)
    delay = (
        sum(float(count or 0) * unit for count, unit in zip(wait.groups(), (3600, 60, 1), strict=True)) if wait else 0
    )
    return Outcome(False, message, limited=True, resets_at=time.time() + delay if delay else None)


def _chat(sight: Sight) -> tuple[Path | None, "Chat"]:
    from ecc_orch.agents import gemini_transcript

    worker = sight.worker
    path = Path(worker.transcript) if worker.transcript else None
    with suppress(OSError):
        if worker.conversation_id and not (path and path.stem.endswith(worker.conversation_id[:8])):
            path = gemini_transcript.find(Path(homes.gemini(sight.env)), worker.conversation_id)
        if path:
            path = gemini_transcript.after_clearing(path)
            return path, gemini_transcript.read(path)
    return None, gemini_transcript.Chat()


def _state(sight: Sight, chat: "Chat") -> AgentEvent | None:
    *boxes, below = _BOX_END.split(sight.screen)
    has_prompt = _PROMPT.search(below)  # a dialog takes the prompt's place
    box = _BOX_START.split(boxes[-1])[-1] if boxes and not has_prompt else ""
    busy = sight.title.startswith(("✦", "⏲")) or "(esc to cancel, " in below
    if sight.title.startswith("✋") or _CHOICE.search(box) or (box and not busy):
        return _dialog(box, chat)
    if _RETRYING.search(below):
        return AgentEvent(activity="rate-limited", reason="its model did not answer, and it is trying again")
    if busy:
        return AgentEvent(activity="working")
    if not has_prompt or _LOADING.search(below) or _is_about_to_begin(sight.worker, chat):
        return None
    if chat.failed and (failure := _failure(chat.last_words or "")).limited:
        return AgentEvent(activity="rate-limited", reason=failure.summary, gave_up=True)
    return AgentEvent(activity="idle", attention="idle", reason=chat.last_words or "it ended its turn")


def _is_about_to_begin(worker: Worker, chat: "Chat") -> bool:
    """It shows its prompt for a moment before it submits the task."""
    named_by_us = (worker.conversation_id or "")[14:15] == "5"  # a UUID's version; its own, after `/clear`, are 4
    return named_by_us and chat.prompted_at is None and chat.conversation_id in (None, worker.conversation_id)


def _dialog(box: str, chat: "Chat") -> AgentEvent:
    if "Do you trust the files in this folder?" in box and "Allow once" not in box:
        return AgentEvent(activity="waiting", attention="trust", reason="it asks whether to trust its worktree")
    pending = list(chat.pending.values())
    if asking := _ASKING.search(box):
        # Several calls can be pending, and the screen cuts a long command short.
        tool, subject = asking.groups()
        whole = (call.command for call in pending if call.command and call.command.startswith(subject))
        return AgentEvent(activity="waiting", attention="permission", reason=describe_call(tool, next(whole, subject)))
    if "Allow once" in box:
        reason = _call(pending[0].name, pending[0].input) if pending else None
        return AgentEvent(activity="waiting", attention="permission", reason=reason)
    questions = (asked for call in pending if call.name == "ask_user" for asked in call.input.get("questions", ()))
    shown = " ".join(_CHOICE.split(box)[0].replace("│", " ").split())
    reason = " ".join(asked.get("question", "") for asked in questions) or shown or "a command waits for input"
    return AgentEvent(activity="waiting", attention="question", reason=shorten(reason, 300))
