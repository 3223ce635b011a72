import pytest

from e2e.instance import Dashboard


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    """With its local worker, which may use only its own scratch directory."""
    with Dashboard(tmp_path_factory.mktemp("data")) as dashboard:
        yield dashboard
