"""A self-healing agent loop. Start reading at heal/loop/controller.py."""

__version__ = "0.1.0"
