"""An LIO target, an open-iscsi initiator, and multipath over the initiator's sessions."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from iostrata_spec.actions import Action, Command, Setting, command, remove_file, remove_folder
from iostrata_spec.layers import tunables
from iostrata_spec.layers.base import MOST_MEMBERS, Applied, FieldProblems, Layer, QueueLimit, Reported, Traits
from iostrata_spec.layers.iscsi_login import IscsiLogin, NodeRecord
from iostrata_spec.layers.network import NetworkTarget, bracketed
from iostrata_spec.layers.queues import RequestQueue
from iostrata_spec.layers.requests import Requests
from iostrata_spec.layers.tunables import Tunable
from iostrata_spec.model import ADVANCED
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.units import KIB, MIB, Bytes, size_between

LIO = "/sys/kernel/config/target"
ISCSI_PORT = 13260
CHAP_USER = "iostrata"

Length = Annotated[Bytes, size_between(512, 16 * MIB - KIB, multiple=512)]
# Both ends must allow these. By field: LIO's parameters, and open-iscsi's.
NEGOTIATED = {
    "max_burst_bytes": (("MaxBurstLength",), "node.session.iscsi.MaxBurstLength"),
    "first_burst_bytes": (("FirstBurstLength",), "node.session.iscsi.FirstBurstLength"),
    "segment_bytes": (
        ("MaxRecvDataSegmentLength", "MaxXmitDataSegmentLength"),
        "node.conn[0].iscsi.MaxRecvDataSegmentLength",
    ),
    "immediate_data": (("ImmediateData",), "node.session.iscsi.ImmediateData"),
}
_LIO_MAX_BURST_BYTES, _LIO_FIRST_BURST_BYTES = 256 * KIB, 64 * KIB


def iscsi_word(value: object) -> str:
    return {True: "Yes", False: "No"}[value] if isinstance(value, bool) else str(value)


def _negotiated_field(title: str, default: str) -> Any:
    description = f"It is set at both ends. If empty, LIO's default, {default}."
    return Field(None, title=title, description=description, json_schema_extra=ADVANCED)


class IscsiTarget(NetworkTarget):
    traits = Traits(
        title="iSCSI target",
        summary="An LIO target that exports the layer beneath to initiators.",
        family="Network",
        id_stem="target",
        provides="iscsi_target",
        sits_on=("device", "file"),
        most_above=MOST_MEMBERS,
        binds="address",
        keeps_data=True,
        passing="same",
        mapped="whole",
    )
    risky_changes = (
        ("chap", lambda old, new: not new, "initiators log in without a secret"),
        ("backstore", lambda old, new: new == "fileio", "writes may wait in the target's page cache"),
    )
    kind: Literal["iscsi_target"]
    chap: bool = Field(True, title="CHAP", description="The secret is made for each run and never shown.")
    backstore: Literal["block", "fileio"] = Field(
        "block", title="Backstore", description="fileio goes through the target host's page cache."
    )
    command_depth: int = Field(64, ge=1, le=512, title="Command depth", description="Commands per session.")
    port: int = Field(
        ISCSI_PORT, ge=1, le=65535, title="Port", description="Not 3260, which the host's own targets may hold."
    )
    shared: bool = Field(
        False,
        title="Shared by several initiators",
        description="They all see one LUN, so nothing can be built on them.",
    )
    max_burst_bytes: Length | None = _negotiated_field("Longest burst (MaxBurstLength)", "256 KiB")
    first_burst_bytes: Length | None = _negotiated_field("First burst (FirstBurstLength)", "64 KiB")
    segment_bytes: Length | None = _negotiated_field("Longest segment (MaxRecvDataSegmentLength)", "256 KiB")
    immediate_data: bool = Field(True, title="Immediate data", json_schema_extra=ADVANCED)

    @property
    def negotiated(self) -> dict[str, str]:
        """By field, those that do not have their defaults."""
        chosen = self.model_dump(include=set(NEGOTIATED), exclude_defaults=True)
        return {field: iscsi_word(value) for field, value in chosen.items()}

    def tunables(self, stack: Stack) -> Iterator[Tunable]:
        yield Tunable("command_depth", (64, 128, 256, 512), "full-queue", tunables.has_a_queue)
        yield Tunable("max_burst_bytes", (MIB, 4 * MIB), matters=tunables.has_large_requests)
        yield Tunable("first_burst_bytes", (256 * KIB,), matters=tunables.has_large_writes)
        yield Tunable("segment_bytes", (MIB,), matters=tunables.has_large_requests)
        yield Tunable("immediate_data", (True,), matters=tunables.writes)

    def passes_down(self, requests: Requests) -> Requests:
        """Whatever flags a write had at the initiator, older kernels' LIO sends it on without O_DIRECT's."""
        sent = requests.as_writeback() if self.backstore == "block" else requests.through_page_cache()
        # fileio's file keeps the read-ahead that it was opened with, so a search cannot change that.
        return super().passes_down(sent)

    def problems(self, stack: Stack) -> FieldProblems:
        yield from super().problems(stack)
        if (self.first_burst_bytes or _LIO_FIRST_BURST_BYTES) > (self.max_burst_bytes or _LIO_MAX_BURST_BYTES):
            yield "first_burst_bytes", "The first burst, 64 KiB unless it is set, cannot exceed the longest."
        if len(stack.above(self)) > 1 and not self.shared:
            yield "shared", "Several initiators sit on this target. Turn this on, or give each a target of its own."
        if self.backstore == "block" and stack[self.on[0]].traits.provides == "file":
            yield "backstore", "A file can be exported only with the fileio backstore."

    def warnings(self, stack: Stack) -> Iterator[str]:
        if self.backstore == "fileio":
            yield "The fileio backstore serves reads from the target host's page cache."

    def passes_io_unchanged(self, writes: bool) -> bool:
        return self.backstore == "block"

    def logical_sector_bytes(self, stack: Stack) -> int:
        return super().logical_sector_bytes(stack) if self.backstore == "block" else 512

    def applied(self, reported: Reported) -> Iterator[Applied]:
        yield from self.found("command_depth", reported.get("command depth"))
        for field, (parameters, _) in NEGOTIATED.items():
            if value := reported.get(parameters[-1]):
                yield from self.found(field, int(value) if value.isdigit() else value == "Yes")

    def iqn(self, naming: DeviceNaming) -> str:
        return f"iqn.2026-12.invalid.iostrata:{naming.token}-{self.id}"

    def initiator_iqn(self, naming: DeviceNaming, initiator: Layer) -> str:
        return f"{self.iqn(naming)}.initiator" + (f"-{initiator.id}" if self.shared else "")

    def portal(self, naming: DeviceNaming) -> str:
        return f"{bracketed(naming.binding(self))}:{self.port}"

    def backstore_folder(self, naming: DeviceNaming) -> str:
        # The number only groups backstores. One of our own keeps us out of the host's groups.
        plugin = "iblock" if self.backstore == "block" else "fileio"
        return f"{LIO}/core/{plugin}_{self.own_number(naming)}/{naming.name(self)}"

    def portal_group(self, naming: DeviceNaming) -> str:
        return f"{LIO}/iscsi/{self.iqn(naming)}/tpgt_1"

    def acls(self, naming: DeviceNaming) -> list[str]:
        names = (self.initiator_iqn(naming, initiator) for initiator in naming.stack.above(self))
        return [f"{self.portal_group(naming)}/acls/{name}" for name in names]

    def _admit(self, naming: DeviceNaming, acl: str) -> Iterator[Action]:
        yield command("mkdir", "--parents", f"{acl}/lun_0")
        yield command("ln", "--symbolic", f"{self.portal_group(naming)}/lun/lun_0", f"{acl}/lun_0/lun")
        if self.chap:
            yield Setting(f"{acl}/auth/userid", CHAP_USER)
            yield Setting(f"{acl}/auth/password", naming.secret)

    # configfs is driven directly: targetcli would add a wildcard portal and can save the host's configuration.
    def build(self, naming: DeviceNaming) -> list[Action]:
        store, group = self.backstore_folder(naming), self.portal_group(naming)
        (device,) = naming.paths_beneath(self)
        control = f"udev_path={device}"
        if self.backstore == "fileio":
            control = f"fd_dev_name={device},fd_dev_size={naming.size(self)}"
        return [
            command("modprobe", "--all", "iscsi_target_mod", "target_core_iblock", "target_core_file"),
            command("mkdir", "--parents", store),
            Setting(f"{store}/control", control),
            Setting(f"{store}/udev_path", device),
            Setting(f"{store}/enable", "1"),
            Setting(f"{store}/wwn/vpd_unit_serial", str(naming.uuid(self))),
            command("mkdir", "--parents", f"{group}/lun/lun_0"),
            command("ln", "--symbolic", store, f"{group}/lun/lun_0/backstore"),
            Setting(f"{group}/attrib/default_cmdsn_depth", str(self.command_depth)),
            Setting(f"{group}/attrib/authentication", str(int(self.chap))),
            *(
                Setting(f"{group}/param/{parameter}", value)
                for field, value in self.negotiated.items()
                for parameter in NEGOTIATED[field][0]
            ),
            *(action for acl in self.acls(naming) for action in self._admit(naming, acl)),
            command("mkdir", f"{group}/np/{self.portal(naming)}"),
            Setting(f"{group}/enable", "1"),
        ]

    def remove(self, naming: DeviceNaming) -> list[Action]:
        store, group, acls = self.backstore_folder(naming), self.portal_group(naming), self.acls(naming)
        store_group = store.rpartition("/")[0]
        return [
            remove_folder(f"{group}/np/{self.portal(naming)}"),
            *(remove_file(f"{acl}/lun_0/lun") for acl in acls),
            *(remove_folder(f"{acl}/lun_0") for acl in acls),
            *map(remove_folder, acls),
            remove_file(f"{group}/lun/lun_0/backstore"),
            remove_folder(f"{group}/lun/lun_0"),
            remove_folder(group),
            remove_folder(group.rpartition("/")[0]),
            remove_folder(store),
            Command(("rmdir", "--ignore-fail-on-non-empty", store_group), if_exists=store_group),
        ]


class IscsiInitiator(IscsiLogin):
    traits = Traits(
        title="iSCSI initiator",
        summary="An open-iscsi login to the target beneath, from the same host or another.",
        family="Network",
        id_stem="initiator",
        provides="device",
        sits_on=("iscsi_target",),
        binds="host",
        keeps_data=True,
        build_seconds=1.5,
        passing="end",
        found_as="iSCSI disk",
        own_time_includes="its queue, the network and the target's software",
        mapped="whole",
    )
    found_fields = {"device queue depth": "queue_depth"}
    risky_changes = (("sessions", lambda old, new: new < old, "fewer sessions are left when one fails"),)
    kind: Literal["iscsi_initiator"]
    sessions: int = Field(1, ge=1, le=16, title="Sessions", description="Put multipath on top to use several.")

    def target(self, stack: Stack) -> IscsiTarget:
        target = stack[self.on[0]]
        assert isinstance(target, IscsiTarget)
        return target

    def same_blocks_as(self, stack: Stack) -> str:
        return self.on[0]

    def problems(self, stack: Stack) -> FieldProblems:
        if self.target(stack).shared and (uppers := stack.above(self)):
            yield "on", f"Its LUN is shared, so the other initiators would overwrite {stack.title(uppers[0])}."
        if self.sessions > 1 and not all(upper.traits.joins_sessions for upper in stack.above(self)):
            yield "sessions", "Several sessions give several disks. Put multipath on top to join them."

    def warnings(self, stack: Stack) -> Iterator[str]:
        if self.sessions > 1:
            yield "A trial at the initiator uses one session. Only a trial at multipath, or above it, uses them all."

    def tunables(self, stack: Stack) -> Iterator[Tunable]:
        yield from super().tunables(stack)
        if any(upper.traits.joins_sessions for upper in stack.above(self)):
            yield Tunable("sessions", (1, 2, 4), "busy-core", tunables.has_a_queue)

    def queue_limits(self, read_back: Mapping[str, Reported]) -> list[QueueLimit]:
        limits = super().queue_limits(read_back)
        if depth := read_back.get(self.on[0], {}).get("command depth"):
            limits.append(QueueLimit("the target's command depth is", int(depth), (self.on[0], "command_depth")))
        return limits

    def session_count(self, reported: Reported) -> int:
        return int(reported.get("sessions", 1))

    def own_iqn(self, naming: DeviceNaming) -> str:
        return self.target(naming.stack).initiator_iqn(naming, self)

    def shell_lookups(self, naming: DeviceNaming) -> list[str]:
        sessions = f"grep -lxF {self.own_iqn(naming)} /sys/class/iscsi_session/*/initiatorname"
        disks = f'for each in $({sessions}); do ls "${{each%/*}}"/device/target*/*/block; done'
        return [f"echo /dev/$({disks} | sed -n {index + 1}p)" for index in range(self.sessions)]

    def record(self, naming: DeviceNaming) -> NodeRecord:
        target = self.target(naming.stack)
        return NodeRecord(naming.name(self), target.iqn(naming), target.portal(naming))

    def build(self, naming: DeviceNaming) -> list[Action]:
        target = self.target(naming.stack)
        settings = self.node_settings() | {"node.session.nr_sessions": self.sessions}
        settings |= {NEGOTIATED[field][1]: value for field, value in target.negotiated.items()}
        chap = (CHAP_USER, naming.secret) if target.chap else None
        return self.record(naming).login(self.own_iqn(naming), settings, chap)

    def remove(self, naming: DeviceNaming) -> list[Action]:
        return self.record(naming).logout()


class Multipath(RequestQueue):
    traits = Traits(
        title="Multipath",
        summary="dm-multipath over all the sessions of the iSCSI initiator beneath.",
        family="Network",
        id_stem="mpath",
        provides="device",
        sits_on=("device",),
        only_on_kinds=("iscsi_initiator",),
        joins_sessions=True,
        keeps_data=True,
        has_peers=True,
        found_as="multipath",
        mapped="whole",
    )
    kind: Literal["multipath"]
    selector: Literal["round-robin", "queue-length", "service-time"] = Field("queue-length", title="Path selector")

    def tunables(self, stack: Stack) -> Iterator[Tunable]:
        yield Tunable("selector", ("round-robin", "queue-length", "service-time"), matters=tunables.has_a_queue)
        yield from super().tunables(stack)

    def passes_down(self, requests: Requests) -> Requests:
        """Its requests are put straight into a path's queue, past any throttling there."""
        return super().passes_down(requests.as_direct())

    def known_path(self, naming: DeviceNaming) -> str:
        return f"/dev/mapper/{naming.name(self)}"

    # dmsetup, because the multipath tool would record the disk in the host's own configuration.
    def build(self, naming: DeviceNaming) -> list[Action]:
        paths = naming.paths(naming.stack[self.on[0]])
        listed = " ".join(f"{path} 1" for path in paths)
        table = f"0 {naming.size(self) // 512} multipath 0 0 1 1 {self.selector} 0 {len(paths)} 1 {listed}"
        return [
            command("modprobe", "--all", "dm-multipath", f"dm-{self.selector}"),
            command("dmsetup", "create", naming.name(self), "--uuid", naming.name(self), "--table", table),
        ]

    def remove(self, naming: DeviceNaming) -> list[Action]:
        return [command("dmsetup", "remove", "--retry", naming.name(self))]
