"""A code host on loopback: a real bare repository behind git's own HTTP backend, and the state of an API.

`support.github_host` and `support.gitlab_host` put that state into each platform's words.
"""

import base64
import json
import os
import re
import subprocess
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

from support.loopback import LoopbackHost

REPOSITORY = "team/shop"
READ_TOKEN, WRITE_TOKEN = "token-that-reads", "token-that-writes"


@dataclass
class Request:
    number: int
    source: str
    target: str
    title: str = "A change"
    body: str = ""
    draft: bool = False
    is_open: bool = True
    fork: str | None = None


@dataclass
class Comment:
    id: int
    request: int
    body: str
    by_heal: bool = True


@dataclass
class Fault:
    """The next request that matches "METHOD path" gets this answer."""

    pattern: str
    status: int
    headers: dict
    message: str = "Scripted failure"
    after_acting: bool = False


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(["git", *identity, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Host(LoopbackHost):
    """Request 1 is the author's, from `feature` into `main`."""

    def __init__(self, folder, source):
        """`source` is a repository whose refs are copied."""
        self.folder, self.bare = folder, folder / f"{REPOSITORY}.git"
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "clone", "-q", "--mirror", "--template=", source, self.bare)
        git(self.bare, "symbolic-ref", "HEAD", "refs/heads/main")
        self.head = self.git("rev-parse", "feature")
        self.requests, self.comments = [Request(1, "feature", "main")], []
        super().__init__(_Exchange)
        self.faults, self.calls = [], []

    def git(self, *arguments):
        return git(self.bare, *arguments)

    @property
    def branches(self):
        return dict(row.split() for row in self.git("branch", "--format=%(refname:short) %(objectname)").splitlines())

    def add_commit(self, branch, message="More work"):
        commit = self.git("commit-tree", "-p", branch, "-m", message, f"{branch}^{{tree}}")
        self.git("update-ref", f"refs/heads/{branch}", commit)
        return commit

    def check_out(self, folder, ref):
        """As a runner does: one commit deep, with no branch, and with no token left behind."""
        git(folder, "remote", "add", "origin", self.origin)
        git(folder, "fetch", "-q", "--depth=1", self.bare.as_uri(), ref)
        git(folder, "checkout", "-q", "FETCH_HEAD")

    def add_request(self, source, target, title, body, draft):
        assert {source, target} <= set(self.branches)
        assert not any(each.is_open and (each.source, each.target) == (source, target) for each in self.requests)
        self.requests.append(Request(len(self.requests) + 1, source, target, title, body, draft))
        return self.requests[-1]

    def add_comment(self, request, body, by_heal=True):
        self.comments.append(Comment(len(self.comments) + 1, int(request), body, by_heal))
        return self.comments[-1]

    def edit_comment(self, number, body):
        comment = self.comments[int(number) - 1]
        assert comment.by_heal
        comment.body = body
        return comment

    def page(self, items, shape, path, query):
        """Both platforms give at most 100 items, and name the next page in a Link header."""
        size, number = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
        link = {"Link": f'<{self.url}{path}?{urlencode(query | {"page": number + 1})}>; rel="next"'}
        shown = items[(number - 1) * size : number * size]
        return 200, [shape(item) for item in shown], link if items[number * size :] else {}

    def answer(self, method, path, query, body, token):
        call = f"{method} {path}"
        self.calls.append(call)
        if token != WRITE_TOKEN and (token != READ_TOKEN or method != "GET"):
            return 403 if token == READ_TOKEN else 401, {"message": "Not allowed"}, {}
        fault = next((each for each in self.faults if re.search(each.pattern, call)), None)
        if not fault or fault.after_acting:
            handler, found = next((h, m) for route, h in self.routes.items() if (m := re.fullmatch(route, call)))
            answer = handler(*found.groups(), path=path, query=query, body=body)
        if fault:
            self.faults.remove(fault)
            return fault.status, {"message": fault.message}, fault.headers
        return answer


class _Exchange(BaseHTTPRequestHandler):
    def __init__(self, host, *connection):
        self.host = host
        super().__init__(*connection)

    def log_message(self, *_):
        pass

    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        try:
            if not url.path.startswith("/api/"):
                self._serve_git(url, body, base64.b64decode(token).decode().partition(":")[2])
            else:
                assert scheme in ("token", "Bearer")
                asked = self.command, url.path, dict(parse_qsl(url.query)), json.loads(body or "{}")
                status, reply, headers = self.host.answer(*asked, token)
                self._send(status, headers | {"Content-Type": "application/json"}, json.dumps(reply).encode())
        except Exception as error:
            self.host.errors.append(f"{self.command} {self.path}: {error!r}")
            self._send(400, {}, b"")

    do_POST = do_PATCH = do_PUT = do_GET

    def _serve_git(self, url, body, token):
        if token != WRITE_TOKEN and (token != READ_TOKEN or "receive-pack" in self.path):
            return self._send(403 if token else 401, {"WWW-Authenticate": "Basic"}, b"")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.host.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "job",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        said = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True).stdout
        head, _, content = said.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return self._send(int(headers.pop("Status", "200")[:3]), headers, content)

    def _send(self, status, headers, content):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
