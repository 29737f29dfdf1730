"""What can go wrong with the language server."""


class LspError(Exception):
    """pyright could not start, is stuck, or keeps dying."""


class ServerDied(LspError):
    """The process ended. A new one may well answer."""
