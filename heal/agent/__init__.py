"""The model: what it is shown, what it may do, and how its replies become edits."""
