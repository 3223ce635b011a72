"""A shell script that builds a stack as the worker would, and takes it down again."""

import shlex
from collections.abc import Mapping

from iostrata_spec.actions import as_shell
from iostrata_spec.layers.base import PORTAL_BINDS, Layer
from iostrata_spec.layers.queues import tuning
from iostrata_spec.planning.allowances import ALLOWANCES
from iostrata_spec.planning.sizing import Need, check_fit, size_layers
from iostrata_spec.planning.step_commands import device_lookups, shell_naming, variable
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.units import GIB

_SCRIPT = """\
#!/bin/bash
# Builds this stack by hand, as root: `bash stack.sh up`, then `bash stack.sh down`.
# It OVERWRITES the devices that it is given, and makes none of the worker's safety checks.
SECRET=${{SECRET:-change-this-key}}  # for CHAP and LUKS
{inputs}
up() {{
  set -e
{up}
}}

down() {{
{down}
}}

case "$1" in up | down) "$1" ;; *) echo "usage: $0 up|down" >&2; exit 2 ;; esac
"""


def unbound_script(stack: Stack) -> str:
    """For a topology with no host: its bindings are variables, and its top layers hold 1 GiB."""
    asked_for = {layer.id: noun for layer in stack.layers if (noun := _binding_noun(layer))}
    stack.bindings = {layer_id: f"${{{variable(stack[layer_id], 'IS')}}}" for layer_id in asked_for}
    check_fit(stack, {})
    tops = [layer for layer in stack.layers if not stack.above(layer) and stack.sizes[layer.id] is None]
    size_layers(stack, {layer.id: Need(GIB, ()) for layer in tops})
    inputs = [
        f': "${{{variable(stack[layer_id], "IS")}:?set it to the {noun} for {layer_id}}}"'
        for layer_id, noun in asked_for.items()
    ]
    return shell_script(stack, "00000000", {}, inputs)


def _binding_noun(layer: Layer) -> str | None:
    if layer.traits.is_admitted_by_address:
        return "address of the client"
    return ALLOWANCES[layer.binds][0] if layer.binds in ALLOWANCES and layer.binds not in PORTAL_BINDS else None


def shell_script(stack: Stack, token: str, hosts: Mapping[str, str], inputs: list[str] | None = None) -> str:
    naming, several_hosts = shell_naming(stack, token), len(set(hosts.values())) > 1
    up: list[str] = []
    lookups: list[str] = []
    down: list[str] = []
    for layer in stack.bottom_up:
        guard = f'if [ "$HOST" = {shlex.quote(hosts[layer.id])} ]; then' if several_hosts else None
        found = [f"{name}=$({lookup})" for name, lookup in device_lookups(layer, naming).items()]
        up += _block(stack.title(layer), guard, _building(layer, naming, found))
        lookups += _block(stack.title(layer), guard, found)
        removing = list(map(as_shell, layer.remove(naming)))
        down[:0] = _block(stack.title(layer), guard, removing and ["udevadm settle", *removing])
    inputs = [*(inputs or []), *([': "${HOST:?set it to the host that this runs on}"'] if several_hosts else [])]
    return _SCRIPT.format(
        inputs="".join(f"{line}\n" for line in inputs), up="\n".join(up), down="\n".join([*lookups, *down] or ["  :"])
    )


def _building(layer: Layer, naming: DeviceNaming, lookups: list[str]) -> list[str]:
    lines = list(map(as_shell, layer.build(naming)))
    if lookups:
        lines += ["sleep 3; udevadm settle || true", *lookups]
    lines += map(as_shell, layer.once_built(naming))
    if settings := layer.queue_settings():
        lines.append(f'QUEUE=/sys/class/block/$(basename "$(readlink -f "{naming.path(layer)}")")/queue')
        lines += map(as_shell, tuning("${QUEUE}", settings))
    if after_sync := layer.after_sync(naming):
        lines += ["# Once it is in sync:", *(f"# {as_shell(action)}" for action in after_sync)]
    return lines


def _block(title: str, guard: str | None, lines: list[str]) -> list[str]:
    if not lines:
        return []
    body = [guard, *(f"  {line}" for line in lines), "fi"] if guard else lines
    return [f"  {line}" for line in (f"# {title}", *body)]
