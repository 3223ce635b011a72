"""Which cgroups send I/O to the stack's devices, and under which caps."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from iostrata_spec.diagnosis.recording import V1_CAP_FILES, GroupIo
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_worker.blockdev import read
from iostrata_worker.kernel_root import sysfs
from iostrata_worker.kernel_text import printable

# io.stat's key for each of io.max's.
_COUNTED_AS = {"riops": "rios", "wiops": "wios", "rbps": "rbytes", "wbps": "wbytes"}
_V1_COUNTS = {"ios": "blkio.throttle.io_serviced_recursive", "bytes": "blkio.throttle.io_service_bytes_recursive"}
_LAST_NUMBER = re.compile(r"(?:\d+:\d+ +)*(\d+:\d+) +(.*)")

# By cgroup and layer.
_Counts = dict[tuple[str, str], dict[str, int]]


class CgroupWatch:
    def __init__(self, layers: Sequence[FoundLayer]) -> None:
        self._layer_ids = {layer.number: layer.id for layer in layers if layer.number}
        self._is_v1 = sysfs(f"fs/cgroup/blkio/{V1_CAP_FILES['riops']}").exists()
        self._root = sysfs("fs/cgroup/blkio" if self._is_v1 else "fs/cgroup")
        self._is_counted = self._is_v1 or (self._root / "io.stat").exists()
        self._before, self._began = self._counts(), time.monotonic()

    def _lines(self, file: str) -> Iterator[tuple[tuple[str, str], list[str]]]:
        """For each cgroup and layer, the words after the device's number."""
        for folder, _, files in os.walk(self._root) if self._is_counted else ():
            cgroup = printable(folder.removeprefix(str(self._root))) or "/"
            for line in (read(f"{folder}/{file}") or "").splitlines() if file in files else ():
                # Some kernels end no line after a device without counts, so the last number is the line's own.
                if (found := _LAST_NUMBER.match(line)) and found[1] in self._layer_ids:
                    yield (cgroup, self._layer_ids[found[1]]), found[2].split()

    def _pairs(self, file: str) -> _Counts:
        pairs = {key: (word.partition("=") for word in words) for key, words in self._lines(file)}
        return {key: {name: int(value) for name, _, value in own if value.isdigit()} for key, own in pairs.items()}

    def _counts(self) -> _Counts:
        if not self._is_v1:
            return self._pairs("io.stat")
        counts: _Counts = defaultdict(dict)
        for unit, file in _V1_COUNTS.items():
            for key, (direction, count) in self._lines(file):
                counts[key][direction[0].lower() + unit] = int(count)
        return counts

    def _caps(self) -> _Counts:
        if not self._is_v1:
            return self._pairs("io.max")
        caps: _Counts = defaultdict(dict)
        for name, file in V1_CAP_FILES.items():
            for key, (cap,) in self._lines(file):
                caps[key][name] = int(cap)
        return caps

    def so_far(self) -> list[GroupIo] | None:
        if not self._is_counted:
            return None
        after, seconds = self._counts(), time.monotonic() - self._began
        caps, targets = self._caps(), self._pairs("io.latency")
        groups = []
        for (cgroup, layer), counts in after.items():
            before = self._before.get((cgroup, layer), {})
            rates = {
                key: max(0, counts.get(name, 0) - before.get(name, 0)) / seconds for key, name in _COUNTED_AS.items()
            }
            if iops := rates["riops"] + rates["wiops"]:
                limits = caps.get((cgroup, layer), {})
                groups.append(
                    GroupIo(cgroup=cgroup, layer=layer, rates=rates, caps=limits, own_iops=iops, is_v1=self._is_v1)
                )
                groups[-1].latency_target_us = targets.get((cgroup, layer), {}).get("target")
        return _without_descendants(groups)


def _without_descendants(groups: list[GroupIo]) -> list[GroupIo]:
    of_children: dict[tuple[str, str], float] = defaultdict(float)
    for group in groups:
        if group.cgroup != "/":
            of_children[str(PurePosixPath(group.cgroup).parent), group.layer] += group.own_iops
    for group in groups:
        rest = group.own_iops - of_children[group.cgroup, group.layer]
        # The files are read one after another, so a little is left over where the children did it all.
        group.own_iops = rest if rest > 0.05 * group.own_iops else 0
    return groups
