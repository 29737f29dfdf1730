"""The `[worker]` table: what each worker keeps and runs on its own machine."""

from pydantic import Field

from heal.service.allowances import Table


class WorkerSettings(Table):
    turns: int = Field(default=2, ge=1)
    """At once."""
    live_sandboxes: int = Field(default=4, ge=0)
    """Idle threads whose sandboxes stay up for a follow-up. The longest idle goes first."""
    idle_seconds: float = Field(default=900, gt=0)
    """How long each of those stays."""
    heartbeat_seconds: float = Field(default=30, ge=1)
    """A worker that is silent for so long is taken for dead, and its turn goes to another."""
    host: str = "127.0.0.1"
    port: int = Field(default=9464, ge=0, le=65535)
    """Of /healthz and /metrics. 0 takes any free one."""
