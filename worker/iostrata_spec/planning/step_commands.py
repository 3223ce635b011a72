"""The commands and job file of each step, for the worker and for the preview alike."""

from iostrata_spec.actions import Action, as_shell
from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.queues import tuning
from iostrata_spec.layers.raid import PAUSED, Syncing
from iostrata_spec.layers.sources import delete_data_files
from iostrata_spec.planning.cooling import caching_layers
from iostrata_spec.planning.plan import FIO_STEPS, PlannedVariant, Step
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_spec.workloads.fio_job import fill_job, first_touch_job, group_job, precondition_job
from iostrata_spec.workloads.groups import JobGroup

# How much longer a load in a scenario would run if it were not stopped.
OVERRUN_S = 120


def fio_argv(step: Step, variant: PlannedVariant) -> tuple[str, ...]:
    """The job file arrives on standard input."""
    read_only = not variant.writes(step)
    return ("fio", "--output-format=json+", "--eta=never", *(["--readonly"] if read_only else []), "-")


def job_file(step: Step, variant: PlannedVariant, naming: DeviceNaming) -> str:
    group, target = variant.group_of(step), variant.fio_target(step, naming)
    layers = [variant.stack[layer_id] for layer_id in step.layers]
    if step.kind == "precondition":
        return precondition_job(target, min(map(naming.size, layers)))
    if step.kind == "fill":
        return fill_job(group, target)
    if step.point and variant.point(step.point).first_touch:
        if chunk_bytes := layers[0].first_touch_bytes(variant.stack):
            return first_touch_job(variant.workload_of(step), target, step.seed, chunk_bytes)
        # A ramp would warm the cache.
        group = JobGroup(tuple(workload.model_copy(update={"ramp_s": 0}) for workload in group.workloads))
    if caching_layers(step.layers, variant.stack):
        # What is still in memory when the time is up has not been stored, so its flush counts too.
        flushing = (own.model_copy(update={"end_fsync": True}) if own.writes else own for own in group.workloads)
        group = JobGroup(tuple(flushing))
    if variant.loads_with(step):
        note = f"# All loads are stopped at one moment, when each has counted {group.longest_s - group.ramp_s} s.\n"
        longer = (own.model_copy(update={"runtime_s": own.runtime_s + OVERRUN_S}) for own in group.workloads)
        return note + group_job(JobGroup(tuple(longer)), target, step.seed)
    return group_job(group, target, step.seed)


def clearing(layers: list[Layer], naming: DeviceNaming) -> list[Action]:
    """Frees the room that earlier trials' files took on these layers."""
    return [delete_data_files(naming.path(layer)) for layer in layers if layer.traits.provides == "directory"]


def written_by_building(layer: Layer, stack: Stack) -> list[Layer]:
    """Those beneath it on its own host whose contents it takes over."""
    return [] if layer.binds == "host" or layer.traits.provides == "control" else stack.beneath(layer)


def variable(layer: Layer, suffix: str) -> str:
    return f"{layer.id.upper().replace('-', '_')}_{suffix}"


def device_lookups(layer: Layer, naming: DeviceNaming) -> dict[str, str]:
    """By shell variable, the command that finds each path that the kernel picks."""
    lookups = enumerate(layer.shell_lookups(naming))
    return {variable(layer, f"DEVICE{index + 1 if index else ''}"): lookup for index, lookup in lookups}


def shell_naming(stack: Stack, token: str) -> DeviceNaming:
    """Has variables for what only the host will know."""

    def paths(layer: Layer) -> list[str]:
        known = layer.known_path(naming)
        return [known] if known else [f"${{{name}}}" for name in device_lookups(layer, naming)]

    naming = DeviceNaming(stack, token, "${SECRET}", paths)
    return naming


def step_commands(step: Step, variant: PlannedVariant, naming: DeviceNaming) -> list[str]:
    """What the step changes on the host. The worker also runs commands that only look."""
    layers = [variant.stack[layer_id] for layer_id in step.layers]
    layer = layers[0]
    actions: list[Action] = []
    queue = f"${{{variable(layer, 'QUEUE')}}}"
    if step.kind == "retune":
        actions = tuning(queue, layer.queue_settings())
    elif step.kind == "build":
        actions = [
            *clearing(written_by_building(layer, variant.stack), naming),
            *layer.build(naming),
            *layer.once_built(naming),
            *tuning(queue, layer.queue_settings()),
        ]
    elif step.kind == "cool":
        actions = layer.cool(naming)
    elif step.kind == "cache":
        actions = layer.start_caching(naming)
    elif step.kind == "sync":
        actions = layer.after_sync(naming)
    elif step.kind in ("pause", "resume") and isinstance(layer, Syncing):
        actions = layer.set_rates(naming, PAUSED if step.kind == "pause" else layer.recovery_rates)
    elif step.kind == "split" and isinstance(layer, Syncing):
        actions = layer.split(naming)
    elif step.kind == "fail":
        actions = layer.fail_member(naming)
    elif step.kind == "rebuild":
        actions = layer.replace_member(naming)
    elif step.kind == "remove":
        actions = list(layer.remove(naming))
    elif step.kind == "fill":
        actions = clearing(layers, naming)
    lines = list(map(as_shell, actions))
    return [*lines, " ".join(fio_argv(step, variant))] if step.kind in FIO_STEPS else lines
