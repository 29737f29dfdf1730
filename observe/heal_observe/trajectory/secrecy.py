"""Masks a trajectory as it is loaded, before any cut can split a secret."""

import re
from dataclasses import replace
from functools import cache
from typing import Any

from heal_observe.collect.sieve import Sieve
from heal_observe.configuration import Configuration
from heal_observe.policy import Policy
from heal_observe.store.columns import parse_json

_SEQUENCE_IN_JSON = re.compile(rb"\\(?:(\\)|u001[bB]\[[0-9;?]*[A-Za-z])")  # An escaped backslash is passed over.


class Veil:
    """Hides every kind of secret, and the user's own patterns, whatever the log was allowed to keep."""

    def __init__(self) -> None:
        configuration = Configuration.load()
        variables = {**configuration.variables, "HEAL_MASK": "all"}
        self.sieve = Sieve(replace(Policy.load(replace(configuration, variables=variables)), capture={}))
        self.name = cache(self.text)
        """For the few texts that come again and again."""

    def parse(self, encoded: bytes) -> Any:
        # `grep --color` splits a secret, which would be whole once it is printed plain.
        if b"u001b[" in encoded or b"u001B[" in encoded:
            encoded = _SEQUENCE_IN_JSON.sub(rb"\1\1", encoded)
        return self.sieve.mask(parse_json(encoded)) if self.sieve.suspects(encoded) else parse_json(encoded)

    def text(self, text: str | None) -> str:
        return self.sieve.mask(text) if text else ""
