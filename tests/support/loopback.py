"""The server under each platform's stand-in. A fault in the stand-in itself fails the test when it closes."""

import threading
from http.server import ThreadingHTTPServer


class LoopbackHost:
    def __init__(self, exchange):
        """`exchange` handles one connection, and is given this host first."""
        self._exchange, self.errors = exchange, []

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *connection: self._exchange(self, *connection))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.errors, self.errors
