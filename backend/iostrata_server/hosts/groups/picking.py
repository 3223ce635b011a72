"""Picks each host's devices by a rule, which never takes one that another machine may be using."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from pydantic import Field
from sqlalchemy import cast, func, select
from sqlalchemy.dialects.postgresql import JSONPATH
from sqlalchemy.orm import Session

from iostrata_server.store.hosts import Host
from iostrata_spec.inventory import Allowed, Inventory
from iostrata_spec.layers.base import PORTAL_BINDS
from iostrata_spec.model import Label, Spec, refusal
from iostrata_spec.planning.allowances import ALLOWANCES, DEVICE_BINDS
from iostrata_spec.planning.loads import without_unbound_apart
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.units import VolumeSize, format_size
from iostrata_spec.wording import counted, some

# By identity or serial, the hosts that report it.
Reporters = Mapping[str, Collection[str]]


class DeviceRule(Spec):
    """Among the devices that a host allows and finds unused, in the order of their paths."""

    model: Label = Field("", title="Model", description="Part of it, in any letter case. * stands for anything.")
    least_bytes: VolumeSize | None = Field(None, title="At least")
    most_bytes: VolumeSize | None = Field(None, title="At most")


def reporters_of_devices(session: Session) -> Reporters:
    """Over the whole fleet, and with the devices that a host has but does not allow."""
    found: dict[str, set[str]] = defaultdict(set)
    for path in ("$.allowed[*].identity", "$.devices[*].serial"):
        reported = select(Host.name, func.jsonb_path_query(Host.inventory, cast(path, JSONPATH)))
        for host, name in session.execute(reported.where(Host.retired_at.is_(None))):
            if name:
                found[name].add(host)
    return found


def _why_not(device: Allowed, rule: DeviceRule, others: Collection[str], consent: Collection[str] | None) -> str | None:
    size = device.size_bytes or 0
    if device.problems:
        return f"cannot be used: {' '.join(device.problems).rstrip('.')}"
    if not device.is_local:
        return "is on a SAN or another network"
    if others:
        return f"is also reported by {some(sorted(others))}"
    if not fnmatchcase((device.model or "").lower(), f"*{rule.model.lower()}*"):
        return f"is {f'a {device.model}' if device.model else 'of no known model'}"
    if not (rule.least_bytes or 0) <= size <= (rule.most_bytes or size):
        return f"has {format_size(size)}"
    is_overwritten = device.binds != "read_only_device"
    return "was not confirmed" if is_overwritten and consent is not None and device.identity not in consent else None


def on_host(
    definition: RunDefinition,
    rule: DeviceRule,
    host: str,
    inventory: Inventory,
    reporters: Reporters,
    consent: Collection[str] | None,
) -> RunDefinition:
    """With its devices bound. `consent` holds the only identities that may be overwritten."""
    definition = without_unbound_apart(definition.model_copy(update={"host": host}))
    topologies = [definition.topology, *(definition.sweep.alternatives if definition.sweep else [])]
    layers = {layer.id: layer.binds for topology in topologies for layer in topology.layers}
    if any(binds in PORTAL_BINDS for binds in layers.values()):
        raise refusal("A group's run takes no LUN or namespace on a SAN. Launch it on one host.")
    # Others, such as a volume group's name, are the same on every host.
    bindings = {key: own for key, own in definition.bindings.items() if layers.get(key) not in (*DEVICE_BINDS, "host")}
    serials = {device.name: device.serial for device in inventory.devices}
    for binds in DEVICE_BINDS:
        wanted = [layer_id for layer_id, own in layers.items() if own == binds]
        reasons = {}
        for device in sorted((own for own in inventory.allowed if own.binds == binds), key=lambda own: own.value):
            names = (device.identity, serials.get(device.description.partition(",")[0]))
            others = {other for name in names for other in reporters.get(name or "", ())} - {host}
            reasons[device.value] = _why_not(device, rule, others, consent)
        fitting = [path for path, reason in reasons.items() if reason is None]
        if len(fitting) < len(wanted):
            passed_over = some([f"{path} {reason}" for path, reason in reasons.items() if reason], "; ")
            message = f"It needs {counted(len(wanted), ALLOWANCES[binds][0])}, and the rule finds {len(fitting)}."
            raise refusal(f"{message} {passed_over}." if passed_over else message)
        bindings |= dict(zip(wanted, fitting, strict=False))
    return definition.model_copy(update={"bindings": bindings})
