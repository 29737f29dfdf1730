"""A real gateway on a thread of its own, before a desk that only remembers."""

import asyncio
import contextlib
import threading

from heal.service.gateway import open_gateway
from heal.service.messages import Progress, Unavailable


class MemoryDesk:
    def __init__(self):
        self.messages, self.answers, self.is_up = [], {}, True
        self.respond = None
        """Makes the answer to each message."""

    async def accept(self, message):
        if not self.is_up:
            raise Unavailable
        if not any((each.thread, each.id) == (message.thread, message.id) for each in self.messages):
            self.messages.append(message)
            self.answers.setdefault(message.thread, []).extend([self.respond(message)] if self.respond else [])

    async def progress(self, thread):
        if not self.is_up:
            raise Unavailable
        return Progress(False, 0, tuple(self.answers[thread])) if thread in self.answers else None

    async def is_healthy(self):
        return self.is_up


@contextlib.contextmanager
def running_gateway(configuration, desk):
    """Yields its address."""
    loop, gateway = asyncio.new_event_loop(), open_gateway(configuration, desk)
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        url = asyncio.run_coroutine_threadsafe(gateway.__aenter__(), loop).result()
        try:
            yield url
        finally:
            asyncio.run_coroutine_threadsafe(gateway.__aexit__(None, None, None), loop).result(30)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
