import pytest

from e2e.instance import Dashboard
from e2e.lab.guest import Guest
from e2e.replayed_tests.engineer import Engineer
from e2e.replayed_tests.tape import Tape, file_of
from e2e.replayed_tests.taped import AbsentGuest, TapedBench, TapedWatcher


@pytest.fixture(scope="session")
def dashboard(tmp_path_factory):
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as dashboard:
        yield dashboard


@pytest.fixture(scope="session")
def guest(request, dashboard):
    if request.config.getoption("record"):
        with Guest(dashboard) as guest:
            yield guest
    else:
        yield AbsentGuest(dashboard)


@pytest.fixture
def tape(request):
    is_recording = request.config.getoption("record")
    tape = Tape(file_of(request.node), is_recording)
    yield tape
    if is_recording:
        tape.save()


@pytest.fixture
def lab(guest, tape):
    return TapedBench(guest, tape)


@pytest.fixture
def watcher(guest, tape):
    return TapedWatcher(guest, tape)


@pytest.fixture
def engineer(lab, page):
    engineer = Engineer(lab, page)
    yield engineer
    engineer.leaves()
