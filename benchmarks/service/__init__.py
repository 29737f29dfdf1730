"""How quickly the team service acknowledges a message, and reaches its first model call."""
