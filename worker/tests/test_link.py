"""How the spool's events reach the dashboard."""

from iostrata_spec.protocol.events import Logged
from iostrata_worker.home import Home
from iostrata_worker.link import Link
from iostrata_worker.spool import Spool

LINE = Logged(step=None, at_ms=0, command="true", status=0, output="", duration_ms=1)


def test_a_drain_sends_the_whole_backlog_and_leaves_what_comes_meanwhile_for_the_next(tmp_path):
    spool, sizes = Spool(tmp_path / "spool"), []

    class BusyRun:
        def upload(self, batch):
            sizes.append(len(batch.bodies))
            spool.append(1, 1, LINE)

    for _ in range(700):
        spool.append(1, 1, LINE)
    link = Link(Home(tmp_path), BusyRun(), spool)
    link.drain()
    assert (sizes, spool.holds(1)) == ([500, 201], True)
    link.drain()
    assert sizes == [500, 201, 1]
