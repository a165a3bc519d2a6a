"""A scripted model on loopback, for the real agent CLIs.

`script(step, ...)` returns a marker. A prompt that holds the marker plays those steps, one for each turn of tool
results since, so retries, resumes and parallel agents need no bookkeeping. A step may combine:

    text: str | shell: command | write: (path, content) | tool: (name, arguments)
    hold: a threading.Event to wait for first
    error: status, with times (default: always), headers and body
"""

import contextlib
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_apis import api_for, new_id, offered_tools, tool_call


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.scripts = {}
        self.requests = []  # each has marker, step, prompts and, if it was answered, usage
        self.failures = Counter()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, *steps, marker=None):
        """The marker may also be a phrase of one of ecc's own prompts."""
        marker = marker or f"%%script{len(self.scripts)}%%"
        self.scripts[marker] = steps
        return marker

    def asked(self, marker):
        """The requests that played this script, without side requests such as for a title."""
        return [request for request in self.requests if request["marker"] == marker and not request["side"]]

    def choose(self, api, body):
        marker, index, prompts = None, 0, []
        for text in api.turns(body):
            if text is None:
                index += 1
                continue
            prompts.append(text)
            if found := [known for known in list(self.scripts) if known in text]:
                marker, index = max(found, key=text.rfind), 0
        wanted = body.get("text", {}).get("format", {}).get("schema", {}).get("properties", {})
        side = not offered_tools(body) or list(wanted) == ["title"]
        steps = self.scripts.get(marker, ())
        step = {"text": '{"title": "Scripted"}'} if side else steps[index] if index < len(steps) else {"text": "Done."}
        request = {"marker": marker, "step": index, "side": side, "prompts": prompts, "model": body.get("model")}
        self.requests.append(request)
        return step, request


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # tests kill agents mid-request
            super().handle()

    def reply(self, status, body, content_type="application/json", headers=None):
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        standard = {"content-type": content_type, "content-length": len(content), "request-id": new_id("req_")}
        for name, value in (standard | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def do_GET(self):
        self.reply(404, {"error": {"message": "not scripted"}})

    do_HEAD = do_GET

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        if path.endswith(("count_tokens", "countTokens")):
            self.reply(200, {"input_tokens": 100, "totalTokens": 100})
        elif api := api_for(path):
            self.play(api, json.loads(content))
        else:
            self.do_GET()

    def play(self, api, body):
        step, request = self.server.choose(api, body)
        if "hold" in step:
            step["hold"].wait(120)
        place = (request["marker"], request["step"])
        if "error" in step and self.server.failures[place] < step.get("times", float("inf")):
            self.server.failures[place] += 1
            self.reply(step["error"], step.get("body") or api.error(step["error"]), headers=step.get("headers"))
            return
        number = len(self.server.requests)
        request["usage"] = {"input": 100 + number, "output": 20, "cache_read": 1000, "cache_write": api.cache_write}
        call = tool_call(step, offered_tools(body))
        whole, events = api.answer(body.get("model"), step.get("text"), call, request["usage"])
        if not (body.get("stream") or "streamGenerate" in self.path):
            self.reply(200, whole)
            return
        lines = ((f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events)
        self.reply(200, "".join(lines), "text/event-stream")
