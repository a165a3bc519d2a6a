"""Claude Code."""

import glob
import json
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from ecc_orch.agents import homes
from ecc_orch.agents.base import (
    Agent,
    Invocation,
    Payload,
    Sight,
    Start,
    describe_call,
    has_flag,
    is_limit,
    not_allowed,
)
from ecc_orch.agents.dialogs import find_dialog, has_dialog_footer, last_lines
from ecc_orch.documents import read_document
from ecc_orch.rules.observation import AgentEvent, Outcome
from ecc_orch.worker_files import AttemptFiles
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.records import Attention, Worker
from ecc_state.text import shorten

if TYPE_CHECKING:
    from ecc_orch.transcripts.digest import Digest

_HOOKS = (
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "StopFailure",
)
_MODES = {"edit": "acceptEdits", "full": "bypassPermissions"}
# Claude allows these by itself, and unlike a rule of ours it refuses `--output`, with which they could write anywhere.
_READING = ("git diff", "git log", "git show")
_RETRYING = re.compile(r"^\W+(.*?) · retrying in \d", re.MULTILINE | re.IGNORECASE)
_RESETS = re.compile(r"resets (at )?(?P<hour>\d\d?)(:(?P<minute>\d\d))? ?(?P<half>am|pm)( \((?P<zone>[\w/+-]+)\))?")


class Claude(Agent):
    name = "claude"
    package = "@anthropic-ai/claude-code"

    def invocation(self, start: Start) -> Invocation:
        spec = start.worker.spec
        theirs, arguments = _take_settings(spec.agent_args, start.worker.path)
        settings = start.folder / "claude-settings.json"
        write_atomically(settings, json.dumps(_merged(_settings(start), theirs)))
        argv = ["claude", "--settings", str(settings)]
        conversation = None
        if not has_flag(arguments, "--session-id", "--resume", "-r", "--continue", "-c"):
            conversation = start.resume or str(uuid.uuid5(uuid.NAMESPACE_URL, start.folder.as_uri()))
            argv += ["--resume" if start.resume else "--session-id", conversation]
        if spec.permissions in _MODES and not has_flag(
            arguments, "--permission-mode", "--dangerously-skip-permissions"
        ):
            argv += ["--permission-mode", _MODES[spec.permissions]]
        if spec.model and not has_flag(arguments, "--model"):
            argv += ["--model", spec.model]
        if spec.mode == "headless":
            argv += ["--print", "--output-format", "stream-json", "--verbose"]
        return Invocation([*argv, *arguments, "--", start.prompt], conversation)

    def interpret(self, hook: Payload, worker: Worker) -> AgentEvent:
        return replace(_activity(hook), conversation_id=hook.get("session_id"), transcript=hook.get("transcript_path"))

    def look(self, sight: Sight) -> AgentEvent | None:
        """No hook fires at the dialogs of start-up, after Esc, or between retries."""
        live = _live_state(sight)
        status = live.get("status")
        if (status not in ("idle", "busy") or has_dialog_footer(sight.screen)) and (
            dialog := find_dialog(sight.screen)
        ):
            return dialog
        if status == "waiting":
            asked: Attention = "permission" if "permission" in str(live.get("waitingFor")) else "question"
            return AgentEvent(activity="waiting", attention=asked)
        if status == "idle":
            return AgentEvent(activity="idle", attention="idle", reason="its turn was cut short")
        retrying = _RETRYING.search("\n".join(last_lines(sight.screen, 5)))
        if status == "busy" and retrying:
            return AgentEvent(activity="rate-limited", reason=retrying[1])
        return AgentEvent(activity="working") if status == "busy" else None

    def narrate(self, lines: Iterator[Payload]) -> Iterator[str | AgentEvent | Outcome]:
        for line in lines:
            if line.get("type") == "assistant":
                for block in line["message"]["content"]:
                    yield _call(block["name"], block["input"]) if block["type"] == "tool_use" else block.get("text", "")
            elif line.get("subtype") == "api_retry":
                yield AgentEvent(
                    activity="rate-limited", reason=f"retrying after {line.get('error_status') or 'an error'}"
                )
            elif line.get("type") == "result":
                yield _outcome(line)

    def find_transcript(self, conversation_id: str, env: Mapping[str, str]) -> Path | None:
        return next(Path(homes.claude(env), "projects").glob(f"*/{glob.escape(conversation_id)}.jsonl"), None)

    def digest(self, transcript: Path, conversation_id: str) -> "Digest":
        from ecc_orch.agents import claude_transcript

        return claude_transcript.read(transcript)


def _live_state(sight: Sight) -> Payload:
    """What Claude says of itself in `sessions/PID.json`. Behind a wrapper script the pid is not the worker's."""
    folder = Path(homes.claude(sight.env), "sessions")
    for file in chain([folder / f"{sight.worker.pid}.json"], folder.glob("*.json")):
        with suppress(OSError, ValueError):
            state: Payload = json.loads(file.read_bytes())
            current = file.stat().st_mtime >= AttemptFiles(sight.worker).began_at()
            if current and state.get("sessionId") == sight.worker.conversation_id:
                return state
    return {}


def _outcome(result: Payload) -> Outcome:
    said, status = str(result.get("result") or result.get("subtype")), result.get("api_error_status") or 0
    if result.get("is_error"):
        return Outcome(False, said, limited=is_limit(status), resets_at=reset_time(said, time.time()))
    if denials := result.get("permission_denials"):
        denied = ", ".join(_call(denial["tool_name"], denial["tool_input"]) for denial in denials[:3])
        return Outcome(False, not_allowed(denied))
    return Outcome(True, said)


def reset_time(message: str, now: float) -> float | None:
    """From a usage limit's "resets 3:30pm (Europe/Berlin)": the next such time."""
    found = _RESETS.search(message)
    if not found:
        return None
    try:
        here = datetime.fromtimestamp(now, ZoneInfo(found["zone"]) if found["zone"] else None)
        hour = int(found["hour"]) % 12 + (12 if found["half"] == "pm" else 0)
        then = here.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    except (ValueError, LookupError, OSError):
        return None
    # A time that has only just gone by is today's, and means that the limit is about to lift.
    return (then if then > here - timedelta(hours=1) else then + timedelta(days=1)).timestamp()


def _settings(start: Start) -> Payload:
    allowed = [f"Bash({command} *)" for command in start.allowed_commands if command not in _READING]
    allowed += [f"Bash({start.allowed_check})"] if start.allowed_check else []
    settings: Payload = {
        "hooks": {event: [{"hooks": [{"type": "command", "command": start.hook}]}] for event in _HOOKS},
        "permissions": {"allow": allowed},
    }
    return (
        settings | {"skipDangerousModePermissionPrompt": True} if start.worker.spec.permissions == "full" else settings
    )


def _take_settings(arguments: tuple[str, ...], worktree: Path) -> tuple[Payload, tuple[str, ...]]:
    """Claude takes one `--settings`, so the user's must be merged with ours."""
    words = [word for arg in arguments for word in (arg.split("=", 1) if arg.startswith("--settings=") else [arg])]
    if "--settings" not in words[:-1]:
        return {}, arguments
    at = words.index("--settings")
    given, rest = words[at + 1], (*words[:at], *words[at + 2 :])
    if not given.lstrip().startswith("{"):
        return read_document(worktree / given, "Claude settings"), rest
    try:
        return json.loads(given), rest
    except ValueError as error:
        raise EccError(f"the --settings in agentArgs is not valid JSON: {error}") from error


def _merged(ours: Payload, theirs: Payload) -> Payload:
    merged = ours | theirs
    for key in ours.keys() & theirs.keys():
        if isinstance(ours[key], dict) and isinstance(theirs[key], dict):
            merged[key] = _merged(ours[key], theirs[key])
        elif isinstance(ours[key], list) and isinstance(theirs[key], list):
            merged[key] = ours[key] + theirs[key]
    return merged


def _call(tool: str, arguments: Payload) -> str:
    return describe_call(tool, arguments.get("command") or arguments.get("file_path") or arguments.get("url"))


def _activity(hook: Payload) -> AgentEvent:
    said = shorten(hook.get("last_assistant_message") or "it ended its turn", 300)
    match hook.get("hook_event_name"):
        case "UserPromptSubmit" | "PostToolUse" | "PostToolUseFailure":
            return AgentEvent(activity="working")
        case "PermissionRequest" if hook["tool_name"] == "AskUserQuestion":
            asked = " ".join(question["question"] for question in hook["tool_input"]["questions"])
            return AgentEvent(activity="waiting", attention="question", reason=asked)
        case "PermissionRequest":
            return AgentEvent(
                activity="waiting", attention="permission", reason=_call(hook["tool_name"], hook["tool_input"])
            )
        case "Stop" if hook.get("background_tasks") or hook.get("session_crons"):
            return AgentEvent(activity="idle", reason="waiting for its own background work or timer")
        case "StopFailure" if hook.get("error") in ("rate_limit", "overloaded", "server_error"):
            return AgentEvent(
                activity="rate-limited", reason=said, gave_up=True, resets_at=reset_time(said, time.time())
            )
        case "Stop" | "StopFailure":
            return AgentEvent(activity="idle", attention="idle", reason=said)
    return AgentEvent()
