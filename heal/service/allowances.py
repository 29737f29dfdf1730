"""How much may be spent and run at once. These hold across all workers."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field


class Table(BaseModel):
    """A table of the service's file. Keys are written with hyphens or underscores, and an unknown one is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        populate_by_name=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )


class Period(StrEnum):
    """When a budget starts afresh, by the calendar in UTC."""

    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    EVER = "ever"


class Budget(Table):
    """What is left out is not limited."""

    calls: int | None = Field(default=None, ge=0)
    dollars: float | None = Field(default=None, ge=0)
    period: Period = Period.DAY


class Limits(Table):
    """The service's own `[limits]`."""

    budget: Budget = Budget(calls=5000)
    """For all tenants together."""
    turns: int = Field(default=16, ge=1)
    """At once."""


class TenantLimits(Table):
    """A tenant's `limits`."""

    budget: Budget = Budget(calls=1000)
    thread_budget: Budget = Budget(calls=100)
    """For each of its threads."""
    turns: int = Field(default=4, ge=1)
    """At once."""
    waiting: int = Field(default=20, ge=1, le=100)
    """Messages in a thread's queue. Any more are refused, in the thread."""
