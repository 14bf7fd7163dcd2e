"""Amounts are whole cents, so that sums are exact."""

import re

_AMOUNT = re.compile(r"(-?\d{1,3}(?:,\d{3})+|-?\d+)(?:\.(\d{1,2}))?")


def parse_cents(text: str) -> int:
    """Reads an amount such as 1,204.50."""
    match = _AMOUNT.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not an amount; write it like 1,204.50")
    units, fraction = match.groups("")
    return int(units.replace(",", "")) * 100 + int(fraction.ljust(2, "0"))


def format_cents(cents: int) -> str:
    units, fraction = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}{units}.{fraction:02}"
