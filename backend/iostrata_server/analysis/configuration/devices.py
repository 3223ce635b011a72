"""udev rules, LVM, md, dm-crypt and filesystems."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from iostrata_server.analysis.configuration.advice import Advice, Changed, required
from iostrata_spec.layers.block import PERFORMANCE_FLAGS
from iostrata_spec.layers.queues import MD_QUEUE_SETTINGS
from iostrata_spec.layers.zfs import Dataset
from iostrata_spec.units import KIB

_RULES = "/etc/udev/rules.d/99-iostrata.rules"
# `trigger --settle` waits for ever on the hidden paths of an NVMe namespace, which send no event.
_TRIGGER = "udevadm control --reload\nudevadm trigger --action=change --subsystem-match=block\nudevadm settle"
# By kind: how a rule knows such devices, and what they are called.
_DEVICES = {
    "iscsi_initiator": ('KERNEL=="sd*", ENV{ID_PATH}=="*-iscsi-*"', "every iSCSI disk"),
    "nvme_initiator": ('KERNEL=="nvme*", ATTRS{subsysnqn}=="?*", DEVPATH=="*/virtual/*"', "every remote namespace"),
    "multipath": ('ENV{DM_UUID}=="mpath-*"', "every multipath map"),
    "crypt": ('ENV{DM_UUID}=="CRYPT-*"', "every dm-crypt device"),
    "mdraid": ('KERNEL=="md*"', "every md array"),
    "loop": ('KERNEL=="loop*"', "every loop device"),
}
_MOUNT_OPTIONS: dict[str, Callable[[Any], str]] = {
    "atime": lambda value: value,
    "discard": lambda value: "discard" if value else "nodiscard",
    "barrier": lambda value: "barrier" if value else "nobarrier",
    "commit_s": lambda value: f"commit={value or 0}",
    "data_mode": lambda value: f"data={value}",
    "log_buffer_kib": lambda value: f"logbsize={value or 32}k",
    "copy_on_write": lambda value: "datacow" if value else "nodatacow",
    "compression": lambda value: f"compress={value or 'no'}",
}
_TAKEN_BY_A_REMOUNT = {"atime", "barrier", "commit_s"}

ZFS_FIELDS = {"compression", "sync", "logbias"}
MOUNT_FIELDS = set(_MOUNT_OPTIONS)
CRYPT_FIELDS = set(PERFORMANCE_FLAGS)


def _as_pattern(text: str) -> str:
    return re.sub(r"[^\w .:/+-]", "?", text, flags=re.ASCII)


def _matching(change: Changed) -> tuple[str, str]:
    if known := _DEVICES.get(change.after.kind):
        return known
    if model := change.reported.get("model"):
        return f'ATTRS{{model}}=="{_as_pattern(model)}*"', "every disk of this model"
    path = change.build.bindings[change.after.id]
    key = "SYMLINK" if path.count("/") > 2 else "KERNEL"
    return f'{key}=="{_as_pattern(path.removeprefix("/dev/"))}"', "only the disk that was measured, so name yours"


def udev_rule(change: Changed) -> Iterator[Advice]:
    old, new = change.before.queue_settings(), change.after.queue_settings()
    # A change of scheduler resets nr_requests.
    settings = {name: value for name, value in new.items() if old.get(name) != value or name == "nr_requests"}
    if not settings:
        return
    files = {f"{'md' if name in MD_QUEUE_SETTINGS else 'queue'}/{name}": value for name, value in settings.items()}
    match, devices = _matching(change)
    rule = ", ".join(
        [
            'ACTION=="add|change", SUBSYSTEM=="block", ENV{DEVTYPE}=="disk"',
            match,
            *(f'TEST=="{file}"' for file in files if file.startswith("md/")),
            *(f'ATTR{{{file}}}="{value}"' for file, value in files.items()),
        ]
    )
    check = "grep . " + " ".join(f"/sys/block/*/{file}" for file in files)
    title = f"Queue settings of {change.after.traits.title}"
    yield change.advice(title, rule, "next event", f"It matches {devices}.", path=_RULES, check=check)
    undo = "Remove the rule, and reboot."
    yield change.advice("Apply the udev rules", _TRIGGER, "at once", check=check, undo=undo)


def _lvchange(change: Changed, title: str, option: str, new: str, old: str, column: str) -> Iterator[Advice]:
    volume = required("LV", "GROUP/VOLUME")
    check = f"lvs --options {column} {volume}"
    undo = f"lvchange --yes {option} {old} {volume}"
    yield change.advice(title, f"lvchange --yes {option} {new} {volume}", "at once", check=check, undo=undo)


def volume_read_ahead(change: Changed) -> Iterator[Advice]:
    sizes = (dict(layer)["read_ahead_bytes"] for layer in (change.after, change.before))
    new, old = ("auto" if size is None else f"{size // KIB}k" for size in sizes)
    return _lvchange(change, "Read-ahead of the volume", "--readahead", new, old, "lv_kernel_read_ahead")


def cache_mode(change: Changed) -> Iterator[Advice]:
    new, old = (dict(layer)["mode"] for layer in (change.after, change.before))
    return _lvchange(change, "Cache mode", "--cachemode", new, old, "cache_mode")


def md_bitmap(change: Changed) -> Iterator[Advice]:
    array = required("ARRAY", "the array, such as /dev/md0")
    new, old = ("internal", "none") if change.values["bitmap"] else ("none", "internal")
    grow, check = f"mdadm --grow {array} --bitmap=", "grep . /sys/block/md*/md/consistency_policy"
    yield change.advice("md bitmap", grow + new, "at once", check=check, undo=grow + old)


def crypt_flags(change: Changed) -> Iterator[Advice]:
    name = required("NAME", "its name in /dev/mapper")

    def flags(values: Mapping[str, Any]) -> list[str]:
        return [flag for flag in PERFORMANCE_FLAGS if values[flag]]

    def refresh(values: Mapping[str, Any]) -> str:
        options = "".join(f" --perf-{flag}" for flag in flags(values))
        return f'cryptsetup refresh{options} ${{KEY_FILE:+--key-file "$KEY_FILE"}} {name}'

    check = f"cryptsetup status {name}"
    if options := ",".join(flag.replace("_", "-") for flag in flags(dict(change.after))):
        scope = "Remove any other workqueue or CPU option from that line."
        yield change.advice("dm-crypt", options, "reopen", scope, path="/etc/crypttab", is_options=True, check=check)
    scope = "It asks for the passphrase, and drops other flags, so add --allow-discards if you use that."
    undo = refresh(dict(change.before))
    yield change.advice(
        "The open dm-crypt device", refresh(dict(change.after)), "at once", scope, check=check, undo=undo
    )


def mount_options(change: Changed) -> Iterator[Advice]:
    folder = required("MOUNT_POINT", "where it is mounted")

    def options(values: Mapping[str, Any], fields: set[str]) -> str:
        return ",".join(
            spelt(values[own]) for own, spelt in _MOUNT_OPTIONS.items() if own in fields & set(change.values)
        )

    check, title = f"findmnt --output OPTIONS {folder}", change.after.traits.title
    new = options(dict(change.after), MOUNT_FIELDS)
    yield change.advice(title, new, "remount", path="/etc/fstab", is_options=True, check=check)
    if live := options(dict(change.after), _TAKEN_BY_A_REMOUNT):
        undo = f"mount -o remount,{options(dict(change.before), _TAKEN_BY_A_REMOUNT)} {folder}"
        yield change.advice(
            f"The mounted {title}", f"mount -o remount,{live} {folder}", "at once", check=check, undo=undo
        )


def zfs_properties(change: Changed) -> Iterator[Advice]:
    assert isinstance(change.before, Dataset)
    assert isinstance(change.after, Dataset)
    dataset, old, new = (
        required("DATASET", "its name in zfs list"),
        change.before.properties(),
        change.after.properties(),
    )
    # A volume's block size is fixed when it is made.
    names = [name for name in new if new[name] != old[name] and name != "volblocksize"]
    apply, undo = (f"zfs set {' '.join(f'{name}={own[name]}' for name in names)} {dataset}" for own in (new, old))
    scope = "Existing files keep their record size, and existing data its compression, until they are copied."
    yield change.advice(
        "ZFS properties", apply, "at once", scope, check=f"zfs get {','.join(names)} {dataset}", undo=undo
    )
