"""The event schema that heal shares with other coding agents, and masking."""
