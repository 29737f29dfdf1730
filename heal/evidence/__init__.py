"""What went wrong and where, from tests, spans and pyright."""
