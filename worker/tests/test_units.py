import pytest
from hypothesis import given
from hypothesis import strategies as st

from iostrata_spec.units import GIB, KIB, MIB, exact_size, parse_duration, parse_latency, parse_rate, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *(
            (text, 16 * KIB)
            for text in ("16k", "16K", " 16 KiB ", "16\xa0kib", "16Ki", "16384", "16,384", "16384 bytes")
        ),
        *((text, 1536 * MIB) for text in ("1.5G", "1,5G", "1,5 GiB", "1 536 MiB", "1,536.0 MiB")),
        ("240 MB", 240_000_000),
        (".5g", GIB // 2),
    ],
)
def test_sizes_are_read_as_people_type_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,500 MiB", "could mean"),
        ("1.500 MiB", "could mean"),
        ("1.5", "needs a unit"),
        ("-4k", "negative"),
        ("1.2.3G", "not a size"),
        ("", "not a size"),
    ],
)
def test_an_unclear_size_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_size(text)


@given(st.integers(0, 2**60))
def test_exact_sizes_read_back(size):
    assert parse_size(exact_size(size)) == size


@pytest.mark.parametrize(
    ("text", "bytes_per_s"),
    [
        ("240 MB/s", 240 * 10**6),
        ("240mb/s", 240 * 10**6),
        ("240 MBps", 240 * 10**6),
        ("4000k", 4000 * 1024),
        ("2,5 GiB/sec", 2560 * 1024**2),
        ("10 Gbit/s", 1250 * 10**6),
        ("800 Mbps", 100 * 10**6),
    ],
)
def test_rates_are_read_as_people_type_them(text, bytes_per_s):
    assert parse_rate(text) == bytes_per_s


def test_times_are_read_as_people_type_them():
    assert [parse_latency(text) for text in ("500 µs", "0,8ms", "2 MS")] == [500, 800, 2000]
    assert [parse_duration(text) for text in ("90", "10 min", "1.5h", "2 days")] == [90, 600, 5400, 172_800]
