"""The five studies' templates, shortened for the lab. The tests check them, and the manual's pictures show them."""

from typing import Any
from urllib.parse import urlencode

from e2e.instance import Dashboard
from e2e.lab.guest import DISKS, FIXED_LATENCY_DISK

Definition = dict[str, Any]


def template(
    dashboard: Dashboard, name: str, devices: list[str] = DISKS, rounds: int | None = 3, **parameters: object
) -> Definition:
    """With its disks bound in order. With no `rounds`, it runs until settled, as it is shipped."""
    run: Definition = dashboard.get(f"/templates/{name}?{urlencode(parameters | {'host': 'lab'})}")["definition"]
    ids = [each["id"] for each in run["topology"]["layers"] if each["kind"] == "disk"]
    return run | {"bindings": dict(zip(ids, devices, strict=False)), "rounds": rounds}


def nested_lvm_iscsi(dashboard: Dashboard) -> Definition:
    run = template(dashboard, "nested-lvm-iscsi", [FIXED_LATENCY_DISK], None, size_bytes="16M", runtime_s=4)
    deep = {"jobs": 1, "depth": 128, "files": "shared"}
    workloads = [each | deep | {"name": each["name"].partition(",")[0]} for each in reversed(run["workloads"])]
    return run | {"workloads": workloads}


def stripe_size(dashboard: Dashboard) -> Definition:
    run = template(dashboard, "stripe-size")
    run["sweep"]["axes"][0]["values"] = ["1M", "8k"]
    return run | {"workloads": run["workloads"][::3]}


def job_scaling(dashboard: Dashboard) -> Definition:
    run = template(dashboard, "job-scaling", [FIXED_LATENCY_DISK], size_bytes="16M", runtime_s=2)
    run["sweep"] |= {"p99_limit_us": "250 ms", "confirm": False}
    return run | {"workloads": [run["workloads"][0] | {"depth": 32}]}


def raid1_sync(dashboard: Dashboard) -> Definition:
    return template(dashboard, "raid1-sync", rounds=1)


def striping(dashboard: Dashboard) -> Definition:
    return template(dashboard, "striping") | {"rounds": 1}
