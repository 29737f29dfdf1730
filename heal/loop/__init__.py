"""The controller, and the decisions that steer it."""
