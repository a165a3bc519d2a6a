"""Just enough of the Anthropic, OpenAI and Gemini APIs for the real agent CLIs."""

import json
import time
import uuid


def new_id(prefix):
    return prefix + uuid.uuid4().hex[:20]


class Anthropic:
    cache_write = 50

    def turns(self, body):
        """The text of each user turn, and None for each turn of tool results."""
        for message in body.get("messages", []):
            if message["role"] == "user":
                content = message["content"]
                blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
                if any(block["type"] == "tool_result" for block in blocks):
                    yield None
                yield from (block["text"] for block in blocks if block["type"] == "text")

    def error(self, status):
        kind = {429: "rate_limit_error", 529: "overloaded_error", 400: "invalid_request_error"}.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": f"scripted error {status}"}}

    def answer(self, model, text, call, used):
        """The whole reply, and the same as a stream of events."""
        blocks = [{"type": "text", "text": text}] if text else []
        if call:
            blocks.append({"type": "tool_use", "id": new_id("toolu_"), "name": call[0], "input": call[1]})
        usage = {
            "input_tokens": used["input"],
            "output_tokens": used["output"],
            "cache_read_input_tokens": used["cache_read"],
            "cache_creation_input_tokens": used["cache_write"],
        }
        stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
        whole = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": model, "content": blocks}
        opening = whole | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        events = [{"type": "message_start", "message": opening}]
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            events += [
                {"type": "content_block_start", "index": index, "content_block": block | empty},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
        return whole | stop | {"usage": usage}, events


class OpenAI:
    cache_write = 0

    def turns(self, body):
        for item in body.get("input", []):
            if item.get("type", "").endswith("call_output"):
                yield None
            elif item.get("role") == "user" or item.get("type") == "agent_message":
                content = item["content"]
                parts = [{"text": content}] if isinstance(content, str) else content
                yield "\n".join(part.get("text") or part.get("encrypted_content", "") for part in parts)

    def error(self, status):
        code = "rate_limit_exceeded" if status == 429 else "server_is_overloaded"
        return {"error": {"type": "requests", "code": code, "message": f"scripted error {status}"}}

    def answer(self, model, text, call, used):
        items = []
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            items.append({"type": "message", "id": new_id("msg_"), "role": "assistant", "content": content})
        if call:
            namespace, _, name = call[0].rpartition(".")
            item = {"call_id": new_id("call_"), "name": name} | ({"namespace": namespace} if namespace else {})
            if isinstance(call[1], str):
                items.append(item | {"type": "custom_tool_call", "id": new_id("ctc_"), "input": call[1]})
            else:
                items.append(item | {"type": "function_call", "id": new_id("fc_"), "arguments": json.dumps(call[1])})
        items = [item | {"status": "completed"} for item in items]
        read = used["input"] + used["cache_read"]
        usage = {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": used["cache_read"]},
            "output_tokens": used["output"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + used["output"],
        }
        head = {"id": new_id("resp_"), "object": "response", "created_at": int(time.time()), "model": model}
        whole = head | {"status": "completed", "output": items, "usage": usage}
        events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
        for index, item in enumerate(items):
            at, is_text = {"output_index": index}, item["type"] == "message"
            events.append(
                at | {"type": "response.output_item.added", "item": item | {"content": []} if is_text else item}
            )
            if is_text:
                delta = {"content_index": 0, "item_id": item["id"], "delta": text}
                events.append(at | {"type": "response.output_text.delta"} | delta)
            events.append(at | {"type": "response.output_item.done", "item": item})
        return whole, [*events, {"type": "response.completed", "response": whole}]


class Gemini:
    cache_write = 0

    def turns(self, body):
        for message in body.get("contents", []):
            if message.get("role") == "user":
                if any("functionResponse" in part for part in message["parts"]):
                    yield None
                yield from (part["text"] for part in message["parts"] if "text" in part)

    def error(self, status):
        kind = "RESOURCE_EXHAUSTED" if status == 429 else "UNAVAILABLE"
        return {"error": {"code": status, "message": f"scripted error {status}", "status": kind}}

    def answer(self, model, text, call, used):
        parts = [{"text": text}] if text else []
        parts += [{"functionCall": {"name": call[0], "args": call[1]}}] if call else []
        read = used["input"] + used["cache_read"]
        whole = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}],
            "responseId": new_id("r"),
            "usageMetadata": {
                "promptTokenCount": read,
                "cachedContentTokenCount": used["cache_read"],
                "candidatesTokenCount": used["output"],
                "totalTokenCount": read + used["output"],
            },
        }
        return whole, [whole]


def api_for(path):
    for ending, api in (("/messages", Anthropic), ("/responses", OpenAI), ("enerateContent", Gemini)):
        if path.endswith(ending):
            return api()
    return None


def offered_tools(body):
    tools = list(body.get("tools") or [])
    tools += [tool for item in body.get("input", []) if isinstance(item, dict) for tool in item.get("tools", [])]
    declared = (one for tool in tools for one in tool.get("functionDeclarations") or tool.get("tools") or [tool])
    return {one["name"] for one in declared if one.get("name")}


def shell_call(step, tools):
    command = step["shell"]
    for_codex = {"cmd": command, "yield_time_ms": 30000, **step.get("codex_args", {})}
    if "exec_command" in tools:
        return "exec_command", for_codex
    name = next((name for name in ("Bash", "run_shell_command", "bash") if name in tools), None)
    if name is None and "exec" in tools:  # Codex's one tool, whose input is JavaScript
        return "exec", f"text(await tools.exec_command({json.dumps(for_codex)}))"
    return name or "run_shell_command", {"command": command, "description": "scripted command"}


def write_call(step, tools):
    path, content = map(str, step["write"])
    added = "".join(f"+{line}\n" for line in content.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
    spellings = {
        "Write": {"file_path": path, "content": content},
        "write": {"filePath": path, "content": content},
        "apply_patch": {"patchText": patch} if "bash" in tools else patch,
        "exec_command": {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"},
        "exec": f"text(await tools.apply_patch({json.dumps(patch)}))",
    }
    otherwise = ("write_file", {"file_path": path, "content": content})
    return next(((name, given) for name, given in spellings.items() if name in tools), otherwise)


def tool_call(step, tools):
    """A step as a call of whichever tool this agent offers."""
    if "shell" in step:
        return shell_call(step, tools)
    return write_call(step, tools) if "write" in step else step.get("tool")
