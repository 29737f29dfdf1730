"""A stand-in on loopback for whatever a sink posts to, and readers of what it got."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from itertools import pairwise

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.loopback import LoopbackHost


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    start: int
    end: int
    attributes: dict
    service: str = ""

    @property
    def kind(self):
        return self.attributes["gen_ai.span.kind"]


class Receiver(LoopbackHost):
    """`status` gives the answer to a request, and `page` that to a GET. While `awake` is clear, requests hang."""

    def __init__(self):
        super().__init__(_Exchange)
        self.accepted, self.status, self.page = [], lambda request: 200, lambda: ""
        self.awake = threading.Event()
        self.awake.set()

    def __exit__(self, *error):
        self.awake.set()
        super().__exit__(*error)

    @property
    def address(self):
        return self.url.removeprefix("http://")

    def bodies(self, path):
        return [request.body for request in self.accepted if request.path == path]

    @property
    def entries(self):
        return [entry for body in self.bodies("/") for entry in json.loads(body)["entries"]]

    @property
    def spans(self):
        return [
            Span(
                span.name,
                *(raw.hex() for raw in (span.trace_id, span.span_id, span.parent_span_id)),
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                attributes(span),
                attributes(group.resource)["service.name"],
            )
            for body in self.bodies("/v1/traces")
            for group in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    @property
    def metrics(self):
        """By name, those of the latest request."""
        groups = [
            ExportMetricsServiceRequest.FromString(body).resource_metrics[0] for body in self.bodies("/v1/metrics")
        ]
        return {metric.name: metric for group in groups[-1:] for metric in group.scope_metrics[0].metrics}


class _Exchange(BaseHTTPRequestHandler):
    def __init__(self, receiver, *connection):
        self.receiver = receiver
        super().__init__(*connection)

    def do_POST(self):
        receiver = self.receiver
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, self.rfile.read(int(headers["content-length"])))
        receiver.awake.wait(60)
        if (status := receiver.status(request)) == 200:
            receiver.accepted.append(request)
        self._answer(status, b"")

    def do_GET(self):
        self._answer(200, self.receiver.page().encode())

    def _answer(self, status, body):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def attributes(message):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in message.attributes}


def eventually(look, seconds=60):
    """What `look` returns, once that is something."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never came"
        time.sleep(0.05)
    return found


def assert_valid_trace(spans):
    """The rules of LoongSuite Pilot's validator that hold with and without content."""
    by_id = {span.id: span for span in spans}
    assert len(by_id) == len(spans)
    for key in ("gen_ai.session.id", "gen_ai.user.id"):
        assert len({(span.trace, span.attributes[key]) for span in spans}) == 1
    assert [span.kind for span in spans if not span.parent] == ["ENTRY"]
    parents = {"AGENT": {"ENTRY", "TOOL"}, "STEP": {"AGENT"}, "LLM": {"STEP"}, "TOOL": {"STEP"}}

    def beneath(parent, kind):
        return sorted((span for span in spans if span.parent == parent.id and span.kind == kind), key=lambda s: s.start)

    for span in spans:
        assert span.start < span.end
        assert span.attributes["gen_ai.agent.name"]
        if span.parent:
            parent = by_id[span.parent]
            assert parent.start <= span.start and span.end <= parent.end
            assert span.kind == "TASK" or parent.kind in parents[span.kind]
        if span.kind == "ENTRY":
            assert len(beneath(span, "AGENT")) == 1
        if span.kind == "STEP":
            [call] = beneath(span, "LLM")
            assert call.name == f"chat {call.attributes['gen_ai.request.model']}"
            assert all(call.start < tool.start for tool in beneath(span, "TOOL"))
        if span.kind == "AGENT":
            steps = beneath(span, "STEP")
            assert [step.attributes["gen_ai.react.round"] for step in steps] == list(range(1, len(steps) + 1))
            assert all(step.end <= following.start for step, following in pairwise(steps))
            for key in (f"gen_ai.usage.{kind}_tokens" for kind in ("input", "output", "total")):
                used = sum(call.attributes.get(key, 0) for step in steps for call in beneath(step, "LLM"))
                assert span.attributes.get(key, 0) == used
