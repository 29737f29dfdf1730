"""From a thread's message and its run so far, the settings of the next turn: what `heal resume` would make of it."""

from dataclasses import replace
from pathlib import Path

from heal.loop.follow_ups import NextTurn
from heal.loop.result import Earlier
from heal.loop.runs import RunFolder
from heal.loop.settings import CAPS, Settings
from heal.service.messages import Intent
from heal.service.turn.protocol import Job


def next_turn(job: Job, run: RunFolder, root: Path, is_retry: bool) -> tuple[Settings, NextTurn]:
    message = job.order.message
    text, wants_plan = message.text or None, message.intent is Intent.PLAN
    settings = Settings(root, sandbox="docker", build=True, tenant=message.thread.tenant, **job.settings)
    settings = replace(settings, plan=settings.plan or wants_plan)
    if not (last := run.load_if_readable()):
        return replace(settings, task=text), NextTurn(text)

    turn = NextTurn.after(last, None if is_retry else text)
    # The journal may have no plan to replay. And with no words to add, its replies would only fail again.
    is_bare = message.intent is Intent.WORK and not text and not last.awaits_approval
    starts_over = is_bare or (wants_plan and not last.settings["plan"])
    if is_retry:
        settings = replace(settings, **{name: last.settings[name] for name in (*CAPS, "plan")})
    elif last.status.exit_code and starts_over:
        run.journal.unlink(missing_ok=True)
        settings = replace(settings, plan=settings.plan or last.settings["plan"])
        turn = NextTurn("\n".join(filter(None, [Earlier.of(last).request, text])) or None, None, turn.earlier)
    elif last.status.exit_code:  # The caps count what is replayed, and each message gets them afresh.
        settings = replace(
            settings,
            plan=last.settings["plan"],
            max_calls=settings.max_calls + last.calls,
            max_tokens=settings.max_tokens + last.usage.input_tokens + last.usage.output_tokens,
            max_dollars=settings.max_dollars + (last.usage.dollars or 0),
        )
    return replace(settings, task=turn.task), turn
