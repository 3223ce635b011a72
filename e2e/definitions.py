"""Short ways to write run definitions in tests."""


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
