"""A search for better settings: its plan, its steps, and its answers from a scripted host."""

import random

import pytest

from backend.tests.made_up import fio_output
from backend.tests.test_passes import Worker
from e2e.bench.tuning import BUDGET, simulate
from e2e.definitions import chain, disks, inventory, layer, plan, workload
from iostrata_server.analysis.tuning.history import History, Tried
from iostrata_spec.model import Refusal
from iostrata_spec.planning.rounds import Round
from iostrata_spec.planning.tuning_schedule import Attempt
from iostrata_spec.protocol.events import COUNTERS

DEEP = workload(depth=64, region_bytes="64M")
ISCSI = chain(
    disks(1),
    layer("iscsi_target", "target", command_depth=16),
    layer("iscsi_initiator", "initiator", queue_depth=8),
)
EVERYTHING = chain(
    disks(4),
    layer("mdraid", "md", level="raid5", bitmap=True),
    "crypt",
    "volume_group",
    "linear_lv",
    layer("iscsi_target", "target"),
    layer("iscsi_initiator", "initiator", header_digest=True),
    "multipath",
    "nvme_target",
    "nvme_initiator",
    "ext4",
)
LARGE_MIX = workload(read_percent=50, block_size_bytes="1M", direct=False, pattern="sequential")


def tuning(layers, load=DEEP, **options):
    host = inventory()
    for entry in host.allowed:
        entry.takes_a_scheduler = True
    return plan(layers, [load], {"here": host}, tuning=options)


def keys(planned):
    return [knob.key for knob in planned.plan.knobs]


def steps_to(planned, key, value=1):
    picks = tuple(value if own == key else 0 for own in keys(planned))
    *_, last = planned.followed_by([Round(9, attempt=Attempt("explore", picks))]).passes
    return [(step.kind, step.layers[0]) for step in last.steps.values()]


def test_only_settings_that_can_matter_are_offered_and_like_disks_change_as_one():
    reading = tuning(EVERYTHING)
    assert {"initiator.queue_depth", "crypt.no_read_workqueue", "d1.scheduler"} <= set(keys(reading))
    assert not {"md.stripe_cache_size", "target.max_burst_bytes", "d2.scheduler"} & set(keys(reading))
    assert next(knob.layers for knob in reading.plan.knobs if knob.key == "d1.scheduler") == ["d1", "d2", "d3", "d4"]


def test_safety_is_traded_only_where_the_user_opts_in():
    assert not any(knob.gives_up for knob in tuning(EVERYTHING, LARGE_MIX).plan.knobs)
    trading = tuning(EVERYTHING, LARGE_MIX, may_trade=["MD.Bitmap"])
    assert [knob.key for knob in trading.plan.knobs if knob.gives_up] == ["md.bitmap"]
    with pytest.raises(Refusal, match="cannot be tuned here"):
        tuning(ISCSI, may_trade=["target.chap"])


def test_a_range_is_read_as_typed_and_loses_values_that_the_workload_cannot_use():
    planned = tuning(ISCSI, ranges={"initiator.queue_depth": ["48", 8, 96]})
    assert planned.plan.knobs[0].values == [8, 48, 96]
    assert "crypt.sector_bytes" not in keys(tuning(chain(disks(1), "crypt"), workload(block_size_bytes=512)))


def test_only_what_a_change_needs_is_built_again():
    planned = tuning(chain(disks(1), "volume_group", "linear_lv", "iscsi_target", "iscsi_initiator"))
    trial = ("trial", "iscsi-initiator")
    assert steps_to(planned, "d1.scheduler") == [("retune", "d1"), trial]
    assert steps_to(planned, "iscsi-initiator.queue_depth") == [
        ("remove", "iscsi-initiator"),
        ("build", "iscsi-initiator"),
        trial,
    ]
    assert [kind for kind, _ in steps_to(tuning(chain(disks(1), "crypt", "xfs")), "crypt.same_cpu_crypt")] == [
        *("remove", "remove", "build", "build", "fill", "trial")
    ]


def test_a_drift_is_not_taken_for_a_gain():
    before = [Tried("baseline", (0, 0), 5.0), Tried("explore", (1, 0), 5.1), Tried("baseline", (0, 0), 5.0)]
    history = History([*before, Tried("baseline", (0, 0), 5.6), Tried("explore", (0, 1), 5.6)], 2)
    assert (history.ranked()[0], history.drift) == ((1, 0), pytest.approx(0.6))


def test_the_search_ends_near_the_best_within_its_budget():
    figures = simulate(range(5))
    assert figures["tuning_most_trials"] <= BUDGET
    assert (figures["tuning_near_best_percent"], figures["tuning_false_gain_percent"]) == (100, 0)


class IscsiHost(Worker):
    """Its disk takes 100 ms, and gives at most `cap` IOPS."""

    cap = 10_000

    def claim(self, run_id):
        self.noise, self.on_trial = random.Random(1), getattr(self, "on_trial", lambda step: None)
        return super().claim(run_id)

    def take(self, steps, _):
        for index, step in steps.items():
            knobs = zip(self.claimed["plan"]["knobs"], step["picks"], strict=False)
            chosen = {"initiator.queue_depth": 8, "target.command_depth": 16}
            chosen |= {knob["key"]: knob["values"][pick] for knob, pick in knobs}
            at = {"step": int(index), "at_ms": 10_000 * (int(index) + 1)}
            settings = {
                "initiator": {"device queue depth": str(chosen["initiator.queue_depth"]), "scheduler": "none"},
                "target": {"command depth": str(chosen["target.command_depth"])},
            }
            settings["initiator"]["scheduler"] = chosen.get("initiator.scheduler") or "none"
            events = [{"type": "step_started", **at}]
            if step["kind"] == "trial":
                self.on_trial(step)
                sent = min(64, chosen["initiator.queue_depth"], chosen["target.command_depth"])
                iops = min(self.cap, 10 * (64 if step["purpose"] == "bare" else sent)) * self.noise.gauss(1, 0.005)
                counted = {"reads": iops, "sectors_read": 8 * iops, "read_ms": 64_000, "weighted_ms": 64_000}
                counters = {step["layers"][0]: [round(counted.get(name, 0)) for name in COUNTERS["device"]]}
                trial = {"type": "trial_ended", "started_ms": at["at_ms"], "ended_ms": at["at_ms"] + 1000, **at}
                printed = {"job_file": "", "output": fio_output(iops), "errors": "", "status": 0}
                events.append(trial | printed | {"interrupted": False, "counters": counters})
            reported = settings.get(step["layers"][0], {}) if step["kind"] in ("build", "retune") else {}
            self.send(*events, {"type": "step_ended", "state": "done", "settings": reported, **at})

    def tune(self):
        earlier = self.launch(ISCSI, DEEP)
        self.server.call("POST", f"/runs/{earlier}/cancel")
        return self.server.launch(self.server.get(f"/runs/{earlier}/tuning"))


def test_it_lifts_one_limit_after_another_and_quotes_only_fresh_trials(host, server, tmp_path):
    worker = IscsiHost(host)
    run_id = worker.tune()
    result = worker.carry_out(run_id, None)
    found = result["tuning"]
    assert [(step["purpose"], round(step["figure"], -1)) for step in found["steps"][2:5]] == [
        *(("baseline", 80), ("evidence", 160), ("evidence", 640))
    ]
    assert [(own["layer"], own["before"], own["after"]) for own in found["settings"]] == [
        *(("initiator", 8, 64), ("target", 16, 64))
    ]
    assert [round(own["change"]["change_percent"], -2) for own in found["settings"]] == [700, 300]
    assert (found["status"], found["gain_percent"]) == ("confirmed", pytest.approx(700, rel=0.02))
    fresh = {step["step"] for step in found["steps"] if step["purpose"] == "confirm"}
    assert {trial["step"] for trial in result["trials"] if trial["layer"] in ("before", "after")} == fresh
    assert [setting.partition(" (")[0] for piece in result["configuration"] for setting in piece["settings"]] == [
        *("default_cmdsn_depth = 64", "cmdsn_depth = 64", "node.session.queue_depth = 64")
    ]
    steps = server.get(f"/runs/{run_id}")["steps"]
    assert [step["layers"] for step in steps[-3:]] == [["initiator"], ["target"], ["d1"]]
    assert server.command("export", str(run_id), "-o", str(tmp_path / "run.md")).returncode == 0
    assert "    record --op update --name 'node.session.queue_depth'" in (tmp_path / "run.md").read_text()


def test_nothing_helps_a_disk_that_is_the_limit(host):
    worker = IscsiHost(host)
    worker.cap = 60
    result = worker.carry_out(worker.tune(), None)
    assert (result["tuning"]["status"], result["tuning"]["settings"], result["configuration"]) == (
        "nothing-helped",
        [],
        [],
    )
    assert len(result["tuning"]["steps"]) < 10


def test_a_search_that_is_cancelled_keeps_its_best_and_quotes_no_gain(host, server):
    class Cancelled(Exception):
        pass

    def cancel(step):
        if step["purpose"] == "without":
            raise Cancelled

    worker = IscsiHost(host)
    worker.on_trial = cancel
    run_id = worker.tune()
    with pytest.raises(Cancelled):
        worker.carry_out(run_id, None)
    worker.send({"type": "finished", "outcome": "cancelled"})
    result = server.get(f"/runs/{run_id}/result")
    assert (result["tuning"]["status"], result["tuning"]["gain_percent"], result["changes"]) == (
        "unconfirmed",
        None,
        [],
    )
    assert (len(result["tuning"]["settings"]), bool(result["configuration"])) == (2, True)
    assert server.get(f"/runs/{run_id}")["remainder"] is None


def test_a_search_that_was_told_to_stop_is_never_again_shown_as_searching(host, server):
    worker, searching = IscsiHost(host), []
    run_id = worker.tune()

    def stop_at_the_first_change(step):
        if step["purpose"] not in ("bare", "baseline"):
            searching.append(server.get(f"/runs/{run_id}/progress")["searching"])
            server.call("POST", f"/runs/{run_id}/release")

    worker.on_trial = stop_at_the_first_change
    worker.carry_out(run_id, None)
    assert (searching[0], set(searching[1:])) == (True, {False})


def test_a_search_with_no_time_to_try_anything_cannot_tell(host, server):
    worker = IscsiHost(host)
    run_id = worker.tune()
    server.call("POST", f"/runs/{run_id}/release")
    result = worker.carry_out(run_id, None)
    assert (result["tuning"]["status"], result["findings"][0]["text"][:11]) == ("cannot-tell", "Cannot tell")
    assert "give it more time" in result["findings"][0]["text"]


def test_a_scratch_filesystem_moves_from_the_bare_disk_to_the_top():
    planned = plan(ISCSI, [DEEP], tuning={}, through="ext4")
    steps = [(step.kind, step.layers[0]) for step in planned.passes[-1].steps.values()]
    bare, top = (own.id for own in planned.variant.build.scratch)
    assert steps == [
        *(("remove", bare), ("build", "target"), ("build", "initiator"), ("build", top), ("fill", top), ("trial", top))
    ]
