"""Numbers as fio and iostat print them, and as people retype them."""

import re

NUMBER = r"\d{1,20}(?:[.,]\d{1,20}){0,4}"
_GROUPED_BY_COMMAS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_GROUPED_BY_POINTS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+,\d+")
_LARGEST = 1e20


def plain(number: str) -> str:
    """With a decimal point and no grouping. Neither tool prints three decimals, so 1,234 is over a thousand."""
    if "," not in number:
        return number
    if _GROUPED_BY_COMMAS.fullmatch(number):
        return number.replace(",", "")
    if _GROUPED_BY_POINTS.fullmatch(number):
        number = number.replace(".", "")
    return number.replace(",", ".")


def measure(value: object) -> float | None:
    """None for whatever cannot be a measurement: nan, a negative, a word."""
    if isinstance(value, str):
        try:
            value = float(plain(value.strip().removesuffix("%")))
        except ValueError:
            return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value < _LARGEST else None


def count(value: object) -> int | None:
    number = measure(value)
    return None if number is None else int(number)


def power_of(prefix: str) -> int:
    """1 for k, 2 for M and so on; 0 for no prefix."""
    return "kmgtpe".find(prefix.lower()) + 1 if prefix else 0
