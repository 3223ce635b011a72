"""The commands and job file of each step, for the worker and for the preview alike."""

from iostrata_spec.actions import Action, as_shell
from iostrata_spec.fio_job import fill_job, first_touch_job, precondition_job, trial_job
from iostrata_spec.layers.base import Layer, tuning
from iostrata_spec.layers.lvm_mirror import Mirror
from iostrata_spec.layers.raid import PAUSED, Syncing
from iostrata_spec.layers.sources import delete_data_files
from iostrata_spec.plan import FIO_STEPS, Plan, Step
from iostrata_spec.stack import Site, Stack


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


def variable(layer: Layer, suffix: str) -> str:
    return f"{layer.id.upper().replace('-', '_')}_{suffix}"


def device_lookups(layer: Layer, site: Site) -> dict[str, str]:
    """By shell variable, the command that finds each path that the kernel picks."""
    lookups = enumerate(layer.shell_lookups(site))
    return {variable(layer, f"DEVICE{index + 1 if index else ''}"): lookup for index, lookup in lookups}


def shell_site(stack: Stack, token: str) -> Site:
    """Has variables for what only the host will know."""

    def paths(layer: Layer) -> list[str]:
        known = layer.known_path(site)
        return [known] if known else [f"${{{name}}}" for name in device_lookups(layer, site)]

    site = Site(stack, token, "${SECRET}", paths)
    return site


def step_commands(step: Step, plan: Plan, site: Site) -> list[str]:
    """What the step changes on the host. The worker also runs commands that only look."""
    layers = [plan.stack[layer_id] for layer_id in step.layers]
    layer = layers[0]
    actions: list[Action] = []
    if step.kind == "build":
        queue = f"${{{variable(layer, 'QUEUE')}}}"
        actions = [
            *clearing(plan.stack.beneath(layer), site),
            *layer.build(site),
            *layer.once_built(site),
            *tuning(queue, layer.queue_settings()),
        ]
    elif step.kind == "sync":
        actions = layer.after_sync(site)
    elif step.kind in ("pause", "resume") and isinstance(layer, Syncing):
        actions = layer.set_rates(site, PAUSED if step.kind == "pause" else layer.recovery_rates)
    elif step.kind == "split" and isinstance(layer, Mirror):
        actions = layer.split(site)
    elif step.kind == "remove":
        actions = list(layer.remove(site))
    elif step.kind == "fill":
        actions = clearing(layers, site)
    lines = list(map(as_shell, actions))
    return [*lines, " ".join(fio_argv(step, plan))] if step.kind in FIO_STEPS else lines
