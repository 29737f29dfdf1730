"""Times `heal analyze` on very long trajectories, and measures what `heal compress` removes."""
