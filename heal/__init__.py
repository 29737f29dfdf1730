"""A self-healing agent loop. Start reading at heal/loop/controller.py."""
