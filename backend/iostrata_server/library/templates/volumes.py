"""The template that checks a volume against what its provider promised."""

from iostrata_server.library.templates.template import Fields, Filling, Template, chain, layer

# A volume that is capped at its promised figure measures a little under it.
_SHARE_THAT_COUNTS = 0.95


def _check_my_volume(filling: Filling) -> Fields:
    paid = filling.parameters
    # Enough requests in flight for the promised IOPS at 4 ms each, in jobs that one core can drive.
    jobs = min(16, 1 + int(paid.iops or 0) // 16_000)
    random = [filling.workload(preset, depth=64, jobs=jobs) for preset in ("random-read", "random-write")]
    streams = [filling.workload(preset, depth=16) for preset in ("sequential-read", "sequential-write")]
    promised = (("iops", paid.iops, random), ("bw_bytes_per_s", paid.bytes_per_s, streams))
    return {
        "topology": chain("Volume", layer("directory", "dir", label="The volume", must_be_chosen=True)),
        "workloads": [*random, *streams],
        "objectives": [
            {"workload": workload["name"], "metric": metric, "at_least": _SHARE_THAT_COUNTS * figure}
            for metric, figure, workloads in promised
            if figure
            for workload in workloads
        ],
    }


CHECK_MY_VOLUME = Template(
    name="check-my-volume",
    title="Check my volume",
    question="Does my cloud disk, Kubernetes volume or DRBD device give the IOPS and throughput that I paid for?",
    needs="A directory on the mounted volume. No spare disk, and no root.",
    make=_check_my_volume,
    defaults={"iops": 3000, "bytes_per_s": "125 MiB/s", "size_bytes": "4G", "runtime_s": 20},
    emulated={"iops": 200, "bytes_per_s": "5 MiB/s", "size_bytes": "16M", "runtime_s": 4},
    note=lambda inventory: (
        "It saturates the volume, so whatever else uses it will be slow meanwhile. "
        f"A figure is met at {_SHARE_THAT_COUNTS:.0%} of what was paid for. "
        "Burst credits can flatter a run this short. To offer a directory on the volume, go there on its host and run: "
        f'{inventory.command} allow directory "$PWD"'
    ),
)
