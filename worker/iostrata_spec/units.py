"""Sizes as people type and read them."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

KIB = 1024
MIB = KIB**2
GIB = KIB**3
LARGEST_SIZE = 4 * KIB**5

_SIZE = re.compile(r"(?P<number>\d[\d.,]*|[.,]\d+)(?:(?P<prefix>[kmgtp])(?P<suffix>ib?|b)?|b|bytes?)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


def parse_size(text: str) -> int:
    """`4k` and `4 KiB` are 4,096 bytes, as in fio and LVM; `4 kB` is 4,000."""
    match = _SIZE.fullmatch(re.sub(r"[\s_]", "", text[:64]).lower())
    not_a_size = ValueError(f"“{text[:64]}” is not a size. Write it like 4k, 512 MiB or 1.5G.")
    if not match:
        raise not_a_size
    number, prefix = match["number"], match["prefix"]
    if prefix and _AMBIGUOUS.fullmatch(number):
        whole, fraction = re.split("[.,]", number)
        raise ValueError(
            f"“{text}” could mean {whole}{fraction} or a little over {whole}. Use a smaller unit, with no separator."
        )
    if _GROUPED.fullmatch(number):
        number = number.replace(",", "")
    number = number.replace(",", ".")
    if number.count(".") > 1:
        raise not_a_size
    if not prefix and "." in number:
        raise ValueError(f"“{text}” needs a unit, such as MiB or GiB.")
    base = 1000 if match["suffix"] == "b" else KIB
    return int(Decimal(number) * (base ** ("kmgtp".index(prefix) + 1) if prefix else 1))


def _scaled(size_bytes: float) -> tuple[float, str]:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if size_bytes < KIB:
            return size_bytes, unit
        size_bytes /= KIB
    return size_bytes, "PiB"


def format_size(size_bytes: float) -> str:
    value, unit = _scaled(size_bytes)
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def exact_size(size_bytes: int) -> str:
    """The shortest spelling that `parse_size` reads back unchanged."""
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if size_bytes and size_bytes % KIB**power == 0:
            return f"{size_bytes // KIB**power} {unit}"
    return f"{size_bytes} B"


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def round_down(value: int, step: int) -> int:
    return value // step * step


def size_between(smallest: int, largest: int, multiple: int = 1, power_of_two: bool = False) -> BeforeValidator:
    """A validator for a size field, whose messages speak in units."""

    def read(value: object) -> int:
        if isinstance(value, str):
            value = parse_size(value)
        if not isinstance(value, int) or isinstance(value, bool):
            raise ValueError("Give a size such as 4k, 512 MiB or 1.5G.")
        if not smallest <= value <= largest:
            raise ValueError(
                f"{format_size(value)} is out of range: use {format_size(smallest)} to {format_size(largest)}."
            )
        if value % multiple or (power_of_two and value & (value - 1)):
            rule = "a power of two" if power_of_two else f"a multiple of {format_size(multiple)}"
            raise ValueError(f"{value:,} bytes is not {rule}. Binary units are written k, M, G or KiB, MiB, GiB.")
        return value

    return BeforeValidator(read)


Bytes = Annotated[int, WithJsonSchema({"type": ["integer", "string"], "format": "size"}, mode="validation")]
VolumeSize = Annotated[Bytes, size_between(MIB, LARGEST_SIZE)]
