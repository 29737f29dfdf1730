"""The line of figures that closes a run, in the terminal and in reports."""

from heal.evidence.diagnostic import count
from heal.loop.result import MOST_STORED_DIAGNOSTICS, Result


def figures(result: Result) -> str:
    usage = result.usage
    parts = [f"{result.passed} passing", f"{result.seconds:.1f} s"]
    if result.status == "degraded" and result.failing and not result.files:
        parts.insert(1, f"{len(result.failing)}{'+' * (len(result.failing) >= MOST_STORED_DIAGNOSTICS)} failing")
    if result.calls or result.repairs:
        parts.append(count(range(result.repairs), "iteration"))
    if any(step.strategy == "memory" for step in result.iterations):
        parts.append("a remembered fix")
    if result.edge_test_tries:
        parts.append(f"{count(range(result.edge_test_tries), 'round')} of edge tests")
    if result.calls:
        parts.append(f"{usage.input_tokens + usage.output_tokens:,} tokens")
        parts.append("price unknown" if usage.dollars is None else f"${usage.dollars:.4f}")
    return ", ".join(parts)
