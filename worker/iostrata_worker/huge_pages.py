"""Keeps fio's buffers out of transparent huge pages when target and initiator share a kernel.

The initiator sends written pages without copying them, and over loopback two adjacent huge pages can be joined
into one network buffer. A kernel with hardened usercopy then stops with a BUG as the target reads it.
Debian's 6.1 does so on large NVMe/TCP writes, and iSCSI sends its pages the same way.
"""

import ctypes

from iostrata_spec.layers.base import PORTAL_BINDS
from iostrata_spec.planning.plan import Plan
from iostrata_worker.layers.network import interfaces_with
from iostrata_worker.portals.entries import PortalEntry

_PR_SET_THP_DISABLE = 41


def set_huge_pages_for(plan: Plan) -> None:
    """Programs inherit it. It holds for every layer of the run, so that like is compared with like."""
    shared = any(
        build.hosts[layer.id] == build.hosts[layer.on[0]]
        for build in plan.builds
        for layer in build.layers
        if layer.binds == "host"
    )
    portals = (
        build.bindings[layer.id] for build in plan.builds for layer in build.layers if layer.binds in PORTAL_BINDS
    )
    shared |= any(interfaces_with(str(PortalEntry.at(url).address)) for url in portals)
    ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (shared, 0, 0, 0)))
