"""Prints the tables of docs/collect.md. Every figure is the median of whole commands, start-up included."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import click

from benchmarks.environments import BenchmarkError
from benchmarks.speed.timing import BIN, Timing, compile_heal, timed
from benchmarks.telemetry import logs

PARSE = """
import sys, pathlib, orjson
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    with path.open("rb", buffering=1 << 20) as lines:
        for line in lines:
            orjson.loads(line)
"""
OFFLINE = ("bwrap", "--dev-bind", "/", "/", "--unshare-net")
PENDING = b"will fill in by itself"
BUSIEST = 'SELECT "gen_ai.session.id" AS id FROM log GROUP BY 1 ORDER BY count(*) DESC LIMIT 1'


def run(command: Sequence[str | Path], home: Path, **variables: str) -> Timing:
    home.mkdir(exist_ok=True)
    timing = timed(command, home, HEAL_HOME=str(home), XDG_CONFIG_HOME=str(home), **variables)
    if timing.stderr.startswith(("heal:", "Traceback", "This is a bug", "Error", "fatal")):
        raise BenchmarkError(f"{command[0]} failed: {timing.stderr}")
    return timing


def collecting(scratch: Path, originals: Path, megabytes: int, repeats: int, agentsview: Path | None) -> None:
    print("| Logs | Command | Seconds | Speed beside parsing | Largest process, MB |\n| --- | --- | --- | --- | --- |")
    for agent, folder in logs.FOLDERS.items():
        for size in (megabytes // 4, megabytes):
            logs.multiply(originals / agent / folder, agent, scratch / "logs", size)
            sides = _collect_once if size == megabytes else _collect_only
            rounds = [sides(scratch, agent, agentsview if not turn else None) for turn in range(repeats)]
            parsing = median(timings["parse with orjson"].seconds for timings in rounds)
            for name in rounds[0]:
                timings = [timings[name] for timings in rounds if name in timings]
                seconds, peak = median(t.seconds for t in timings), max(t.megabytes for t in timings)
                speed = "" if "nothing new" in name else f"{parsing / seconds:.2f}"
                print(f"| {agent}, {size} MiB | {name} | {seconds:.2f} | {speed} | {peak:.0f} |", flush=True)
        shutil.rmtree(scratch / "logs")


def _collect_only(scratch: Path, agent: str, _: Path | None) -> dict[str, Timing]:
    shutil.rmtree(scratch / "home", ignore_errors=True)
    return {
        "parse with orjson": run([sys.executable, "-c", PARSE, scratch / "logs"], scratch / "home"),
        "`heal collect`": _collect(scratch, agent),
    }


def _collect_once(scratch: Path, agent: str, agentsview: Path | None) -> dict[str, Timing]:
    timings = _collect_only(scratch, agent, None) | {"`heal collect`, nothing new": _collect(scratch, agent)}
    shutil.rmtree(scratch / "home")
    timings["`heal collect`, content off"] = _collect(scratch, agent, HEAL_CAPTURE_CONTENT="false")
    if agentsview:
        place = "CLAUDE_PROJECTS_DIR" if agent == "claude-code" else "CODEX_SESSIONS_DIR"
        variables = {place: str(scratch / "logs" / logs.FOLDERS[agent]), "HOME": str(scratch / "home")}
        variables |= {
            "AGENTSVIEW_NO_DAEMON": "1",
            "AGENTSVIEW_TELEMETRY_ENABLED": "0",
            "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
        }
        for name in ("`agentsview sync`", "`agentsview sync`, nothing new"):
            timings[name] = run([*OFFLINE, agentsview, "sync"], scratch / "home", **variables)
    return timings


def _collect(scratch: Path, agent: str, **variables: str) -> Timing:
    roots = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME"), str(scratch / "logs"))
    return run([BIN / "heal", "collect", "--agent", agent], scratch / "home", **roots, **variables)


def answering(scratch: Path, originals: Path, events: int, repeats: int) -> None:
    home = scratch / "home"
    shutil.rmtree(home, ignore_errors=True)

    def ask(query: str) -> dict[str, object]:
        return json.loads(run([BIN / "heal", "sql", "--json", query], home).stdout)[0]

    logs.record_runs(home, range(runs := events // 1000))
    megabytes = max(events // 10_000, 1)
    while (count := int(str(ask("SELECT count(*) AS n FROM log")["n"]))) < events:
        megabytes = megabytes * events * 21 // (20 * count) + 1 if (scratch / "logs").exists() else megabytes
        for agent, folder in logs.FOLDERS.items():
            logs.multiply(originals / agent / folder, agent, scratch / "logs", megabytes)
            _collect(scratch, agent)
    print(f"\n| On {count:,} events | First, s | Median, s |\n| --- | --- | --- |")

    def show(name: str, work: Callable[[], object], prepare: Callable[[int], object] = lambda _: None) -> None:
        seconds = list[float]()
        for turn in range(repeats + 2):
            prepare(turn)
            began = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - began)
        print(f"| `{name}` | {seconds[0]:.2f} | {median(seconds):.2f} |", flush=True)

    show("heal sql", lambda: ask('SELECT "gen_ai.agent.type", SUM("gen_ai.usage.total_tokens") FROM log GROUP BY 1'))
    show("heal stats", lambda: run([BIN / "heal", "stats"], home))
    show(
        "heal stats, after a run",
        lambda: run([BIN / "heal", "stats"], home),
        lambda turn: logs.record_runs(home, range(runs + turn, runs + turn + 1)),
    )
    degraded = ask("""SELECT "gen_ai.session.id" AS id FROM log WHERE "heal.outcome" = 'degraded' LIMIT 1""")["id"]
    busiest = ask(BUSIEST)["id"]
    pages = ["/", "/reviews", f"/report?id={degraded}", "/agents", "/sessions", f"/session?id={busiest}"]
    pages += [f"/steps?id={busiest}", "/waste", "/risks", "/risks/queue", "/risks/chains"]
    command, variables = [BIN / "heal", "dashboard", "--port", "0"], os.environ | {"HEAL_HOME": str(home)}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(iter(server.stdout or ())).split()[-1].rstrip("/")
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            while any(PENDING in opener.open(address + page, timeout=60).read() for page in ("/waste", "/risks")):
                time.sleep(5)
            for page in (*pages, "/health", "/metrics"):
                show(page.partition("?")[0], lambda page=page: opener.open(address + page, timeout=60).read())
        finally:
            server.terminate()


@click.command()
@click.option("--logs", "given", type=Path, help="Copy the sessions of DIR/claude-code/projects, DIR/codex/sessions.")
@click.option("--megabytes", default=1024, show_default=True, help="Of each agent's logs. 0 skips collecting.")
@click.option("--events", default=1_000_000, show_default=True, help="To answer on. 0 skips answering.")
@click.option("--repeats", default=3, show_default=True)
@click.option("--agentsview", type=Path, help="Its program, to time it once on the same logs.")
def main(given: Path | None, megabytes: int, events: int, repeats: int, agentsview: Path | None) -> None:
    compile_heal()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not given:
            logs.invent(given := scratch / "originals")
        if megabytes:
            collecting(scratch, given, megabytes, repeats, agentsview)
        if events:
            answering(scratch, given, events, repeats)


if __name__ == "__main__":
    main()
