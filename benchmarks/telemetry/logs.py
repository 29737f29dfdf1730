"""Makes many logs from a few: each copy of a session gets ids and a date of its own."""

import json
import os
import random
import re
import sysconfig
import uuid
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from heal_observe.masking import Masker
from heal_observe.recorder import Recorder

FOLDERS = {"claude-code": "projects", "codex": "sessions"}
_UUID = re.compile(rb"[0-9a-f]{5}(?=[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})")
_KEY = re.compile(rb'"(?:(?:msg|toolu|call|req)_[A-Za-z0-9]{6}(?=[A-Za-z0-9]{10})|agentId":"a)')
_DAY = re.compile(rb'(?<="timestamp":")\d{4}-\d\d-\d\d')
_COPY, _DATE = b"\0copy", b"\0yyy-mm-dd"


def multiply(originals: Path, agent: str, target: Path, megabytes: int) -> None:
    """Copies that an earlier call made stay as they are."""
    files = {
        _blanked(bytes(path.relative_to(originals))): _blanked(path.read_bytes())
        for path in sorted(originals.rglob("*.jsonl"))
    }
    for copy in range(megabytes * 2**20 // sum(map(len, files.values())) + 1):
        day, mark = date.today() - timedelta(days=1 + copy % 60), b"%05x" % copy
        for name, text in files.items():
            own = name.replace(_COPY, mark).decode()
            place = f"{day:%Y/%m/%d}/{Path(own).name}" if agent == "codex" else f"copy{copy}-{own}"
            if not (path := target / FOLDERS[agent] / place).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.replace(_COPY, mark).replace(_DATE, day.isoformat().encode()))
    os.sync()  # Or a collector's own commits would wait for the disk to take these.


def _blanked(text: bytes) -> bytes:
    return _DAY.sub(_DATE, _KEY.sub(lambda found: found[0] + _COPY, _UUID.sub(_COPY, text)))


def invent(target: Path) -> None:
    """Four sessions of each agent, which read the standard library."""
    chance = random.Random(0)
    code = "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-d]*.py")))
    for agent, rows in (("claude-code", _claude_code), ("codex", _codex)):
        for _ in range(4):
            session = str(uuid.UUID(int=chance.getrandbits(128)))
            name = f"shop/{session}" if agent == "claude-code" else f"rollout-2026-01-01T00-00-00-{session}"
            path = target / agent / FOLDERS[agent] / f"{name}.jsonl"
            path.parent.mkdir(parents=True, exist_ok=True)
            starts = [chance.randrange(len(code)) for _ in range(100)]
            outputs = [code[start : start + int(chance.expovariate(1 / 3000))] for start in starts]
            with path.open("w") as file:
                for second, row in enumerate(rows(session, outputs)):
                    stamped = {"timestamp": f"2026-01-01T00:{second // 60:02}:{second % 60:02}.000Z", **row}
                    print(json.dumps(stamped, separators=(",", ":")), file=file)


def _claude_code(session: str, outputs: list[str]) -> Iterator[dict[str, object]]:
    def row(kind: str, message: object, **more: object) -> dict[str, object]:
        facts = {
            "sessionId": session,
            "cwd": "/work/shop",
            "gitBranch": "main",
            "isSidechain": False,
            "version": "2.1.0",
        }
        return {"type": kind, "uuid": str(uuid.uuid4()), "parentUuid": None, **facts, "message": message, **more}

    for step, output in enumerate(outputs):
        key = f"{step:06}{session.replace('-', '')[:18]}"
        if step % 20 == 0:
            yield row("user", {"role": "user", "content": "Why does the checkout fail?"})
        usage = {"input_tokens": 5, "cache_read_input_tokens": 900 * step, "output_tokens": 200}
        call = {"type": "tool_use", "id": f"toolu_{key}", "name": "Bash", "input": {"command": f"cat part{step}.py"}}
        for block in ({"type": "text", "text": output[:200]}, call):
            reply = {"id": f"msg_{key}", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
            yield row("assistant", reply | {"content": [block]})
        result = {"type": "tool_result", "tool_use_id": f"toolu_{key}", "content": output}
        yield row("user", {"role": "user", "content": [result]}, toolUseResult={"stdout": output, "stderr": ""})


def _codex(session: str, outputs: list[str]) -> Iterator[dict[str, object]]:
    yield {"type": "session_meta", "payload": {"id": session, "cwd": "/work/shop"}}
    for step, output in enumerate(outputs):
        call = f"call_{step:06}{session.replace('-', '')[:18]}"
        last = {"input_tokens": 9000, "cached_input_tokens": 8000, "output_tokens": 200}
        info = {"last_token_usage": last, "total_token_usage": {key: n * (step + 1) for key, n in last.items()}}
        rows = [
            ("turn_context", {"model": "gpt-5", "cwd": "/work/shop"}),
            *[("event_msg", {"type": "user_message", "message": "Why does the checkout fail?"})] * (step % 20 == 0),
            ("response_item", {"type": "reasoning", "summary": [{"type": "summary_text", "text": output[:200]}]}),
            ("response_item", {"type": "function_call", "name": "shell", "call_id": call, "arguments": '{"cmd":"ls"}'}),
            ("event_msg", {"type": "token_count", "info": info}),
            ("response_item", {"type": "function_call_output", "call_id": call, "output": f"Exit code: 0\n{output}"}),
            ("event_msg", {"type": "token_count", "info": info}),
        ]
        yield from ({"type": kind, "payload": payload} for kind, payload in rows)


def record_runs(home: Path, numbers: range) -> None:
    """Logs of heal's own runs, a fifth of them degraded."""
    chance = random.Random(0)
    for number in numbers:
        run, iterations = f"20260101-000000-{number:06x}", chance.randint(1, 5)
        common = {"workspace.path": f"/work/project{number % 12}", "gen_ai.request.model": f"model-{number % 3}"}
        with Recorder(home / "runs" / run / "events.jsonl", run, Masker(), common) as recorder:
            recorder.emit("other", {"heal.event": "start", "gen_ai.turn.start": True})
            for iteration in range(1, iterations + 1):
                with recorder.llm({}) as call:
                    call.fields = {"gen_ai.usage.total_tokens": 3000, "gen_ai.usage.total_cost": 0.01}
                with recorder.tool("pytest", {}):
                    pass
                facts = {"heal.iteration": iteration, "heal.strategy": "direct", "heal.outcome": "progress"}
                facts |= {
                    "heal.fingerprint": f"{chance.randrange(300):x}",
                    "heal.files": [f"m{chance.randrange(40)}.py"],
                }
                recorder.emit("other", {"heal.event": "iteration", **facts})
                recorder.next_step()
            ending = {"heal.command": "run", "heal.outcome": "degraded" if iterations == 5 else "healed"}
            ending |= {"heal.iterations": iterations, "heal.seconds": 9.0, "gen_ai.turn.end": True}
            recorder.emit("other", {"heal.event": "end", **ending})
