"""Watches one test run from outside its processes: relays its records, and stops hangs and runaways."""

from __future__ import annotations

import contextlib
import json
import os
import select
import selectors
import signal
import socket
import sys
import time
from typing import Any, Callable

RECORDS = "/heal/run/records"
INTERRUPT = signal.SIGRTMIN + 1
TICK_SECONDS = 0.1
GRACE_SECONDS = 1.0
GATHERING_SECONDS = 0.02
TRICKLE_BYTES = 16_000
OUTPUT_TAIL = 16_000
LONGEST_RECORD = 8 << 20
MOST_RECORD_BYTES = 256 << 20
MOST_HANGS = 3


def reply(record: dict[str, Any]) -> None:
    sys.stdout.buffer.write(json.dumps(record).encode() + b"\n")
    sys.stdout.buffer.flush()


def processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def has_idle_core() -> bool:
    """As soon as this process, which counts as running, waits again."""
    with contextlib.suppress(OSError), open("/proc/loadavg") as load:
        return int(load.read().split()[3].partition("/")[0]) <= len(os.sched_getaffinity(0))
    return False


def send_signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def _resident_bytes(pid: int) -> int:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")
    return 0


def _own_share_bytes(pid: int) -> int:
    """Slower to learn than the resident size, but what forked workers share counts once."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/smaps_rollup") as sizes:
        return sum(int(line.split()[1]) << 10 for line in sizes if line.startswith("Pss:"))
    return _resident_bytes(pid)


def _captured_bytes(pid: int) -> int:
    """pytest points a test's stdout and stderr at files."""
    with contextlib.suppress(OSError):
        return sum(os.stat(f"/proc/{pid}/fd/{number}").st_size for number in (1, 2))
    return 0


class Reporter:
    """A pytest process (under xdist there are several), and the test it is in."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.pid = int.from_bytes(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)[:4], sys.byteorder)
        self.unread = b""
        self.start: bytes | None = None
        self.since = 0.0
        # Ask politely, so that the suite goes on; then have faulthandler say where it stands; then end it.
        self.nudges: list[int] = []

    def begin(self, start: bytes | None) -> None:
        self.start, self.since = start, time.monotonic()
        self.nudges = [INTERRUPT, signal.SIGABRT, signal.SIGKILL]


class Watch:
    def __init__(self, job: dict[str, Any], limits: dict[str, int]) -> None:
        self.job, self.limits = job, limits
        self.reporters: dict[int, Reporter] = {}
        self.output = b""
        self.output_bytes = self.record_bytes = self.hangs = 0
        self.stopped: str | None = None
        self.zygote_ended = self.is_loud = False
        self.began = self.heard = time.monotonic()
        self.stop_at = float("inf")
        self.selector = selectors.DefaultSelector()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(RECORDS)
        self.listener.listen()
        self.selector.register(self.listener, selectors.EVENT_READ)

    def follow(self, control: socket.socket, output: int, on_tick: Callable[[], None]) -> dict[str, Any]:
        """Relay records until `control` tells pytest's exit code, and return the closing record."""
        for source in (control, output, sys.stdin):
            self.selector.register(source, selectors.EVENT_READ)
        exit_code: int | None = None
        next_check = self.began + TICK_SECONDS
        while time.monotonic() < self.stop_at:
            ready = self.selector.select(TICK_SECONDS if exit_code is None else 0)
            if exit_code is not None and not ready:
                break
            heard_before = self.record_bytes
            for key, _ in ready:
                if key.fileobj is sys.stdin:  # the host says nothing during a run, so it is gone
                    os._exit(0)
                elif key.fileobj is control:
                    self.selector.unregister(control)
                    try:
                        exit_code = int(control.recv(16))
                    except (OSError, ValueError):
                        exit_code, self.zygote_ended = -signal.SIGKILL, True
                    self.stop_at = time.monotonic() + GRACE_SECONDS
                elif key.fileobj is self.listener:
                    reporter = Reporter(self.listener.accept()[0])
                    self.reporters[reporter.connection.fileno()] = reporter
                    self.selector.register(reporter.connection, selectors.EVENT_READ)
                elif key.fd == output:
                    self._read_output(output)
                else:
                    self._read_records(self.reporters[key.fd])
            if exit_code is None and self.stopped is None and time.monotonic() > next_check:
                self._enforce_limits()
                on_tick()
                next_check = time.monotonic() + TICK_SECONDS
            if exit_code is None and not self.is_loud and self.record_bytes - heard_before < TRICKLE_BYTES:
                # Relaying each record alone would wake four processes for each test.
                select.select([control], [], [], GATHERING_SECONDS)
        for reporter in list(self.reporters.values()):
            self._part_with(reporter)
        self.listener.close()
        self.selector.close()
        text = self.output.decode(errors="replace")
        return {"kind": "exit", "code": exit_code, "stopped": self.stopped, "output": text}

    def _read_output(self, output: int) -> None:
        chunk = os.read(output, 1 << 16)
        if not chunk:
            self.selector.unregister(output)
        self.output = (self.output + chunk)[-OUTPUT_TAIL:]
        self.output_bytes += len(chunk)
        self.is_loud |= len(chunk) > TRICKLE_BYTES  # then a pause would fill the pipe, and hold up the test

    def _read_records(self, reporter: Reporter) -> None:
        chunk = reporter.connection.recv(1 << 18)
        *lines, reporter.unread = (reporter.unread + chunk).split(b"\n")
        self.heard = time.monotonic()
        self.record_bytes += len(chunk)
        if len(reporter.unread) > LONGEST_RECORD or self.record_bytes > MOST_RECORD_BYTES:
            self._stop("output")
            chunk = b""
        for line in lines:
            if line.startswith(b'{"kind": "start"'):
                reporter.begin(line)
                continue
            if line.startswith(b'{"kind": "result"'):
                reporter.begin(None)
            # The mark keeps what tests say apart from what the supervisor says.
            sys.stdout.buffer.write(b">" + line + b"\n")
        sys.stdout.buffer.flush()
        if not chunk:
            self._part_with(reporter)

    def _part_with(self, reporter: Reporter) -> None:
        self.selector.unregister(reporter.connection)
        del self.reporters[reporter.connection.fileno()]
        reporter.connection.close()
        if reporter.start:
            hung = INTERRUPT not in reporter.nudges
            reply({"kind": "lost", "start": reporter.start.decode(errors="replace"), "hung": hung})

    def _enforce_limits(self) -> None:
        now, timeout = time.monotonic(), self.job["timeout"]
        testing = [reporter for reporter in self.reporters.values() if reporter.start]
        for reporter in testing:
            if now - reporter.since > timeout and reporter.nudges:
                self.hangs += reporter.nudges[0] == INTERRUPT
                send_signal(reporter.pid, reporter.nudges.pop(0))
                reporter.since += GRACE_SECONDS
        pids = processes()
        if now - self.began > self.job["seconds"]:
            self._stop("deadline")
        elif not testing and now - self.heard > max(3 * timeout, self.job["quiet"]):
            self._stop("hang")
        elif self.hangs >= MOST_HANGS and all(INTERRUPT in reporter.nudges for reporter in testing):
            self._stop("hangs")
        elif len(pids) > self.limits["processes"] // 2:
            self._stop("processes")
        elif all(sum(map(size, pids)) > self.limits["memory"] for size in (_resident_bytes, _own_share_bytes)):
            self._stop("memory")
        elif self.output_bytes + sum(_captured_bytes(reporter.pid) for reporter in testing) > self.limits["output"]:
            self._stop("output")

    def _stop(self, why: str) -> None:
        self.stopped, self.stop_at = why, time.monotonic() + GRACE_SECONDS
        for reporter in self.reporters.values():
            send_signal(reporter.pid, signal.SIGABRT)
