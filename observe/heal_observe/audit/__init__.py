"""Finds the risky things that agents did, in the stored events. Logged commands are parsed, and never run."""

from heal_observe.audit.cache import forget_findings, refresh
from heal_observe.audit.finding import Category, Entity, Evidence, Finding, Severity
from heal_observe.audit.queries import Coverage, Filter, Findings, Risk, open_findings

__all__ = [
    "Category",
    "Coverage",
    "Entity",
    "Evidence",
    "Filter",
    "Finding",
    "Findings",
    "Risk",
    "Severity",
    "forget_findings",
    "open_findings",
    "refresh",
]
