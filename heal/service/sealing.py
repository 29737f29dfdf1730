"""Encrypts what heal stores in its own Temporal server, which any user of the machine can reach."""

import os
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadCodec

KEY_BYTES = 32
_NONCE_BYTES = 12
_ENCODING = b"binary/heal-sealed-1"


class Seal(PayloadCodec):
    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [*map(self._sealed, payloads)]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [*map(self._opened, payloads)]

    def _sealed(self, payload: Payload) -> Payload:
        nonce = os.urandom(_NONCE_BYTES)
        data = nonce + self._cipher.encrypt(nonce, payload.SerializeToString(), None)
        return Payload(metadata={"encoding": _ENCODING}, data=data)

    def _opened(self, payload: Payload) -> Payload:
        """Another's becomes one that nothing reads. Such a signal is dropped, where an error would stall its thread."""
        nonce, data = payload.data[:_NONCE_BYTES], payload.data[_NONCE_BYTES:]
        try:
            return Payload.FromString(self._cipher.decrypt(nonce, data, None))
        except (InvalidTag, ValueError):
            return Payload(metadata={"encoding": b"binary/not-from-heal"})
