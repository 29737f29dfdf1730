"""Sends the local log to JSONL files, HTTP, Alibaba SLS and OpenTelemetry, apart from any run.

log -> backlog (by each sink's cursor) -> masking -> content switch -> sink
"""
