"""The user's project: its interpreter, its files as they stood, and patches to them."""
