"""A jail's one way out: `relay.py PORT SOCKET COMMAND...` joins a local port to a Unix socket while COMMAND runs."""

import asyncio
import sys
from contextlib import closing, suppress


async def _pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(ConnectionError):
        while data := await source.read(65536):
            sink.write(data)
            await sink.drain()


async def main(port: str, socket: str, *command: str) -> int:
    async def join(from_agent: asyncio.StreamReader, to_agent: asyncio.StreamWriter) -> None:
        from_meter, to_meter = await asyncio.open_unix_connection(socket)
        await asyncio.gather(_pour(from_agent, to_meter), _pour(from_meter, to_agent))

    with closing(await asyncio.start_server(join, "127.0.0.1", int(port))):
        agent = await asyncio.create_subprocess_exec(*command)
        return await agent.wait()


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
