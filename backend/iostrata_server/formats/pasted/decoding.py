"""From a file's bytes to its text."""

from charset_normalizer import from_bytes

# UTF-16 and UTF-32 count only with a byte order mark. Latin-1 fits any bytes, so there is always an answer.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def decode(data: bytes) -> str:
    # With no sample to judge, the first encoding that fits wins. Tables of figures would be judged as noise.
    return str(from_bytes(data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best())
