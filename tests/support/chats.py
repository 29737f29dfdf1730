"""What the stand-ins for chat platforms share. Each is a context manager on loopback, with:

table      its table of service.toml
secrets    the environment variables that the table names
person     a member, as a tenant's `people` lists them
mention()  a message to heal, ready to `send(gateway)`; `thread=` an earlier one's `thread` makes it a follow-up
replies    what heal has said
"""

import itertools
import json
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from support.deliveries import Delivery
from support.loopback import LoopbackHost


@dataclass(frozen=True)
class Mention(Delivery):
    thread: str


@dataclass
class Reply:
    thread: str
    text: str
    body: dict


class ChatHost(LoopbackHost):
    def __init__(self):
        super().__init__(_Exchange)
        self.replies, self.numbers = [], itertools.count(1)
        self.faults = []
        """The next replies get these answers: (status, body, headers)."""

    def record(self, reply, success):
        if self.faults:
            return self.faults.pop(0)
        self.replies.append(reply)
        return 200, success, {}


class _Exchange(BaseHTTPRequestHandler):
    def __init__(self, host, *connection):
        self.host = host
        super().__init__(*connection)

    def log_message(self, *_):
        pass

    def do_GET(self):
        url, raw = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            body = json.loads(raw) if raw.startswith(b"{") else dict(parse_qsl(url.query or raw.decode()))
            status, answer, headers = self.host.answer(url.path, self.headers, body)
        except Exception as error:
            self.host.errors.append(f"{self.command} {self.path}: {error!r}")
            status, answer, headers = 400, {}, {}
        content = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET
