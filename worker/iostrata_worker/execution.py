"""Carries out this host's steps of one run, and leaves nothing behind however it ends."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.filesystems import Filesystem
from iostrata_spec.layers.raid import PAUSED, RecoveryRates, Syncing
from iostrata_spec.model import Refusal
from iostrata_spec.planning.plan import FIO_STEPS, Pass, PlannedVariant, Step, at_once
from iostrata_spec.planning.topology import checked_stack
from iostrata_spec.planning.tuning_schedule import stands_as
from iostrata_spec.protocol.events import (
    Event,
    Failure,
    Finished,
    Logged,
    Outcome,
    StepEnded,
    StepProgressed,
    StepStarted,
    Unwinding,
)
from iostrata_spec.protocol.messages import Claim, Orders
from iostrata_worker.builder import Builder
from iostrata_worker.clock import Clock
from iostrata_worker.commands import Runner
from iostrata_worker.config import Config, load_config
from iostrata_worker.counters import Source
from iostrata_worker.errors import CommandError, Missing, StepError, Stopped
from iostrata_worker.home import Home
from iostrata_worker.huge_pages import set_huge_pages_for
from iostrata_worker.journal import Journal, Record
from iostrata_worker.layers.base import Driver, wait_until
from iostrata_worker.rebuilding import trial_beside_rebuild
from iostrata_worker.sampler import Sampler, Series, series_for_devices
from iostrata_worker.scenario_trial import ScenarioTrial
from iostrata_worker.stuck_fio import stuck_children
from iostrata_worker.sync import SyncWatch
from iostrata_worker.trials import Fio
from iostrata_worker.turns import Turn

logger = logging.getLogger(__name__)

# How long a target stays up for an initiator on another host that has not confirmed its logout.
TARGET_PATIENCE_S = 120
# How long a host waits for another's step while it hears nothing from the server, or the server from that host.
SILENCE_PATIENCE_S = 900


@dataclass
class Control:
    """What the heartbeat and signal handlers tell a run."""

    orders: Orders | None = None
    heard_at: float = field(default_factory=time.monotonic)
    shutting_down: bool = False
    spool_error: str | None = None
    # Asks the heartbeat to be quick, while the run waits on another host.
    waiting: bool = False
    wants_pass: int | None = None
    # Tells the recorder the kernel names and the bound paths in use. It writes to their disks only during this call.
    before_step: Callable[[Collection[str]], None] = lambda _: None


class Execution:
    def __init__(
        self, run_id: int, claim: Claim, home: Home, emit: Callable[[Event], None], clock: Clock, control: Control
    ) -> None:
        self._claim, self._host, self._home = claim, claim.host, home
        # Of the step in hand.
        self._variant = claim.plan.baseline
        self._emit, self._clock, self._control = emit, clock, control
        self._runner = Runner(self._log, claim.secret)
        self._sampler = Sampler(emit, clock)
        self._step: int | None = None
        record = Record(run_id=run_id, attempt=claim.attempt, host=claim.host, plan=self._variant.for_undo())
        self._journal = Journal(home.journal, record)
        self._config = Config()
        self._builder = Builder(self._journal, self._runner, self._config)
        self._watch: SyncWatch | None = None
        # By variant and layer, what a load got alone. Every round has the same caps.
        self._gauged: dict[tuple[int, str], tuple[float, float]] = {}
        # Hosts that one target has waited for in vain. The others then do not wait.
        self._given_up_on: set[str] = set()

    def run(self) -> None:
        outcome: Outcome = "succeeded"
        failure = None
        self._home.cancel_request.unlink(missing_ok=True)
        with self._sampler:
            try:
                self._journal.save()
                self._authorise()
                set_huge_pages_for(self._claim.plan)
                self._perform_all()
            except Stopped:
                outcome, failure = self._why_stopped()
            except Exception as error:
                outcome, failure = "failed", self._describe(error)
            self._step = None
            self._stop_watching()
            self._sampler.follow([])
            leftovers = self._builder.unwind(self._before_removing)
        self._journal.record.stuck = stuck_children()
        leftovers = [*self._journal.still_stuck(), *leftovers]
        self._emit(Finished(outcome=outcome, failure=failure, leftovers=leftovers))
        self._journal.close(leftovers)

    def _authorise(self) -> None:
        """The server has checked all this, but the host trusts only itself. No stack is built unless all may be."""
        self._config = load_config(self._home.config)
        for variant in self._claim.plan.one_variant_per_build:
            build = variant.build
            ids = [layer.id for layer in build.stack.layers]
            if len(set(ids)) < len(ids) or not all(isinstance(filesystem, Filesystem) for filesystem in build.scratch):
                raise StepError("The plan's scratch filesystems are not valid.")
            self._turn_to(variant)
            for driver in self._builder.drivers.values():
                if reasons := list(driver.lacking()):
                    raise StepError(f"This host cannot build {driver.layer.traits.title}. {' '.join(reasons)}")
                driver.authorise()
        stack = self._variant.build.topology
        for knob in self._claim.plan.knobs:
            if any(knob.setting not in (own.field for own in stack[layer].tunables(stack)) for layer in knob.layers):
                raise StepError(f"The plan tunes {knob.key}, which this worker does not let a search change.")

    def _turn_to(self, variant: PlannedVariant) -> None:
        """The journal holds one stack at a time, so whatever stands must be part of the next too."""
        before, after, standing = self._variant.stack, variant.stack, self._journal.standing
        is_tuned = variant.index == self._variant.index
        if standing and not (is_tuned and all(stands_as(before[layer], after[layer]) for layer in standing)):
            raise StepError("The plan starts on another stack before the last one is down.")
        try:
            checked_stack(variant.build.layers)
        except Refusal as refusal:
            raise StepError(f"The plan is not a valid topology. {refusal}") from None
        self._variant, earlier = variant, self._builder
        self._journal.record.plan = self._variant.for_undo()
        self._builder = Builder(self._journal, self._runner, self._config, self._claim.secret)
        if standing:
            self._builder.take_over_from(earlier)

    def _perform_all(self) -> None:
        follows_other_host = False
        for one in self._passes():
            for steps in at_once(self._claim.plan, one.steps):
                (index, first), hosts = next(iter(steps.items())), {step.host for step in steps.values()}
                if self._host in hosts:
                    if follows_other_host or first.host != self._host:
                        self._await_turn(index)
                    self._raise_if_stopped()
                    variant = self._claim.plan.variant_of(first)
                    if variant.build is not self._variant.build:
                        self._turn_to(variant)
                    self._variant = variant
                    self._control.before_step({*self._sampler.devices.values(), *variant.stack.bindings.values()})
                    if variant.loads_with(first):
                        self._perform_together(steps)
                    else:
                        self._perform(index, first)
                follows_other_host = hosts != {self._host}

    def _passes(self) -> Iterator[Pass]:
        """Those of the claim need no dashboard. Any later ones depend on the results so far."""
        yield from self._claim.passes
        wanted = self._claim.next_pass
        while wanted is not None:
            orders = self._await_passes(wanted)
            yield from orders.passes
            wanted = orders.passes[-1].number + 1 if orders.more_to_come else None

    def _await_passes(self, first_number: int) -> Orders:
        def answers(orders: Orders) -> bool:
            return orders.passes[0].number == first_number if orders.passes else not orders.more_to_come

        self._step, self._control.wants_pass = None, first_number
        orders = self._await_orders(answers)
        self._control.wants_pass = None
        return orders

    def _await_turn(self, index: int) -> None:
        self._step = None
        self._await_orders(lambda orders: orders.steps_done >= index)

    def _perform(self, index: int, step: Step) -> None:
        self._step = index
        self._emit(StepStarted(step=index, at_ms=self._clock.now()))
        if self._watch:
            self._watch.enter(index)
        try:
            settings = self._act(index, step)
        except Exception as error:
            state = "cancelled" if isinstance(error, Stopped) else "failed"
            self._emit(StepEnded(step=index, at_ms=self._clock.now(), state=state))
            raise
        self._emit(StepEnded(step=index, at_ms=self._clock.now(), state="done", settings=settings))

    def _perform_together(self, steps: dict[int, Step]) -> None:
        running = [index for index, step in steps.items() if step.host == self._host]
        self._step = running[0]
        for index in running:
            self._emit(StepStarted(step=index, at_ms=self._clock.now()))

        def end_step(index: int) -> None:
            running.remove(index)
            self._emit(StepEnded(step=index, at_ms=self._clock.now(), state="done"))

        try:
            ScenarioTrial(self._fio(), steps, self._host, self._await_orders, end_step).run()
        except Exception as error:
            state = "cancelled" if isinstance(error, Stopped) else "failed"
            for index in running:
                self._emit(StepEnded(step=index, at_ms=self._clock.now(), state=state))
            raise

    def _fio(self, kind: type[Fio] = Fio) -> Fio:
        return kind(
            self._variant,
            self._config,
            self._builder,
            self._runner,
            self._sampler,
            self._clock,
            self._emit,
            self._should_stop,
        )

    def _act(self, index: int, step: Step) -> dict[str, str]:
        builder, layer = self._builder, self._variant.stack[step.layers[0]]
        settings: dict[str, str] = {}
        if step.kind == "build":
            settings = builder.build(layer)
            self._follow()
            if layer is self._variant.synced_layer and step.purpose != "end":
                self._watch = SyncWatch(builder.drivers[layer.id], index, self._emit, self._clock)
        elif step.kind == "retune":
            settings = builder.retune(layer)
        elif step.kind in ("cool", "cache") and layer.id in self._journal.standing:
            self._runner.apply((layer.cool if step.kind == "cool" else layer.start_caching)(builder.naming))
        elif step.kind == "sync":
            settings = self._sync(index, layer)
        elif step.kind in ("pause", "resume") and self._watch:
            self._watch.set_rates(PAUSED if step.kind == "pause" else self._watch.layer.recovery_rates)
        elif step.kind == "split" and isinstance(layer, Syncing) and layer.can_split:
            self._await_sync(index, layer)
            self._follow(without=layer)
            self._runner.apply(layer.split(builder.naming))
        elif step.kind == "hold":
            while not (self._control.orders and self._control.orders.release):
                self._pause(0.2)
        elif step.kind == "remove":
            self._follow(without=layer)
            builder.remove(layer)
            self._follow()
        elif step.kind == "gauge":
            if (key := (step.variant, layer.id)) not in self._gauged:
                self._gauged[key] = self._fio().gauge(step)
            builder.context.rates_alone[layer.id] = self._gauged[key]
        elif step.kind == "fail" and layer.can_rebuild:
            self._runner.apply(layer.fail_member(builder.naming))
        elif step.kind == "rebuild" and layer.can_rebuild:
            self._runner.apply(layer.replace_member(builder.naming))
            wait_until(lambda: builder.drivers[layer.id].rebuilt_bytes() is not None, 30, "The rebuild did not begin")
        elif step.kind == "trial" and (array := self._rebuilding_under(step)):
            trial_beside_rebuild(self._fio(), array, index, step)
        elif step.kind in FIO_STEPS:
            self._fio(Turn if step.turn else Fio).run(index, step)
        else:
            raise StepError(f"The plan cannot {step.kind} {layer.id}.")
        return settings

    def _rebuilding_under(self, step: Step) -> Driver[Any] | None:
        is_rebuilding = step.point and self._variant.point(step.point).damage == "rebuilding"
        return self._builder.drivers.get(self._variant.build.array or "") if is_rebuilding else None

    def _sync(self, index: int, layer: Layer) -> dict[str, str]:
        if self._watch and self._claim.plan.sync:
            self._watch.follow(self._claim.plan.sync, self._pause, lambda: self._rates_ordered(index))
            self._stop_watching()
        else:
            self._await_sync(index, layer)
            self._runner.apply(layer.after_sync(self._builder.naming))
        return self._builder.drivers[layer.id].read_back()

    def _await_sync(self, index: int, layer: Layer) -> None:
        while (fraction := self._builder.drivers[layer.id].sync_progress()) < 1:
            self._emit(StepProgressed(step=index, fraction=fraction))
            self._pause(1)

    def _rates_ordered(self, index: int) -> RecoveryRates | None:
        change = self._control.orders.rate_change if self._control.orders else None
        return change.rates if change and change.step == index else None

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.stop()
        self._watch = None

    def _follow(self, without: Layer | None = None) -> None:
        series: list[Series] = []
        for layer_id in self._journal.standing:
            driver = self._builder.drivers[layer_id]
            with suppress(Missing):
                if driver.layer is not without:
                    series += series_for_devices(layer_id, driver.devices())
                    series += [Series(Source("network", name)) for name in driver.interfaces()]
        self._sampler.follow(series)

    def _await_orders(self, suffice: Callable[[Orders], bool]) -> Orders:
        control = self._control
        control.waiting = True
        try:
            while not ((orders := control.orders) and suffice(orders)):
                if time.monotonic() - control.heard_at > SILENCE_PATIENCE_S:
                    raise StepError(f"Waited for the dashboard, and heard nothing from it for {SILENCE_PATIENCE_S} s.")
                for peer in orders.peers if orders else ():
                    if not peer.finished and peer.silent_s > SILENCE_PATIENCE_S:
                        raise StepError(f"{peer.host} has been silent for {SILENCE_PATIENCE_S} s, so the run ends.")
                self._pause(0.05)
            return orders
        finally:
            control.waiting = False

    def _before_removing(self, layer: Layer) -> None:
        """On an early end, hosts tell each other what still stands, so that initiators go first."""
        self._emit(Unwinding(standing=self._journal.standing))
        remote = {
            upper.id: host
            for upper in self._variant.stack.above(layer)
            if (host := self._variant.build.hosts[upper.id]) != self._host
        }
        deadline = time.monotonic() + TARGET_PATIENCE_S
        self._control.waiting = True
        while waiting_for := {host for upper, host in remote.items() if not self._is_down(upper, host)}:
            if time.monotonic() > deadline:
                self._given_up_on |= waiting_for
            time.sleep(0.1)
        self._control.waiting = False

    def _is_down(self, layer_id: str, host: str) -> bool:
        peers = self._control.orders.peers if self._control.orders else []
        return host in self._given_up_on or any(
            peer.host == host and (peer.finished or (peer.unwinding is not None and layer_id not in peer.unwinding))
            for peer in peers
        )

    def _should_stop(self) -> bool:
        control = self._control
        ordered = control.orders is not None and control.orders.stop
        return ordered or control.shutting_down or bool(control.spool_error) or self._home.cancel_request.exists()

    def _raise_if_stopped(self) -> None:
        if self._should_stop():
            raise Stopped

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)
        self._raise_if_stopped()

    def _why_stopped(self) -> tuple[Outcome, Failure | None]:
        if self._control.spool_error:
            return "failed", Failure(message=f"The worker cannot write its spool: {self._control.spool_error}.")
        if self._control.shutting_down:
            return "interrupted", Failure(message="The worker was shut down during the run.")
        return "cancelled", None

    def _describe(self, error: Exception) -> Failure:
        if isinstance(error, CommandError):
            return Failure(message=str(error), command=error.command, output=error.output, step=self._step)
        if not isinstance(error, StepError):
            logger.exception("Step %s failed", self._step)
            return Failure(message=f"The worker failed with {type(error).__name__}: {error}", step=self._step)
        return Failure(message=str(error), step=self._step)

    def _log(self, line: str, status: int | None, output: str, seconds: float) -> None:
        duration_ms = round(seconds * 1000)
        started_ms = self._clock.now() - duration_ms
        self._emit(
            Logged(
                step=self._step, at_ms=started_ms, command=line, status=status, output=output, duration_ms=duration_ms
            )
        )
