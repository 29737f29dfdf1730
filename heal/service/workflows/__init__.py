"""The Temporal workflows: one for each thread, one for the slots, and one for the budgets. None of them ever ends."""
