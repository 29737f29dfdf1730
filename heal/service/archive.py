"""Where snapshots and reports are kept: a folder, or an S3-compatible store."""

import contextlib
import re
from collections.abc import Generator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from heal.errors import HealError
from heal.loop.home import heal_home
from heal.service.configuration import SnapshotSettings
from heal.service.messages import Thread
from heal.service.workflows.records import name_of

SNAPSHOT, REPORT = "snapshot.json.gz", "report.md"
_OWN_KEY = re.compile(rf"[\w-]+/[0-9a-f]{{20}}/\d+/({SNAPSHOT}|{REPORT})")


class ArchiveFailed(HealError):
    """It may pass."""


def key_of(thread: Thread, turn: int, name: str) -> str:
    return f"{thread.tenant}/{name_of(thread)}/{turn}/{name}"


class Archive:
    def __init__(self, settings: SnapshotSettings) -> None:
        self._location = settings.location or str(heal_home() / "service" / "archive")
        self._kept = timedelta(days=settings.keep_days)
        with self._explained():
            self._store = _bucket(self._location, settings) if "://" in self._location else _folder(self._location)

    async def get(self, key: str) -> bytes | None:
        with self._explained(), contextlib.suppress(FileNotFoundError):
            return bytes(await (await self._store.get_async(key)).bytes_async())
        return None

    async def put(self, key: str, content: bytes) -> None:
        with self._explained():
            await self._store.put_async(key, content)

    async def report(self, key: str | None) -> str:
        return ((key and await self.get(key)) or b"").decode(errors="replace")

    async def expire(self) -> None:
        """Whatever else shares the folder or the bucket stays. Another worker may be doing the same."""
        oldest = datetime.now(UTC) - self._kept
        with self._explained():
            async for entries in self._store.list():  # pyright: ignore[reportUnknownMemberType]
                for entry in entries:
                    if entry["last_modified"] < oldest and _OWN_KEY.fullmatch(entry["path"]):
                        with contextlib.suppress(FileNotFoundError):
                            await self._store.delete_async(entry["path"])

    @contextlib.contextmanager
    def _explained(self) -> Generator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            said = " ".join(str(error).partition("\n\nDebug source")[0].split())[:300]
            raise ArchiveFailed(f"snapshots.location, {self._location}, cannot be used: {said}") from None


def _folder(location: str) -> LocalStore:
    folder = Path(location).expanduser()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return LocalStore(folder, automatic_cleanup=True)


def _bucket(location: str, settings: SnapshotSettings) -> S3Store:
    if not location.startswith("s3://"):
        raise HealError("snapshots.location must be a folder, or s3://bucket/prefix")
    given: dict[str, Any] = {
        "endpoint": settings.endpoint,
        "region": settings.region,
        "access_key_id": settings.access_key_env and settings.access_key_env.read(),
        "secret_access_key": settings.secret_key_env and settings.secret_key_env.read(),
    }
    is_plain = (settings.endpoint or "").startswith("http://")
    chosen = {name: value for name, value in given.items() if value}
    return S3Store.from_url(location, client_options={"allow_http": is_plain}, **chosen)
