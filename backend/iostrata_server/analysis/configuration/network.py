"""open-iscsi, LIO, multipath, NVMe/TCP and NFS."""

from collections.abc import Iterator, Mapping
from typing import Any

from iostrata_server.analysis.configuration.advice import Advice, Changed
from iostrata_spec.layers.iscsi import LIO, NEGOTIATED, iscsi_word
from iostrata_spec.layers.nfs import NFSD, NfsMount

_NODE_SETTINGS = {
    "queue_depth": "node.session.queue_depth",
    "cmds_max": "node.session.cmds_max",
    "sessions": "node.session.nr_sessions",
    "header_digest": "node.conn[0].iscsi.HeaderDigest",
    "data_digest": "node.conn[0].iscsi.DataDigest",
}
# Those of open-iscsi, and of LIO.
_NODE_DEFAULTS = {"max_burst_bytes": 16776192, "first_burst_bytes": 262144, "segment_bytes": 262144}
_LIO_DEFAULTS = {"max_burst_bytes": 262144, "first_burst_bytes": 65536, "segment_bytes": 262144}
_ONE_TARGET = "It changes every target, unless TARGET is set to one IQN."
_NVME_OPTIONS = {"queue_size": "--queue-size", "io_queues": "--nr-io-queues"}

INITIATOR_FIELDS = set(_NODE_SETTINGS)
TARGET_FIELDS = {"command_depth", *NEGOTIATED}
NFS_MOUNT_FIELDS = {"version", "connections", "read_size_bytes", "write_size_bytes"}
NVME_FIELDS = {*_NVME_OPTIONS, "header_digest", "data_digest"}


def _node_advice(change: Changed, host: str, new: Mapping[str, str], old: Mapping[str, str]) -> Iterator[Advice]:
    def update(settings: Mapping[str, str]) -> str:
        options = "".join(f" \\\n  -n '{name}' -v {value}" for name, value in settings.items())
        return f'iscsiadm --mode node ${{TARGET:+--targetname "$TARGET"}} --op update{options}'

    lines = "\n".join(f"{name} = {value}" for name, value in new.items())
    check = "iscsiadm --mode session --print 2; grep . /sys/class/iscsi_session/*/device/target*/*/queue_depth"
    yield change.advice("iSCSI initiator", lines, "new nodes", host=host, path="/etc/iscsi/iscsid.conf", check=check)
    title = "Existing iSCSI node records"
    yield change.advice(title, update(new), "new login", _ONE_TARGET, host=host, check=check, undo=update(old))


def iscsi_initiator(change: Changed) -> Iterator[Advice]:
    def settings(values: Mapping[str, Any]) -> dict[str, str]:
        words = {True: "CRC32C", False: "None"}
        return {
            name: words[values[field]] if field.endswith("digest") else str(values[field])
            for field, name in _NODE_SETTINGS.items()
            if field in change.values
        }

    host = change.build.hosts[change.after.id]
    return _node_advice(change, host, settings(dict(change.after)), settings(dict(change.before)))


def iscsi_target(change: Changed) -> Iterator[Advice]:
    lengths = [field for field in NEGOTIATED if field in change.values]

    def value(values: Mapping[str, Any], field: str, defaults: Mapping[str, int]) -> str:
        return iscsi_word(defaults[field] if values[field] is None else values[field])

    def commands(values: Mapping[str, Any]) -> str:
        lines = ["iqn=${tpg%/*}", 'group="/iscsi/${iqn##*/}/tpg${tpg##*_}"']
        for field in lengths:
            parameters = (f"{name}={value(values, field, _LIO_DEFAULTS)}" for name in NEGOTIATED[field][0])
            lines.append(f'targetcli "$group" set parameter {" ".join(parameters)}')
        if "command_depth" in change.values:
            depth = values["command_depth"]
            lines.append(f'targetcli "$group" set attribute default_cmdsn_depth={depth}')
            # An ACL keeps the depth that it was made with.
            lines.append(f'for acl in "$tpg"/acls/*; do [ ! -d "$acl" ] || echo {depth} > "$acl/cmdsn_depth"; done')
        body = "".join(f"  {line}\n" for line in lines)
        return f"for tpg in {LIO}/iscsi/${{TARGET:-iqn.*}}/tpgt_*; do\n{body}done\ntargetcli saveconfig"

    drops = " A new depth drops the ACL's sessions, which log in again by themselves."
    scope = _ONE_TARGET + (drops if "command_depth" in change.values else "")
    files = "{acls/*/cmdsn_depth,param/*Length,param/ImmediateData}"
    check, undo = f"grep . {LIO}/iscsi/iqn.*/tpgt_*/{files}", commands(dict(change.before))
    yield change.advice("iSCSI target", commands(dict(change.after)), "new login", scope, check=check, undo=undo)
    hosts = dict.fromkeys(change.build.hosts[upper.id] for upper in change.build.topology.above(change.after))
    for host in hosts if lengths else ():
        new, old = (
            {NEGOTIATED[field][1]: value(dict(layer), field, _NODE_DEFAULTS) for field in lengths}
            for layer in (change.after, change.before)
        )
        yield from _node_advice(change, host, new, old)


def multipath(change: Changed) -> Iterator[Advice]:
    lines = f'overrides {{\n    path_selector "{change.values["selector"]} 0"\n}}'
    path, check = "/etc/multipath/conf.d/iostrata.conf", "multipath -ll"
    yield change.advice("Multipath", lines, "next event", "It changes every map.", path=path, check=check)
    reload = "multipathd reconfigure"
    yield change.advice("Standing multipath maps", reload, "at once", check=check, undo=reload)


def nvme_initiator(change: Changed) -> Iterator[Advice]:
    values = dict(change.after)
    options = [f"{option}={values[field]}" for field, option in _NVME_OPTIONS.items() if values[field]]
    options += [flag for field, flag in (("header_digest", "-g"), ("data_digest", "-G")) if values[field]]
    yield change.advice(
        "NVMe/TCP initiator",
        " ".join(options),
        "new login",
        "They take the place of its queue and digest options. `nvme connect` takes the same.",
        path="/etc/nvme/discovery.conf",
        is_options=True,
        check="grep . /sys/class/nvme/nvme*/{sqsize,queue_count}",
    )


def nfs_mount(change: Changed) -> Iterator[Advice]:
    assert isinstance(change.after, NfsMount)
    scope = "They take the place of its vers, nconnect, rsize and wsize. Unmount all of that server's exports first, "
    scope += "since they share their connections."
    options = ",".join(change.after.chosen_options())
    yield change.advice("NFS mount", options, "remount", scope, path="/etc/fstab", is_options=True, check="nfsstat -m")


def nfs_threads(change: Changed) -> Iterator[Advice]:
    new, old = (dict(layer)["threads"] or 8 for layer in (change.after, change.before))
    setting = "nfsconf --set nfsd threads {0}; rpc.nfsd {0}"
    yield change.advice(
        "NFS server threads", setting.format(new), "at once", check=f"cat {NFSD}/threads", undo=setting.format(old)
    )


def nfs_export(change: Changed) -> Iterator[Advice]:
    scope = "It takes the place of sync or async. Then run exportfs -r."
    option = "sync" if change.values["sync"] else "async"
    yield change.advice(
        "NFS export", option, "at once", scope, path="/etc/exports", is_options=True, check="exportfs -v"
    )
