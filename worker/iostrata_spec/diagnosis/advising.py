"""For a cause that has no command: what to change, and how to go back."""

from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.findings import Finding

_KEEP_THE_OLD = "To go back, keep the old storage as it is until the new has proved itself."
_RESTORE_THE_SETTING = "Note the application's present settings first, and restore them to go back."
_ONLY_LOOKS = "Looking changes nothing, so there is nothing to undo."
_WHAT_RAN = "Look for what ran at that time, in the journal and among the timers and cron jobs."
_LIFT_THE_CAP = "To lift a cap, set it to infinity."

# By code, for a finding whose rule has no more particular advice.
_CHANGES = {
    "contention": "Run that work at another time, cap its service with IOReadIOPSMax and IOWriteIOPSMax in systemctl "
    "set-property --runtime, or move its volume to other disks.",
    "saturated": "Send it less, or spread the data over more or faster disks.",
    "full-queue": "Send fewer requests at a time, or spread the data over more devices.",
    "slow-layer": "Compare this layer's settings with those of a host that is quick, and change one at a time.",
    "overloaded-member": "Find the files or volumes that load it, and move some to the other members, as with pvmove.",
    "uneven-members": "Watch again under less load: a slower device stays slower, and an equal one does not.",
    "syncing": "Let it finish.",
    "write-throttling": "Set wbt_lat_usec of that disk to 0. Reads may then wait longer behind writes.",
    "busy-thread": "Spread the load over several such devices, each of which has its own thread, or use a faster CPU.",
    "spike": "Look for what ran at that moment, in the journal and among the timers and cron jobs.",
    "slow-spell": _WHAT_RAN,
    "light-spell": _WHAT_RAN,
    "long-tail": "Look in the kernel's log for retries and timeouts at this layer, and at what else uses it.",
    "kernel-messages": "Read the rest with journalctl -k, and check the named device's cable, link and health.",
}
# A stall's advice has its own, where it changes anything.
_WAYS_BACK = {
    "busy-process": _LIFT_THE_CAP,
    "contention": f"{_LIFT_THE_CAP} pvmove moves a volume back.",
    "file-lock": _RESTORE_THE_SETTING,
    "journal": _RESTORE_THE_SETTING,
    "one-at-a-time": _RESTORE_THE_SETTING,
    "dirty-throttling": _RESTORE_THE_SETTING,
    "slow-flush": _KEEP_THE_OLD,
    "saturated": _KEEP_THE_OLD,
    "full-queue": _KEEP_THE_OLD,
    "busy-thread": _KEEP_THE_OLD,
    "read-modify-write": "A new layout means copying the data. To go back, keep the old array until then.",
    "copy-on-write": "A snapshot that is removed cannot be brought back, so back it up first if in doubt.",
    "first-write": "Files that were written in full keep their room in the pool until they are deleted and trimmed.",
    "bitmap": "Note the present chunk in /proc/mdstat first, and make the bitmap again with that to go back.",
    "discards": "To go back, restore the timer or the mount option.",
    "swapping": "To go back, lower a limit only once the service uses less, or the kernel may kill it.",
    "memory-pressure": "To go back, lower a limit only once the service uses less, or the kernel may kill it.",
    "rate-cap": "Before you buy a higher limit, check that you can go back: a volume often cannot shrink.",
    "cgroup-cap": "Note the present value first, and set it again to go back.",
    "write-throttling": "Note the present value first, and write it again to go back.",
    "slow-layer": "Note each present value first, and restore it to go back.",
    "slow-member": "To go back, keep the old device untouched until the new one is in sync.",
    "degraded": "Adding a device overwrites it, which cannot be undone, so check its serial number first.",
    "overloaded-member": "They can be moved back in the same way.",
    "syncing": "That needs no undo.",
    "uneven-members": _ONLY_LOOKS,
    "spike": _ONLY_LOOKS,
    "slow-spell": _ONLY_LOOKS,
    "light-spell": _ONLY_LOOKS,
    "long-tail": _ONLY_LOOKS,
    "kernel-messages": _ONLY_LOOKS,
}


def advise(finding: Finding, layer: FoundLayer | None) -> None:
    if finding.remedy:
        return
    if finding.code == "slow-layer" and layer and (particular := _for_a_slow(layer)):
        finding.advice = particular
        return
    finding.advice = " ".join(
        filter(None, [finding.advice or _CHANGES.get(finding.code), _WAYS_BACK.get(finding.code)])
    )


def _for_a_slow(layer: FoundLayer) -> str | None:
    if "cipher" in layer.settings and "workqueue" not in layer.settings.get("flags", ""):
        return (
            "See with cryptsetup benchmark whether the CPU is quick at this cipher. On quick disks, try cryptsetup "
            "refresh with --perf-no_read_workqueue and --perf-no_write_workqueue, and with the flags that it has now. "
            "It asks for the passphrase. To go back, refresh it without those two."
        )
    if "read delay" in layer.settings:
        return (
            "Its table asks for a delay. Load one without it with dmsetup reload, and resume the device. "
            "Save the output of dmsetup table first, and load that to go back."
        )
    if layer.traits.own_time_includes:
        return f"Diagnose the storage at its other end, and measure the network's round trip to it. {_ONLY_LOOKS}"
    if layer.passing == "end" or not layer.on:
        return f"Check its health, link and write cache. If it is this slow by nature, move the data. {_KEEP_THE_OLD}"
    return None
