"""Runs fio: for trials, and for the fills and passes that prepare them."""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from iostrata_spec.actions import Command
from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.raid import Syncing
from iostrata_spec.planning.plan import PlannedVariant, Step
from iostrata_spec.planning.step_commands import clearing, fio_argv, job_file
from iostrata_spec.protocol.events import Event, StepProgressed, TrialEnded
from iostrata_spec.units import MIB
from iostrata_spec.workloads.steady_state import MOST_PASSES, is_steady
from iostrata_worker import blockdev
from iostrata_worker.builder import Builder
from iostrata_worker.clock import Clock
from iostrata_worker.commands import Result, Runner, settle
from iostrata_worker.config import Config
from iostrata_worker.counted_window import CountedWindow
from iostrata_worker.counters import tcp_segments
from iostrata_worker.errors import StepError, Stopped
from iostrata_worker.kernel_log import KernelLog
from iostrata_worker.layers.sources import require_room
from iostrata_worker.sampler import Sampler
from iostrata_worker.tracing.tracer import Tracer
from iostrata_worker.transports import Transports
from iostrata_worker.trial_threads import ThreadWatch
from iostrata_worker.unwatched import second_nodes

_SLOWEST_FILL_BYTES_PER_S = MIB // 4
_SPARE_S = 300
# With io_submit_mode=offload, fio can miss the start of one of its threads, and then waits for ever before any I/O.
_OFFLOAD_SPARE_S = 20
_OFFLOAD_STARTS = 6


def _jobs_in(output: str) -> Any:
    return json.loads(output[output.index("{\n") :])["jobs"]


@dataclass(frozen=True)
class Fio:
    variant: PlannedVariant
    config: Config
    builder: Builder
    runner: Runner
    sampler: Sampler
    clock: Clock
    emit: Callable[[Event], None]
    should_stop: Callable[[], bool]

    def run(self, index: int, step: Step) -> None:
        with self.made_ready([step]):
            if step.kind == "trial":
                self._trial(index, step)
            elif step.kind == "steady":
                self._reach_steady_state(index, step)
            else:
                self._unrecorded(step)

    @contextmanager
    def made_ready(self, steps: Sequence[Step]) -> Iterator[None]:
        """For steps that run at once."""
        layers = [layer for step in steps for layer in self._prepare(step)]
        settle(self.runner)
        with self._reserved(layers):
            yield

    def _prepare(self, step: Step) -> list[Layer]:
        layers = [self.variant.stack[layer_id] for layer_id in step.layers]
        for layer in layers:
            if not layer.traits.measurable or layer.traits.provides != layers[0].traits.provides:
                raise StepError(f"The plan measures {layer.id}, which cannot be measured that way.")
        if self.variant.writes(step):
            self.builder.about_to_write(layers)
        if step.kind == "fill":
            self.runner.apply(clearing(layers, self.builder.naming))
            for layer in (layer for layer in layers if layer.traits.provides == layer.binds == "directory"):
                require_room(self.builder.naming.path(layer), self.variant.group_of(step).region_bytes)
        return layers

    def _may_hang(self, step: Step) -> bool:
        offloads = any(workload.offload for workload in self.variant.group_of(step).workloads)
        return offloads and step.kind not in ("fill", "precondition")

    def _starts_again(self, step: Step, start: int, command: Command, result: Result, started: float) -> bool:
        """A fio that ran answers a signal with its report."""
        hung = self._may_hang(step) and result.timed_out and "{\n" not in result.stdout
        if hung and start < _OFFLOAD_STARTS:
            self.runner.record(replace(command, stdin=None), result, "fio hung, and is started again.", started)
            return True
        return False

    def command(self, step: Step) -> Command:
        group = self.variant.group_of(step)
        longest_s = group.longest_s
        if step.kind == "fill":
            longest_s = group.region_bytes // _SLOWEST_FILL_BYTES_PER_S
        elif step.kind == "precondition":
            longest_s = (
                2 * sum(self.variant.build.sizes[layer] or 0 for layer in step.layers) // _SLOWEST_FILL_BYTES_PER_S
            )
        timeout_s = longest_s + (_OFFLOAD_SPARE_S if self._may_hang(step) else _SPARE_S)
        return Command(fio_argv(step, self.variant), job_file(step, self.variant, self.builder.naming), timeout_s)

    def _conclude(self, command: Command, result: Result, started: float) -> None:
        shown = replace(command, stdin=None)
        self.runner.record(shown, result, result.stderr, started)
        if result.stopped:
            raise Stopped
        self.runner.require(shown, result)

    def _attempt(self, step: Step, command: Command, on_start: Callable[[int], None] | None = None) -> Result:
        naming = self.builder.naming
        written = [self.variant.stack[layer_id] for layer_id in step.layers if self.variant.writes(step)]
        with second_nodes(naming.path(layer) for layer in written if layer.traits.provides == "device") as nodes:
            unwatched = replace(naming, paths=lambda layer: list(map(nodes.path_for, naming.paths(layer))))
            command = replace(command, stdin=job_file(step, self.variant, unwatched)) if nodes.paths else command
            result = self.runner.attempt(command, self.should_stop, on_start)
        return replace(result, stdout=nodes.with_own_paths(result.stdout), stderr=nodes.with_own_paths(result.stderr))

    def _unrecorded(self, step: Step, start: int = 1) -> Result:
        command, started = self.command(step), time.monotonic()
        result = self._attempt(step, command)
        if self._starts_again(step, start, command, result, started):
            return self._unrecorded(step, start + 1)
        self._conclude(command, result, started)
        return result

    def _reach_steady_state(self, index: int, step: Step) -> None:
        key = "iops" if self.variant.workload_of(step).primary_metric == "iops" else "bw_bytes"
        values: list[float] = []
        while len(values) < MOST_PASSES and not is_steady(values):
            output = self._unrecorded(step.model_copy(update={"seed": step.seed + 1000 * len(values)})).stdout
            job = _jobs_in(output)[0]
            values.append(job["read"][key] + job["write"][key])
            self.emit(StepProgressed(step=index, fraction=0, values=values))

    def gauge(self, step: Step) -> tuple[float, float]:
        """The bytes a second that it reads and writes."""
        with self.made_ready([step]):
            jobs = _jobs_in(self._unrecorded(step).stdout)
        read, written = (sum(job[direction]["bw_bytes"] for job in jobs) for direction in ("read", "write"))
        return read, written

    def _trial(self, index: int, step: Step, start: int = 1) -> None:
        command, syncing = self.command(step), self.syncing()
        ramp_s = self.variant.ramp_s(step)
        tracer = self.tracer(ramp_s)
        transports = Transports(self.variant, step, self.builder.naming)
        threads = ThreadWatch(ramp_s, self.variant.group_of(step).longest_s - ramp_s)

        def fio_started(pid: int) -> None:
            window.fio_started(pid)
            threads.fio_started(pid)

        with tracer or nullcontext(), KernelLog() as kernel_log, threads:
            window, (sent, resent) = CountedWindow(self.sampler, ramp_s), tcp_segments()
            started = time.monotonic()
            result = self._attempt(step, command, fio_started)
            (counters, charged_bytes), ended = window.close(), time.monotonic()
            sent_by_now, resent_by_now = tcp_segments()
            errors = kernel_log.so_far() or []
        if self._starts_again(step, start, command, result, started):
            self._trial(index, step, start + 1)
            return
        if self.variant.plan.sync:  # here it must have lasted the whole trial
            syncing = self.syncing()
        self.emit(
            TrialEnded(
                step=index,
                started_ms=self.clock.at(started),
                ended_ms=self.clock.at(ended),
                job_file=command.stdin or "",
                output=result.stdout,
                errors=result.stderr[-8000:],
                status=result.status,
                interrupted=result.stopped or result.timed_out,
                counters=counters,
                charged_bytes=charged_bytes,
                syncing=syncing,
                kernel_errors=errors,
                tcp_segments=(sent_by_now - sent, resent_by_now - resent),
                threads=threads.seen(),
                transports=transports.since(),
                tracing=tracer.so_far() if tracer else None,
            )
        )
        self._conclude(command, result, started)

    def tracer(self, after_s: float) -> Tracer | None:
        return Tracer(self.sampler.devices, self.config, after_s) if self.variant.plan.tail else None

    def syncing(self) -> list[str]:
        found = []
        for driver in (self.builder.drivers[layer_id] for layer_id in self.builder.journal.standing):
            layer = driver.layer
            if isinstance(layer, Syncing) and layer.syncs and not layer.wait_for_sync:
                found += [layer.id] if driver.sync_progress() < 1 else []
            elif not layer.on:
                found += [array for name in driver.devices().values() for array in blockdev.syncing_arrays(name)]
        return found

    def _is_held_from_above(self, layers: list[Layer]) -> bool:
        """The layer above then has the claim. Only turns are made so, whose I/O is all direct and needs no flush."""
        return False

    @contextmanager
    def _reserved(self, layers: list[Layer]) -> Iterator[None]:
        """Flushes what earlier steps wrote, and claims each device so that nobody mounts or formats it."""
        naming, is_held = self.builder.naming, self._is_held_from_above(layers)
        for layer in (self.variant.stack[layer_id] for layer_id in reversed(self.builder.journal.standing)):
            if layer.traits.is_hosted and not is_held:
                self.runner.ask(Command(("sync", "--file-system", naming.path(layer)), timeout_s=900))
        with ExitStack() as claims:
            for layer in layers:
                if layer.traits.provides == "device" and not layer.is_read_only:
                    try:
                        descriptor = os.open(naming.path(layer), os.O_RDONLY | (0 if is_held else os.O_EXCL))
                        claims.callback(os.close, descriptor)
                        if not is_held:
                            os.fsync(descriptor)
                    except OSError as error:
                        raise StepError(
                            f"{naming.path(layer)} cannot be made ready for fio: {error.strerror}."
                        ) from None
                    with suppress(BlockingIOError):
                        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)  # keeps udev from probing it
            yield
