"""How fast heal collects agents' logs, and answers on a million events."""
