"""heal's own time, beside plain pytest, a cold iteration and its peers."""
