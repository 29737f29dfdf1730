"""Measurements of heal. Run each from the repository root with `python -m benchmarks.NAME`."""
