import pytest
from hypothesis import given
from hypothesis import strategies as st

from iostrata_spec.units import GIB, KIB, MIB, exact_size, parse_size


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
        ("-4k", "not a size"),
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
