"""A language-server client for pyright."""
