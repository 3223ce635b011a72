"""Short ways to write run definitions in tests."""

from dataclasses import dataclass, replace

from iostrata_spec.inventory import Inventory
from iostrata_spec.layers import KINDS
from iostrata_spec.planning.plan import Pass, Plan, steps_in
from iostrata_spec.planning.planner import plan_run
from iostrata_spec.planning.rounds import Round
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.schedule import schedule


def layer(kind, id=None, on=None, **settings):
    return {"kind": kind, "id": id or kind.replace("_", "-"), **settings} | ({} if on is None else {"on": on})


def chain(*layers):
    """Puts each layer on the one before, unless it says what it sits on. A list stands side by side."""
    stacked, beneath = [], []
    for tier in layers:
        tier = tier if isinstance(tier, list) else [tier]
        stacked += [{"on": beneath} | (layer(each) if isinstance(each, str) else each) for each in tier]
        beneath = [each["id"] for each in stacked[-len(tier) :]]
    return stacked


def disks(count):
    return [layer("disk", f"d{number}") for number in range(1, count + 1)]


def workload(name="read", **options):
    return {"name": name, "region_bytes": "16M", "runtime_s": 1, "ramp_s": 0, "depth": 8} | options


READ = workload("read")
WRITE = workload("write", read_percent=0)
MIX = workload("mix", read_percent=50)


def definition(layers, workloads=(MIX,), **options):
    return {"topology": {"name": "Test", "layers": layers}, "workloads": list(workloads), "rounds": 1} | options


def inventory(**changes):
    """An imaginary host that can build everything, for tests that only plan."""
    allowed = [
        {"binds": "disk", "value": f"/dev/d{number}", "identity": f"serial-{number}", "size_bytes": 100 * 1024**3}
        for number in range(1, 65)
    ]
    allowed += [
        {"binds": "directory", "value": "/scratch", "size_bytes": 1024**4},
        {"binds": "group", "value": "theirs", "size_bytes": 10 * 1024**3},
        {"binds": "address", "value": "127.0.0.1"},
    ]
    facts = dict.fromkeys(("hostname", "kernel", "os", "cpu_model", "worker_version", "config_path"), "test")
    facts |= {"cpu_count": 1, "memory_bytes": 2**36, "root": True, "emulated": False, "tools": {}, "devices": []}
    return Inventory.model_validate(facts | {"allowed": allowed, "layer_kinds": {kind: [] for kind in KINDS}} | changes)


def plan(layers, workloads=(MIX,), hosts=None, bindings=None, **options):
    """Disks called d1, d2 and so on are bound to the imaginary host's."""
    bound = {each["id"]: f"/dev/{each['id']}" for each in layers if each["kind"] == "disk"} | (bindings or {})
    run = RunDefinition.model_validate(definition(layers, workloads, host="here", bindings=bound, **options))
    return Planned(run, *plan_run(run, hosts or {"here": inventory()}, "0123abcd"))


@dataclass
class Planned:
    definition: RunDefinition
    plan: Plan
    passes: list[Pass]

    @property
    def variant(self):
        return self.plan.baseline

    @property
    def steps(self):
        return list(steps_in(self.passes).values())

    def followed_by(self, rounds):
        more = schedule(self.definition, self.plan, rounds, self.passes[-1])
        return replace(self, passes=[*self.passes, *more])

    def confirming(self, finalists):
        """As many rounds again, of these variants."""
        rounds = self.definition.rounds if finalists else 0
        return self.followed_by(Round(rounds + number, tuple(finalists)) for number in range(1, rounds + 1))
