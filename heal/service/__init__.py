"""heal for a team: channels take mentions, Temporal orders them by thread, and workers run the loop."""
