"""Claude Code."""

import glob
import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ecc_orch.agents.base import Agent, Invocation, Payload, Start, has_flag
from ecc_orch.documents import read_document
from ecc_orch.rules.observation import AgentEvent, Outcome
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.records import Activity, Attention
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
# Not `git *`: that would allow pushing, and changing the config and the stash that all worktrees share.
_GIT_FOR_EDITING = ("add", "commit", "diff", "log", "mv", "restore", "rm", "show", "status")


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

    def interpret(self, hook: Payload) -> AgentEvent:
        return AgentEvent(hook.get("session_id"), hook.get("transcript_path"), *_activity(hook))

    def narrate(self, line: Payload) -> str | Outcome | None:
        if line.get("type") == "assistant":
            blocks = line["message"]["content"]
            said = (_call(b["name"], b["input"]) if b["type"] == "tool_use" else b.get("text") for b in blocks)
            return "\n".join(filter(None, said))
        if line.get("type") != "result":
            return None
        if denials := line.get("permission_denials"):
            denied = ", ".join(_call(denial["tool_name"], denial["tool_input"]) for denial in denials[:3])
            return Outcome(False, f"its permissions did not allow {denied}")
        return Outcome(not line.get("is_error"), str(line.get("result") or line.get("subtype")))

    def find_transcript(self, conversation_id: str, env: Mapping[str, str]) -> Path | None:
        config = env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude")
        return next(Path(config, "projects").glob(f"*/{glob.escape(conversation_id)}.jsonl"), None)

    def digest(self, transcript: Path) -> "Digest":
        from ecc_orch.agents import claude_transcript

        return claude_transcript.read(transcript)


def _settings(start: Start) -> Payload:
    permissions = start.worker.spec.permissions
    allowed = ["ecc report", *(f"git {verb}" for verb in _GIT_FOR_EDITING if permissions == "edit")]
    settings: Payload = {
        "hooks": {event: [{"hooks": [{"type": "command", "command": start.hook}]}] for event in _HOOKS},
        "permissions": {"allow": [f"Bash({command} *)" for command in allowed]},
    }
    return settings | {"skipDangerousModePermissionPrompt": True} if permissions == "full" else settings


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
    subject = arguments.get("command") or arguments.get("file_path") or arguments.get("url")
    return f"{tool}({shorten(str(subject), 200)})" if subject else tool


def _activity(hook: Payload) -> tuple[Activity | None, Attention | None, str | None]:
    match hook.get("hook_event_name"):
        case "UserPromptSubmit" | "PostToolUse" | "PostToolUseFailure":
            return "working", None, None
        case "PermissionRequest" if hook["tool_name"] == "AskUserQuestion":
            return "waiting", "question", " ".join(asked["question"] for asked in hook["tool_input"]["questions"])
        case "PermissionRequest":
            return "waiting", "permission", _call(hook["tool_name"], hook["tool_input"])
        case "Stop" if hook.get("background_tasks") or hook.get("session_crons"):
            return "working", None, None
        case "Stop" | "StopFailure":
            return "idle", "idle", shorten(hook.get("last_assistant_message") or "it ended its turn", 300)
    return None, None, None
