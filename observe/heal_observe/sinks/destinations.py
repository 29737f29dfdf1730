"""Which sinks the user has configured. Every run asks this, so it imports nothing heavy."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from heal_observe.configuration import Configuration, ConfigurationError, refusal

if TYPE_CHECKING:
    from heal_observe.sinks.cursor import Cursor
    from heal_observe.sinks.sink import Destination, Sink

_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


@dataclass(frozen=True)
class Folder:
    name = "jsonl"
    remote = False
    path: Path

    def open(self, cursor: "Cursor") -> "Sink":
        from heal_observe.sinks.jsonl import JsonlSink

        return JsonlSink(self.path)


@dataclass(frozen=True)
class Address:
    name = "http"
    remote = True
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)

    def open(self, cursor: "Cursor") -> "Sink":
        from heal_observe.sinks.http import HttpSink

        return HttpSink(self.url, self.headers)


@dataclass(frozen=True)
class Logstore:
    name = "sls"
    remote = True
    endpoint: str
    project: str
    logstore: str
    key_id: str
    key_secret: str = field(repr=False)
    security_token: str = field(repr=False)

    def open(self, cursor: "Cursor") -> "Sink":
        from heal_observe.sinks.sls import SlsSink

        return SlsSink(self)


@dataclass(frozen=True)
class Exporter:
    """One of the OpenTelemetry SDK's. It reads its address, headers and certificates from OTEL_* itself."""

    remote = True
    name: str
    signal: Literal["traces", "metrics"]
    entry_point: str

    def open(self, cursor: "Cursor") -> "Sink":
        from heal_observe.sinks.otel import open_exporter

        return open_exporter(self.signal, self.entry_point, cursor)


def configured_destinations(configuration: Configuration) -> "list[Destination]":
    """Raises ConfigurationError."""
    found: list[Destination] = []
    if folder := configuration.text("jsonl_dir"):
        if not (path := Path(folder).expanduser()).is_absolute():
            raise refusal("jsonl_dir", "must be an absolute path, or it would land in each project")
        found.append(Folder(path))
    if url := configuration.text("http_url"):
        found.append(Address(_checked("http_url", url), dict(map(_header, configuration.items("http_headers")))))
    if any(configuration.text(key) for key in ("sls_endpoint", "sls_project", "sls_logstore")):
        found.append(_logstore(configuration))
    return [*found, *_exporters(configuration.variables)]


def _checked(key: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise refusal(key, "must be an http:// or https:// address")


def _header(item: str) -> tuple[str, str]:
    if not (header := re.fullmatch(r"([\w-]+) *[=:] *([ -~]*)", item, re.ASCII)):
        raise refusal("http_headers", "must hold Name=value pairs, each in ASCII and on one line")
    return header[1], header[2]


def _logstore(configuration: Configuration) -> Logstore:
    endpoint = configuration.text("sls_endpoint")
    endpoint = _checked("sls_endpoint", endpoint if "://" in endpoint else f"https://{endpoint}")
    for key in ("sls_project", "sls_logstore"):
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", configuration.text(key)):
            raise refusal(key, "must be a name of lower-case letters, digits, - and _")
    keys = ("project", "logstore", "access_key_id", "access_key_secret", "security_token")
    logstore = Logstore(endpoint, *(configuration.text(f"sls_{key}") for key in keys))
    if bool(logstore.key_id) != bool(logstore.key_secret):
        raise refusal("sls_access_key_id", "and HEAL_SLS_ACCESS_KEY_SECRET must be set together")
    return logstore


def _exporters(variables: Mapping[str, str]) -> Iterator[Exporter]:
    def setting(*names: str) -> str:
        return next((value for name in names if (value := variables.get(f"OTEL_{name}".upper(), "").strip())), "")

    if setting("sdk_disabled").lower() == "true":
        return
    for signal in ("traces", "metrics"):
        has_endpoint = setting(f"exporter_otlp_{signal}_endpoint", "exporter_otlp_endpoint")
        names = setting(f"{signal}_exporter").lower() or ("otlp" if has_endpoint else "")
        for name in sorted({name.strip() for name in names.split(",")} - {"", "none"}):
            entry_point = "zipkin_json" if name == "zipkin" else name
            if name == "otlp":
                protocol = setting(f"exporter_otlp_{signal}_protocol", "exporter_otlp_protocol") or "http/protobuf"
                if not (entry_point := _OTLP_EXPORTERS.get(protocol)):
                    raise ConfigurationError(f"OTEL_EXPORTER_OTLP_PROTOCOL is {protocol!r}, not http/protobuf or grpc")
            elif not name.isidentifier():
                raise ConfigurationError(f"OTEL_{signal.upper()}_EXPORTER has {name!r}, which is no exporter's name")
            yield Exporter(f"{name}-{signal}", signal, entry_point)
