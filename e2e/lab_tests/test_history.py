"""Debian's own Prometheus, node_exporter and sadc record faults in a guest, and their history leads to them."""

import json
import tarfile

import pytest

from backend.tests.histories import FILES, RECORDED, History, command, serving
from e2e.lab_tests.recorders import ScrapedGuest, keep_samples, play_faults, prometheus

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def history(dashboard, tmp_path_factory, pytestconfig):
    folder, guest = tmp_path_factory.mktemp("history"), ScrapedGuest(dashboard)
    with prometheus(folder, guest.exporter_port) as url:
        with guest:
            play_faults(guest, folder)
        keep_samples(url, folder)
        if pytestconfig.getoption("--record"):
            with tarfile.open(RECORDED, "w:xz") as archive:
                for name in FILES:
                    archive.add(folder / name, name)
        yield History(folder, url)


def test_prometheus_names_the_layer_that_a_live_watch_did(history):
    history.check_that_prometheus_names_the_layer_that_the_watch_did()


def test_an_sa_file_leads_to_the_slow_disk_and_its_time(history):
    history.check_that_the_sa_file_leads_to_the_slow_disk_and_its_time()


def test_the_server_that_replays_these_samples_answers_as_prometheus_does(history):
    with serving(json.loads((history.folder / "samples.json").read_text())) as url:
        for span in history.truth["spans"].keys() - {"gap"}:
            assert History(history.folder, url).diagnosed(span) == history.diagnosed(span)


def test_an_odd_name_stays_text_in_prometheus_too(history):
    refused = command(*history.asking("all"), "--instance", 'a"} or up{b=\\"é')
    assert "there is no instance" in refused.output
    assert "lab:9100" in refused.output
