"""Masks personal data, under LoongSuite Pilot's type names and placeholders. Each scan is linear."""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    placeholder: str
    pattern: str
    plausible: Callable[[str], object] = bool

    def mask(self, text: str) -> str:
        return re.sub(self.pattern, lambda match: self.placeholder if self.plausible(match[0]) else match[0], text)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _passes_iso_7064(number: str) -> bool:
    return sum((10 if sign in "Xx" else int(sign)) << place for place, sign in enumerate(reversed(number))) % 11 == 1


def _is_a_host(address: str) -> bool:
    return all(int(part) < 256 for part in address.split(".")) and not address.startswith(("127.", "0."))


def _number(pattern: str) -> str:
    """Not as a part of a name, a hash or a fraction."""
    return rf"(?a)(?<![\w.]){pattern}(?!\w|\.\d)"


PERSONAL = {
    "email": Rule("[EMAIL_MASKED]", r"(?a)(?<![\w.%+-])[\w%][\w.%+-]*+@(?:[A-Za-z0-9-]++\.){1,8}[A-Za-z]{2,}+"),
    "ipAddress": Rule("[IP_ADDRESS_MASKED]", _number(r"\d{1,3}(?:\.\d{1,3}){3}"), _is_a_host),
    "idCard": Rule("[IDCARD_MASKED]", _number(r"[1-9]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]"), _passes_iso_7064),
    "bankCard": Rule("[CREDIT_CARD_MASKED]", _number(r"[3-6]\d{3}(?:\d{11,15}|(?:[ -]\d{4}){3})"), _passes_luhn),
    "phone": Rule("[PHONE_MASKED]", _number(r"(?:\+[1-9]\d{9,14}|1[3-9]\d{9})")),
}
