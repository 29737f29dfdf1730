"""Reads other coding agents' logs into the store, as events of the one schema."""
