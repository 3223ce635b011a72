"""Sizes, rates and times as people type and read them."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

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
    if text.strip().startswith(("-", "−")):
        raise ValueError(f"“{text[:64]}” is negative. Give a size above zero.")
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


def parse_rate(text: str) -> int:
    """Bytes a second, from `240 MB/s`, `4000k` or `10 Gbit/s`."""
    compact = re.sub(r"[\s_]", "", text[:64])
    if re.fullmatch(r"[\d.,]*[1-9][\d.,]*", compact):
        raise ValueError(f"“{text[:64]}” needs a unit, such as MB/s or MiB/s.")
    if compact.startswith(("-", "−")):
        raise ValueError(f"“{text[:64]}” is negative. Give a rate above zero.")
    if re.search(r"[KMGT]b/s$", compact):
        raise ValueError(f"“{text[:64]}” could be bits or bytes. Write MB/s for bytes, or Mbit/s for bits.")
    in_bits, bits = re.subn(r"((?i:bits?(/s|ps)?)|bps)$", "b", compact)
    try:
        return parse_size(in_bits) // 8 if bits else parse_size(re.sub(r"(?i)(/s(ec)?|ps)$", "", compact))
    except ValueError as error:
        if "could mean" in str(error):
            raise
        raise ValueError(f"“{text[:64]}” is not a rate. Write it like 240 MB/s or 4000k.") from None


def parse_amount(text: str, units: Mapping[str, float], example: str) -> float:
    """A number times one of `units`, in which "" stands for no unit."""
    match = re.fullmatch(r"([-−]?)(\d[\d.,]*|[.,]\d+)(.*)", re.sub(r"[\s_']", "", text[:64]).lower())
    if match and not match[3] and "" not in units:
        raise ValueError(f"“{text[:64]}” needs a unit. Write it like {example}.")
    number = match[2] if match else ""
    if "," in number and _AMBIGUOUS.fullmatch(number) and match and match[3] not in ("", "iops"):
        raise ValueError(f"“{text[:64]}” could have a decimal or a thousands separator. Write it without one.")
    number = number.replace(",", "" if _GROUPED.fullmatch(number) else ".")
    if not match or match[3] not in units or number.count(".") > 1:
        raise ValueError(f"“{text[:64]}” is not understood. Write it like {example}.")
    return float(number) * units[match[3]] * (-1 if match[1] else 1)


def parse_latency(text: str) -> float:
    micro = dict.fromkeys(("us", "µs", "μs", "usec"), 1)
    return parse_amount(text, {"ns": 0.001, **micro, "ms": 1000, "msec": 1000, "s": 1e6}, "500 µs or 2 ms")


def parse_duration(text: str) -> int:
    names = {1: " s sec second seconds", 60: "m min minute minutes", 3600: "h hr hour hours", 86400: "d day days"}
    units = {name: seconds for seconds, spellings in names.items() for name in spellings.split(" ")}
    return round(parse_amount(text, units, "90 s, 10 min or 2 h"))


def format_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:,.1f} days"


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


def rate_between(lowest: int, highest: int) -> BeforeValidator:
    def read(value: object) -> int:
        if isinstance(value, str):
            value = parse_rate(value)
        if not isinstance(value, int) or isinstance(value, bool):
            raise ValueError("Give a rate such as 240 MB/s or 4000k.")
        if not lowest <= value <= highest:
            raise ValueError(
                f"{format_size(value)}/s is out of range: use {format_size(lowest)}/s to {format_size(highest)}/s."
            )
        return value

    return BeforeValidator(read)


BytesPerS = Annotated[int, WithJsonSchema({"type": ["integer", "string"], "format": "rate"}, mode="validation")]
Bytes = Annotated[int, WithJsonSchema({"type": ["integer", "string"], "format": "size"}, mode="validation")]
VolumeSize = Annotated[Bytes, size_between(MIB, LARGEST_SIZE)]
Microseconds = Annotated[
    float,
    WithJsonSchema({"type": ["number", "string"], "format": "latency"}, mode="validation"),
    BeforeValidator(lambda value: parse_latency(value) if isinstance(value, str) else value),
    Field(gt=0, le=3.6e9),
]
Seconds = Annotated[
    int,
    WithJsonSchema({"type": ["integer", "string"], "format": "duration"}, mode="validation"),
    BeforeValidator(lambda value: parse_duration(value) if isinstance(value, str) else value),
    Field(ge=1, le=90 * 24 * 3600),
]
