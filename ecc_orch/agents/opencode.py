"""OpenCode. `opencode_plugin.js` runs inside it, and sends its whole state whenever that changes."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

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
from ecc_orch.rules.observation import AgentEvent, Outcome
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.records import Worker
from ecc_state.text import shorten

if TYPE_CHECKING:
    from ecc_orch.transcripts.digest import Digest

_PLUGIN = Path(__file__).with_name("opencode_plugin.js")
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_AUTO = ("--auto", "--yolo", "--dangerously-skip-permissions")
# OpenCode allows these by default. The `*` keeps each key from replacing the user's own when configs are merged.
_GUARDS = ("bash*", "webfetch*", "websearch*")
_GIT_REFUSAL = "This worker's permissions do not allow writing to git's own files."
_REFUSALS = ("The user rejected permission", "The user has specified a rule", _GIT_REFUSAL)

_PROMPT_EDGE = "╹▀"
_PERMISSION = re.compile(r"△ (Permission required|Always allow|Reject permission)|Allow once +Allow always")
_POP_UP = re.compile(r"(?<!\S)(?<!\S )(\S++(?: \S++)*+) {4,}esc(?: {2}|$)", re.MULTILINE)
_SHOWS = "it shows a dialog: "


class OpenCode(Agent):
    name = "opencode"
    package = "opencode-ai"

    def invocation(self, start: Start) -> Invocation:
        spec = start.worker.spec
        arguments = spec.agent_args
        resume = None if has_flag(arguments, "--session", "-s", "--continue", "-c") else start.resume
        options = ["--session", resume] if resume else []
        if spec.model and not has_flag(arguments, "--model", "-m"):
            options += ["--model", spec.model]
        if spec.permissions == "full" and not has_flag(arguments, *_AUTO, "--no-auto"):
            options.append("--auto")
        options += arguments
        launch = _launch(start, options)
        if spec.mode == "headless":
            # On stdin, because it adds quotes and backslashes to a prompt given as an argument.
            prompt = start.folder / "opencode-prompt.txt"
            write_atomically(prompt, start.prompt)
            output = [] if has_flag(arguments, "--format") else ["--format", "json"]
            argv = ["/bin/sh", "-c", 'exec "$@" <"$0"', str(prompt), "opencode", "run", *output, *options]
        elif session := _session_in(options):
            launch["resume"] = {"id": session, "text": start.prompt}
            argv = ["opencode", *options]
        else:
            argv = ["opencode", f"--prompt={start.prompt}", *options]
        launch_file = start.folder / "opencode-launch.json"
        write_atomically(launch_file, json.dumps(launch))
        config = _config(start.env.get(_CONFIG), launch["guards"])
        return Invocation(argv, resume, {_CONFIG: config, "ECC_OPENCODE_LAUNCH": str(launch_file)})

    def interpret(self, hook: Payload, worker: Worker) -> AgentEvent:
        return replace(_state(hook), conversation_id=hook["conversation"])

    def look(self, sight: Sight) -> AgentEvent | None:
        _, has_prompt, footer = sight.screen.rpartition(_PROMPT_EDGE)
        if not has_prompt and _PERMISSION.search(sight.screen):
            return AgentEvent(activity="waiting", attention="permission")
        if not has_prompt and "esc dismiss" in sight.screen:
            return AgentEvent(activity="waiting", attention="question")
        if pop_up := _POP_UP.search(sight.screen):
            return AgentEvent(activity="waiting", attention="question", reason=_SHOWS + pop_up[1])
        # The plugin knows the rest better and sooner. Only a dialog that was seen here must also be ended here.
        seen_here = sight.worker.activity == "waiting" and (sight.worker.reason or _SHOWS).startswith(_SHOWS)
        if not (has_prompt and seen_here):
            return None
        if "[retrying" in footer:
            return AgentEvent(activity="rate-limited")
        if re.search("esc (again to )?interrupt", footer):
            return AgentEvent(activity="working")
        return AgentEvent(activity="idle", attention="idle")

    def narrate(self, lines: Iterator[Payload]) -> Iterator[str | AgentEvent | Outcome]:
        said, refusal = "", None
        for line in lines:
            part = line.get("part", {})
            match line.get("type"):
                case "text":
                    yield (said := part["text"])
                case "tool_use":
                    call = _call(part["tool"], part["state"].get("input", {}))
                    yield call
                    if part["state"].get("error", "").startswith(_REFUSALS):
                        yield (refusal := _refusal(call))
                case "refused":
                    yield (refusal := _refusal(_request(line["request"])))
                case "step_finish" if part["reason"] != "tool-calls":
                    yield refusal or _finish(part["reason"], said)
                case "error":
                    failure = _failure(line["error"])
                    yield from (failure.summary, failure)

    def find_transcript(self, conversation_id: str, env: Mapping[str, str]) -> Path | None:
        from ecc_orch.agents import opencode_transcript

        return opencode_transcript.find(conversation_id, env)

    def digest(self, transcript: Path, conversation_id: str) -> "Digest":
        from ecc_orch.agents import opencode_transcript

        return opencode_transcript.read(transcript, conversation_id)


def _session_in(options: list[str]) -> str | None:
    words = [word for option in options for word in option.split("=", 1)]
    return next((value for flag, value in pairwise(words) if flag in ("--session", "-s")), None)


def _launch(start: Start, options: list[str]) -> Payload:
    """What the plugin needs to know."""
    spec = start.worker.spec
    editing, headless = spec.permissions == "edit", spec.mode == "headless"
    # A pattern cannot escape `*`; `?` at least matches only one character.
    check = [command.replace("*", "?") for command in start.allowed_check_parts]
    commands = [*(f"{command} *" for command in start.allowed_commands), *check]
    return {
        "hook": start.hook,
        "headless": headless,
        "asksPermission": not headless and not has_flag(tuple(options), *_AUTO),
        "editing": editing,
        "guards": _GUARDS if editing else (),
        "grants": {"bash": commands, "edit": ["*"]} if editing else {},
        "gitRefusal": _GIT_REFUSAL,
    }


def _config(theirs: str | None, guards: tuple[str, ...]) -> str:
    """The guards are here, and the grants in the plugin, so that without the plugin it asks more and never less."""
    try:
        config = {**json.loads((theirs or "").strip("\ufeff \t\r\n") or "{}")}
        config["plugin"] = [*config.get("plugin", []), _PLUGIN.as_uri()]
        rules = config.get("permission", {})
        config["permission"] = ({"*": rules} if isinstance(rules, str) else rules) | dict.fromkeys(guards, "ask")
    except (ValueError, TypeError) as error:
        raise EccError(
            f"cannot add to {_CONFIG}: {error}", "make it one JSON object of OpenCode's settings, without comments"
        ) from error
    return json.dumps(config)


def _state(state: Payload) -> AgentEvent:
    if dialog := state.get("dialog"):
        if "questions" not in dialog:
            return AgentEvent(activity="waiting", attention="permission", reason=_request(dialog))
        asked = " ".join(question["question"] for question in dialog["questions"])
        return AgentEvent(activity="waiting", attention="question", reason=asked)
    if retry := state.get("retry"):
        return AgentEvent(activity="rate-limited", reason=retry["message"], resets_at=retry["next"] / 1000)
    if state["busy"]:
        return AgentEvent(activity="working")
    failure = _failure(state["error"]) if state.get("error") else None
    if failure and failure.limited:
        return AgentEvent(activity="rate-limited", reason=failure.summary, gave_up=True, resets_at=failure.resets_at)
    if state.get("background"):
        return AgentEvent(activity="idle")
    reason = failure.summary if failure else state.get("said") or "it ended its turn"
    return AgentEvent(activity="idle", attention="idle", reason=shorten(reason, 300))


def _call(tool: str, given: Payload) -> str:
    return describe_call(tool, next(filter(None, map(given.get, ("command", "filePath", "filepath", "url"))), None))


def _request(request: Payload) -> str:
    return _call(request["permission"], {"url": ", ".join(request["patterns"])} | request["metadata"])


def _refusal(call: str) -> Outcome:
    return Outcome(False, not_allowed(call))


def _finish(reason: str, said: str) -> Outcome:
    if reason == "stop":
        return Outcome(True, said or "it ended its turn")
    return Outcome(False, f"its model stopped early: {reason}")


def _failure(error: Payload) -> Outcome:
    details = error.get("data", {})
    status, message = details.get("statusCode"), str(details.get("message") or error["name"])
    summary = f"API error {status}: {message}" if status else message
    if not is_limit(status) and "overloaded" not in message.lower():
        return Outcome(False, summary)
    resets_at = None
    with suppress(KeyError, ValueError):
        resets_at = time.time() + int(details["responseHeaders"]["retry-after"])
    return Outcome(False, summary, limited=True, resets_at=resets_at)
