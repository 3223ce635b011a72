"""Binds a topology to hosts, and to the devices, groups, directories and addresses that they allow."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import PurePosixPath

from iostrata_spec.inventory import Allowed, Inventory, with_all_above
from iostrata_spec.layers.base import PORTAL_BINDS, Binds, Layer
from iostrata_spec.model import Problem, Refusal, refuse_any
from iostrata_spec.planning.allowances import ALLOWANCES, DEVICE_BINDS, how_to_allow, prompt_for
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.topology import layer_problem
from iostrata_spec.stack.graph import Stack


@dataclass
class Bound:
    hosts: dict[str, str] = field(default_factory=dict)
    allowed: dict[str, Allowed] = field(default_factory=dict)


def main_host(definition: RunDefinition, inventories: Mapping[str, Inventory]) -> str:
    if definition.host is None and len(inventories) == 1:
        return next(iter(inventories))
    if definition.host is None or definition.host not in inventories:
        raise Refusal([Problem(path=("host",), message=_unknown_host(definition.host, inventories))])
    return definition.host


def bind(definition: RunDefinition, stack: Stack, inventories: Mapping[str, Inventory]) -> Bound:
    bound = Bound()
    refuse_any(_place(definition, stack, inventories, bound))
    refuse_any([*_capability_problems(stack, inventories, bound), *_choose(definition, stack, inventories, bound)])
    refuse_any(_admit_clients(stack, inventories, bound))
    return bound


def _unknown_host(name: str | None, inventories: Mapping[str, Inventory]) -> str:
    if not inventories:
        return "No host has reported yet. Add one on the Hosts page."
    start = f"There is no host called “{name}”." if name else "Choose a host."
    return f"{start} The hosts are: {', '.join(sorted(inventories)[:20])}."


def _place(
    definition: RunDefinition, stack: Stack, inventories: Mapping[str, Inventory], bound: Bound
) -> Iterator[Problem]:
    main = main_host(definition, inventories)
    for layer_id in definition.bindings.keys() - {layer.id for layer in stack.layers if layer.binds}:
        yield Problem(path=("bindings", layer_id), message=f"No layer called “{layer_id}” takes a binding.")
    for layer in stack.bottom_up:
        beneath = {bound.hosts[lower] for lower in layer.on} or {main}
        host = (layer.binds == "host" and definition.bindings.get(layer.id)) or min(beneath)
        bound.hosts[layer.id] = host
        if layer.binds == "host" and host not in inventories:
            yield Problem(path=("bindings", layer.id), message=_unknown_host(host, inventories))
        if len(beneath) > 1:
            message = f"{stack.title(layer)} sits on layers of different hosts: {' and '.join(sorted(beneath))}."
            yield from Refusal([layer_problem(stack, layer, "on", message)]).under("topology").problems


class HostProblem(Problem):
    """The host lacks something, whatever the layer's settings."""


def lacking(kind: str, inventory: Inventory) -> list[str]:
    return inventory.layer_kinds.get(kind, [])


def _capability_problems(stack: Stack, inventories: Mapping[str, Inventory], bound: Bound) -> Iterator[Problem]:
    for index, layer in enumerate(stack.layers):
        host = bound.hosts[layer.id]
        if reasons := lacking(layer.kind, inventories[host]):
            message = f"{host} cannot build {layer.traits.title}. {' '.join(reasons)}"
            yield HostProblem(path=("topology", "layers", index, "kind"), message=message)


def _choose(
    definition: RunDefinition, stack: Stack, inventories: Mapping[str, Inventory], bound: Bound
) -> Iterator[Problem]:
    taken: dict[str, Layer] = {}
    for layer in stack.layers:
        if layer.binds is None or layer.binds == "host":
            continue
        host = bound.hosts[layer.id]
        remote = any(bound.hosts[upper.id] != host for upper in stack.above(layer))
        value = definition.bindings.get(layer.id)
        choice = _choice(layer.binds, value, layer.takes_the_first_allowed, inventories[host], host, remote)
        if isinstance(choice, Allowed) and layer.binds in PORTAL_BINDS and layer.overwrites > choice.may_overwrite:
            choice = (
                f"{host} may only read {choice.value}. To change that, repeat its "
                f"`{inventories[host].command} allow` command there with --overwrite."
            )
        if isinstance(choice, Allowed) and layer.binds in (*DEVICE_BINDS, *PORTAL_BINDS, "group"):
            rival = taken.setdefault(choice.identity or choice.value, layer)
            if rival is not layer:
                choice = f"{stack.title(rival)} already uses {choice.value}."
        if isinstance(choice, str):
            yield Problem(path=("bindings", layer.id), message=choice)
        else:
            bound.allowed[layer.id] = choice


def _admit_clients(stack: Stack, inventories: Mapping[str, Inventory], bound: Bound) -> Iterator[Problem]:
    """Of the addresses that its host allows, a client gets the one that is nearest to its server's."""
    for layer in (layer for layer in stack.layers if layer.traits.is_admitted_by_address):
        host, server = bound.hosts[layer.id], ip_address(bound.allowed[layer.on[0]].value)
        usable = (own for own in inventories[host].allowed if own.binds == "address" and not own.problems)
        distances = {
            int(address) ^ int(server): own
            for own in usable
            if (address := ip_address(own.value)).version == server.version
            and address.is_loopback == server.is_loopback
        }
        if distances:
            bound.allowed[layer.id] = distances[min(distances)]
        else:
            message = f"The export is only for its client's address, and {host} allows none that can reach {server}. "
            message += f"To list its addresses, run there: {inventories[host].command} allow address"
            yield Problem(path=("bindings", layer.id), message=message)


def _way_forward(binds: Binds, value: str, inventory: Inventory) -> str:
    """For a value that is not on the host's list. Nobody is told to let a mounted device be overwritten."""
    name = PurePosixPath(value).name
    for entry in inventory.allowed if binds in DEVICE_BINDS else ():
        if entry.binds == binds and entry.description.partition(",")[0] == name:
            return f"It allows {name} as {entry.value}. Choose that."
    named = [device for device in with_all_above(inventory.devices) if device.name == name]
    uses = [use for device in with_all_above(named) for use in device.mount_points]
    if uses and binds in ("disk", "lv"):
        reading = how_to_allow("read_only_device", inventory, value)
        return f"It is in use for {uses[0]}, so it can only be measured as a “Device, read-only” layer. {reading}"
    return how_to_allow(binds, inventory, value)


def _choice(
    binds: Binds, value: str | None, takes_the_first: bool, inventory: Inventory, host: str, remote: bool
) -> Allowed | str:
    """The allowed entry, or why there is none."""
    noun, _ = ALLOWANCES[binds]
    offered = [entry for entry in inventory.allowed if entry.binds == binds]
    if binds == "address":
        offered.sort(key=lambda address: ip_address(address.value).is_loopback == remote)
    if not value:
        if not offered:
            return f"{host} allows no {noun}. {how_to_allow(binds, inventory)}"
        if not takes_the_first:
            return prompt_for(binds)
        value = offered[0].value
    choice = next((candidate for candidate in offered if candidate.value == value), None)
    if choice is None:
        return f"{value} is not a {noun} that {host} allows. {_way_forward(binds, value, inventory)}"
    if choice.problems:
        return f"{value} cannot be used: {' '.join(choice.problems)}"
    if binds == "address" and remote and ip_address(value).is_loopback:
        return f"An initiator on another host cannot reach {value}. Allow and choose an address that it can."
    return choice
