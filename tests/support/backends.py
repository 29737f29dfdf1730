"""A real Jaeger and a real Prometheus, on loopback.

conda-forge's builds are older than their OTLP receivers. Jaeger is therefore reached by the SDK's Zipkin exporter,
and Prometheus scrapes the dashboard, or the OTLP metrics from a `Receiver`, as from an OpenTelemetry Collector.
"""

import json
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from itertools import accumulate

import httpx
import pytest

from support.receivers import attributes, eventually

_JAEGER_LISTENERS = (
    *("query.http-server", "collector.zipkin", "admin.http", "query.grpc-server", "http-server"),
    *("collector.grpc-server", "collector.http-server"),
)
_JAEGER_UDP = ("jaeger-binary", "jaeger-compact", "zipkin-compact")


@contextmanager
def jaeger():
    """The addresses of its query API, and for Zipkin spans."""
    addresses = _free_addresses(len(_JAEGER_LISTENERS))
    flags = [f"--{name}.host-port={address}" for name, address in zip(_JAEGER_LISTENERS, addresses, strict=True)]
    flags += [f"--processor.{name}.server-host-port=127.0.0.1:0" for name in _JAEGER_UDP]
    with _running("jaeger-all-in-one", *flags):
        eventually(lambda: data(f"http://{addresses[0]}/api/services") is not False)
        yield f"http://{addresses[0]}", f"http://{addresses[1]}/api/v2/spans"


@contextmanager
def prometheus(folder, receiver, *others):
    """The address of its query API. It scrapes the receiver, and the other addresses."""
    [address] = _free_addresses(1)
    receiver.page = lambda: "".join(_exposition(receiver.metrics))
    targets = [{"targets": [receiver.address, *others]}]
    job = {"job_name": "heal", "scrape_interval": "2s", "static_configs": targets}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    files = (f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb")
    with _running("prometheus", f"--web.listen-address={address}", *files):
        yield f"http://{address}/api/v1/query"


def data(url, **parameters):
    """False until the server has it."""
    try:
        return httpx.get(url, params=parameters, trust_env=False).raise_for_status().json()["data"]
    except httpx.HTTPError:
        return False


def _exposition(metrics):
    for name, metric in metrics.items():
        for point in metric.sum.data_points:
            yield _sample(f"{name}_total", attributes(point), point.as_double)
        for point in metric.histogram.data_points:
            yield _sample(f"{name}_sum", attributes(point), point.sum)
            yield _sample(f"{name}_count", attributes(point), point.count)
            for bound, count in zip([*point.explicit_bounds, "+Inf"], accumulate(point.bucket_counts), strict=True):
                yield _sample(f"{name}_bucket", attributes(point) | {"le": str(bound)}, count)


def _sample(name, labels, value):
    pairs = ",".join(f"{key.replace('.', '_')}={json.dumps(text)}" for key, text in labels.items())
    return f"{name.replace('.', '_')}{{{pairs}}} {value}\n"


@contextmanager
def _running(program, *arguments):
    path = shutil.which(program) or pytest.skip(f"{program} is not installed")
    untraced = {"JAEGER_DISABLED": "true"}  # Else Jaeger sends traces of itself to the default port.
    with subprocess.Popen([path, *arguments], env=untraced) as server:
        try:
            yield
        finally:
            server.kill()


def _free_addresses(count):
    with ExitStack() as sockets:
        held = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in held]
