import fcntl
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """No test runs beside one whose trials its I/O would rightly invalidate, or one whose guests need both cores."""
    with Path(__file__).open() as turn:
        if hasattr(item.config, "workerinput") and {"tmp_path", "tmp_path_factory"} & set(item.fixturenames):
            is_alone = item.get_closest_marker("quiet_disk") or item.get_closest_marker("both_cores")
            fcntl.flock(turn, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        try:
            return (yield)
        finally:
            fcntl.flock(turn, fcntl.LOCK_UN)
