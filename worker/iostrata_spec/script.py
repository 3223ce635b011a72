"""A plan as shell commands, for the preview and for building the stack by hand."""

import shlex
from dataclasses import dataclass

from iostrata_spec.actions import Action, as_shell
from iostrata_spec.fio_job import fill_job, first_touch_job, precondition_job, trial_job
from iostrata_spec.layers.base import Layer, tuning
from iostrata_spec.layers.sources import delete_data_files
from iostrata_spec.plan import FIO_STEPS, Plan, Step
from iostrata_spec.stack import Site

SECRET_PLACEHOLDER = "${SECRET}"


def fio_argv(step: Step, plan: Plan) -> tuple[str, ...]:
    """The job file arrives on standard input."""
    read_only = not plan.writes(step)
    return ("fio", "--output-format=json+", "--eta=never", *(["--readonly"] if read_only else []), "-")


def job_file(step: Step, plan: Plan, site: Site) -> str:
    workload, place = plan.workload_of(step), plan.place(step, site)
    layers = [plan.stack[layer_id] for layer_id in step.layers]
    if step.kind == "precondition":
        return precondition_job(place, min(map(site.size, layers)))
    if step.kind == "fill":
        return fill_job(workload, place)
    if step.point and plan.point(step.point).first_touch:
        if chunk_bytes := layers[0].first_touch_bytes(plan.stack):
            return first_touch_job(workload, place, step.seed, chunk_bytes)
        workload = workload.model_copy(update={"ramp_s": 0})  # a ramp would warm the cache
    return trial_job(workload, place, step.seed)


def clearing(layers: list[Layer], site: Site) -> list[Action]:
    """Frees the room that earlier trials' files took on these layers."""
    return [delete_data_files(site.path(layer)) for layer in layers if layer.traits.provides == "directory"]


@dataclass(frozen=True)
class Script:
    plan: Plan

    @property
    def site(self) -> Site:
        return Site(self.plan.stack, self.plan.token, SECRET_PLACEHOLDER, self._paths)

    def _variables(self, layer: Layer) -> dict[str, str]:
        name = layer.id.upper().replace("-", "_") + "_DEVICE"
        lookups = layer.shell_lookups(self.site)
        return {name + (str(index + 1) if index else ""): lookup for index, lookup in enumerate(lookups)}

    def _paths(self, layer: Layer) -> list[str]:
        known = layer.known_path(self.site)
        return [known] if known else [f"${{{name}}}" for name in self._variables(layer)]

    def commands(self, step: Step) -> list[str]:
        """What the step changes on the host. The worker also runs commands that only look."""
        site = self.site
        layer = self.plan.stack[step.layers[0]]
        actions: list[Action] = []
        if step.kind == "build":
            actions = [*clearing(self.plan.stack.beneath(layer), site), *layer.build(site)]
            if settings := layer.queue_settings():
                actions += tuning(f"/sys/class/block/${{{layer.id.upper().replace('-', '_')}_NAME}}/queue", settings)
        elif step.kind == "sync":
            actions = layer.after_sync(site)
        elif step.kind == "remove":
            actions = layer.remove(site)
        elif step.kind == "fill":
            actions = clearing([self.plan.stack[layer_id] for layer_id in step.layers], site)
        lines = list(map(as_shell, actions))
        return [*lines, " ".join(fio_argv(step, self.plan))] if step.kind in FIO_STEPS else lines

    def job_file(self, step: Step) -> str | None:
        return job_file(step, self.plan, self.site) if step.kind in FIO_STEPS else None

    def by_hand(self) -> str:
        """A script that builds the topology with `up` and takes it down with `down`."""
        stack = self.plan.stack
        layers = [layer for layer in stack.bottom_up if layer not in self.plan.scratch]
        up: list[str] = []
        lookups: list[str] = []
        down: list[str] = []
        for layer in layers:
            host = self.plan.hosts[layer.id]
            guard = f'if [ "$HOST" = {shlex.quote(host)} ]; then' if len(self.plan.host_names) > 1 else None
            found = [f"{name}=$({lookup})" for name, lookup in self._variables(layer).items()]
            heading = f"# {self.plan.layer_title(layer)}"
            up += _block(heading, guard, [*self._building(layer, found)])
            lookups += _block(heading, guard, found)
            down[:0] = _block(heading, guard, [*map(as_shell, layer.remove(self.site))])
        return _BY_HAND.format(
            hosts="HOST=${2:?name the host that this runs on}\n" if len(self.plan.host_names) > 1 else "",
            up="\n".join(up or ["  :"]),
            down="\n".join([*lookups, *down] or ["  :"]),
        )

    def _building(self, layer: Layer, lookups: list[str]) -> list[str]:
        lines = list(map(as_shell, layer.build(self.site)))
        if lookups:
            lines += ["sleep 2; udevadm settle || true", *lookups]
        if settings := layer.queue_settings():
            lines.append(f'QUEUE=/sys/class/block/$(basename "$(readlink -f "{self.site.path(layer)}")")/queue')
            lines += map(as_shell, tuning("${QUEUE}", settings))
        if after_sync := layer.after_sync(self.site):
            lines += ["# Once it is in sync:", *(f"# {as_shell(action)}" for action in after_sync)]
        return lines


def _block(heading: str, guard: str | None, lines: list[str]) -> list[str]:
    if not lines:
        return []
    body = [guard, *(f"  {line}" for line in lines), "fi"] if guard else lines
    return [f"  {line}" for line in (heading, *body)]


_BY_HAND = """\
#!/bin/bash
# Builds this stack by hand, as root: `bash stack.sh up`, then `bash stack.sh down`.
# It OVERWRITES the devices named below, and makes none of the worker's safety checks.
SECRET=${{SECRET:-change-this-key}}  # for CHAP and LUKS
{hosts}
up() {{
  set -e
{up}
}}

down() {{
{down}
}}

case "$1" in up | down) "$1" ;; *) echo "usage: $0 up|down" >&2; exit 2 ;; esac
"""
