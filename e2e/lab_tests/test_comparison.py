import json

import pytest

from e2e.definitions import READ, chain, disks, layer


@pytest.mark.full
def test_more_stripes_compare_as_better_and_the_gate_fails_the_other_way(lab):
    def striped(count):
        stack = chain(disks(4), "volume_group", layer("striped_lv", stripes=count))
        return str(lab.measure(stack, READ | {"depth": 32, "runtime_s": 2}, rounds=3, measure=["striped-lv"]).run["id"])

    two, four = striped(2), striped(4)
    done = lab.dashboard.command("compare", two, four, "--fail-on-regression", "--json")
    comparison = json.loads(done.stdout)
    (change,) = (each for each in comparison["changes"] if each["primary"])
    assert (done.returncode, change["verdict"]) == (0, "better")
    assert change["change_percent"] == pytest.approx(100, abs=30)
    assert comparison["differences"][0] == {"section": "Striped LV", "name": "stripes", "values": ["2", "4"]}
    assert lab.dashboard.command("compare", four, two, "--fail-on-regression").returncode == 1
