"""Numbers, times and lists as they stand in sentences."""

from collections.abc import Sequence

from iostrata_spec.units import format_size


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def duration(microseconds: float) -> str:
    if microseconds >= 1e6:
        return f"{number(microseconds / 1e6)} s"
    return f"{number(microseconds / 1000)} ms" if microseconds >= 1000 else f"{number(microseconds)} µs"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def rate(bytes_per_s: float) -> str:
    return f"{format_size(bytes_per_s)}/s"


def some(names: Sequence[str], separator: str = ", ", most: int = 4) -> str:
    more = f"{separator}and {len(names) - most + 1} more" if len(names) > most else ""
    return separator.join(names[: most - 1] if more else names) + more


def for_a_terminal(text: str) -> str:
    """Names and messages from elsewhere must not steer it."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
