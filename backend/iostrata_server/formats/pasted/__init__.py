"""Readers of the fio and iostat text that people paste. `read_text` and `read_bytes` are the way in."""

from iostrata_server.formats.pasted.cleaning import clean, split_lines
from iostrata_server.formats.pasted.decoding import decode
from iostrata_server.formats.pasted.iostat_averages import DeviceAverage, average_devices
from iostrata_server.formats.pasted.model import Reading
from iostrata_server.formats.pasted.reading import MOST_BYTES, read_bytes, read_text

__all__ = [
    "MOST_BYTES",
    "DeviceAverage",
    "Reading",
    "average_devices",
    "clean",
    "decode",
    "read_bytes",
    "read_text",
    "split_lines",
]
