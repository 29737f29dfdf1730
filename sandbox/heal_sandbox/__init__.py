"""Runs pytest in isolation, and returns results, coverage and spans."""
