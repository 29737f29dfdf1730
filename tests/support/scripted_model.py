"""An OpenAI-compatible server on loopback that answers from a script.

    with ScriptedModel(["first reply", {"status": 429}, "last reply"]) as model:
        ...  # use model.url as the API base, then look at model.requests or model.prompts

The last reply repeats. A reply is a string, a function from the request's body to a reply, or a dict with any of:

    content, reasoning, finish_reason    what the model says, thinks, and why it stops
    tool_calls                           a list of {"name": ..., "arguments": a dict, or raw text}
    usage                                fields that replace the count (a token is four characters); None sends none
    status, code, headers                an HTTP error, with `content` as its message
    delay, drip                          seconds to wait before the answer, and before each of its chunks
    drop                                 close the connection before the reply has ended
"""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from .loopback import LoopbackHost  # Relative, since the benchmarks import this from the root.


class ScriptedModel(LoopbackHost):
    def __init__(self, replies, routes=None):
        """`routes` maps further paths, such as "/props", to the JSON that they answer with."""
        super().__init__(_Exchange)
        self.requests = []
        self.headers = []
        self._replies = list(replies)
        self._routes = routes or {}
        self._turn = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self):
        super().__enter__()
        self.url += "/v1"
        return self

    def __exit__(self, *error):
        self._closing.set()
        super().__exit__(*error)

    @property
    def prompts(self):
        """For each request, the text of all its messages."""
        return [_prompt(request) for request in self.requests]

    def _next_reply(self, request, headers):
        with self._turn:
            reply = self._replies[min(len(self.requests), len(self._replies) - 1)]
            self.requests.append(request)
            self.headers.append(headers)
        if callable(reply):
            reply = reply(request)
        return {"content": reply} if isinstance(reply, str) else reply


def _prompt(request):
    texts = []
    for message in request["messages"]:
        content = message.get("content") or ""
        texts += [content] if isinstance(content, str) else [part.get("text", "") for part in content]
        texts += [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
    return "\n\n".join(texts)


def _tool_call(index, call):
    arguments = call.get("arguments", {})
    function = {"name": call["name"], "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    return {"index": index, "id": call.get("id", f"call_{index}"), "type": "function", "function": function}


class _Exchange(BaseHTTPRequestHandler):
    def __init__(self, model, *connection):
        self.model = model
        with suppress(ConnectionError):  # The client may hang up first.
            super().__init__(*connection)

    def log_message(self, *_):
        pass

    def do_GET(self):
        known = self.path in self.model._routes
        self._send(200 if known else 404, self.model._routes.get(self.path, {"error": {"message": "Not found"}}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if not self.path.endswith("/chat/completions"):
            self.do_GET()
            return
        reply = self.model._next_reply(request, dict(self.headers))
        self.model._closing.wait(reply.get("delay", 0))
        if "status" in reply:
            error = {"message": reply.get("content", "Scripted error"), "code": reply.get("code")}
            self._send(reply["status"], {"error": error}, reply.get("headers", {}))
        else:
            self._answer(request, reply)

    def _answer(self, request, reply):
        text = reply.get("content") or ""
        calls = [_tool_call(*numbered) for numbered in enumerate(reply.get("tool_calls", ()))]
        finish = reply.get("finish_reason", "tool_calls" if calls else "stop")
        read, written = len(_prompt(request)) // 4, len(text) // 4 + 1
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        usage = None if reply.get("usage", {}) is None else usage | reply.get("usage", {})
        envelope = {"id": f"scripted-{len(self.model.requests)}", "created": 1, "model": request["model"]}
        if not request.get("stream"):
            message = {"role": "assistant", "content": text, "tool_calls": calls or None}
            choice = {"index": 0, "message": message, "finish_reason": finish}
            self._send(200, envelope | {"object": "chat.completion", "choices": [choice], "usage": usage})
            return
        deltas = [{"reasoning_content": reply["reasoning"]}] if "reasoning" in reply else []
        deltas += [{"role": "assistant", "content": line} for line in text.splitlines(keepends=True)]
        deltas += [{"tool_calls": [call]} for call in calls]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        if not reply.get("drop"):
            chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
            chunks += [{"choices": [], "usage": usage}] if usage else []
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for chunk in chunks:
            self.model._closing.wait(reply.get("drip", 0))
            self.wfile.write(f"data: {json.dumps(envelope | {'object': 'chat.completion.chunk'} | chunk)}\n\n".encode())
        if not reply.get("drop"):
            self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, status, body, headers=()):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
