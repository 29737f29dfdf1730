"""Events as heal and other agents log them, for the statistics to be tested on."""

import time
import uuid

DAY = 86_400


class Turn:
    """Its events are a second apart."""

    def __init__(self, agent, session, number=1, days_ago=0):
        self.events = []
        self._time = int((time.time() - days_ago * DAY - 600 + number * 100) * 1e9)
        self._common = {
            "gen_ai.agent.type": agent,
            "gen_ai.session.id": session,
            "gen_ai.turn.id": f"{session}:t{number}",
        }

    def add(self, name, fields):
        self._time += 10**9
        own = {"event.id": str(uuid.uuid4()), "event.name": name, "time_unix_nano": str(self._time)}
        self.events.append(own | self._common | {key: value for key, value in fields.items() if value is not None})
        return self

    def prompt(self, text):
        message = {"role": "user", "parts": [{"type": "text", "content": text}]}
        return self.add("other", {"gen_ai.turn.start": True, "gen_ai.input.messages_delta": [message]})

    def step(self, read, written, cached=None, cost=None, finish="tool_calls", model="small"):
        self.add("llm.request", {"gen_ai.request.model": model})
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        usage |= {"cache_read.input_tokens": cached, "total_cost": cost}
        about = {"gen_ai.request.model": model, "gen_ai.response.finish_reasons": [finish]}
        return self.add("llm.response", about | {f"gen_ai.usage.{key}": value for key, value in usage.items()})

    def tool(self, name, error=None, milliseconds=1000, result="done"):
        self.add("tool.call", {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": {"path": "area.py"}})
        outcome = {"gen_ai.tool.call.duration": milliseconds, "gen_ai.tool.call.result": result, "error.type": error}
        return self.add("tool.result", {"gen_ai.tool.name": name} | outcome)

    def fact(self, event, fields=None, **facts):
        return self.add("other", {"heal.event": event} | {f"heal.{k}": v for k, v in facts.items()} | (fields or {}))


def heal_run(
    run, outcome, strategies=("direct",), repo="acme/shop", model="small", cost=0.01, turn=1, days_ago=0, **ending
):
    """Each strategy is one iteration of 1,000 tokens. In a healed run the last is accepted."""
    events = Turn("heal", run, turn, days_ago).prompt("run").tool("pytest")
    for number, strategy in enumerate(strategies, 1):
        won = outcome == "healed" and number == len(strategies)
        events.step(900, 100, cost=cost, model=model, finish="stop").tool("edit").tool("pytest")
        verdict = {"outcome": "accepted"} if won else {"outcome": "rolled back", "fingerprint": f"after-{run}"}
        events.fact("iteration", iteration=number, title=f"Iteration {number}", strategy=strategy, **verdict)
    facts = {"command": "run", "iterations": len(strategies), "seconds": 10.0, "reason": f"It ended {outcome}."}
    facts |= {"error_kind": "AssertionError", "fingerprint": f"of-{run}", "findings": [f"test_{run}: assert 7 == 12"]}
    about = {"gen_ai.turn.end": True, "git.repo": repo, "gen_ai.request.model": model}
    return events.fact("end", about, outcome=outcome, **{"files": ["area.py"]} | facts | ending).events


def a_team():
    """Five runs with something to mend, three without, and two other agents."""
    stuck = ("direct", "root-cause", "rewrite")
    api = {"repo": "acme/api", "model": "large", "cost": 0.1, "error_kind": "KeyError"}
    report = "# Degraded\n\n## What to do next\n\nLook at `tax.py`."
    return [
        *heal_run("r1", "healed", days_ago=10, fingerprint="again"),
        *heal_run("r2", "healed", ("direct", "root-cause"), days_ago=2),
        *heal_run("r3", "degraded", stuck, days_ago=2, fingerprint="again", files=["tax.py"], message=report),
        *heal_run("r4", "healed", **api),
        *heal_run("r5", "degraded", **api),
        *heal_run("r6", "green", ()),
        *heal_run("r7", "error", ()),
        *heal_run("v1", "rejected", (), command="verify"),
        *Turn("codex", "c1").prompt("Mend the build").step(1000, 50, 800).tool("shell", "exit").tool("shell").events,
        *Turn("codex", "c1", 2).prompt("Go on").step(3000, 50, 2200).tool("patch", "exit").tool("shell").events,
        *Turn("codex", "c1", 3).prompt("Thanks").step(0, 0).step(0, 0, finish="stop").events,
        *Turn("cursor", "u1").prompt("Hello").tool("Read", milliseconds=None).events,
    ]
