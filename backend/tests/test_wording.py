import pytest

from iostrata_server.analysis.wording import span


@pytest.mark.parametrize(
    ("interval", "text"),
    [((-81.2, -74.4), "74 to 81%"), ((-76.43, -75.78), "75.7 to 76.5%"), ((3.21, 3.24), "3.2 to 3.3%")],
)
def test_an_interval_never_rounds_to_a_point(interval, text):
    assert span(interval) == text
