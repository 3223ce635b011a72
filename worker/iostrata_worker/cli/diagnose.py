"""`iostrata-worker diagnose`, which needs no dashboard."""

import getpass
import socket
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from iostrata_spec.diagnosis import diagnosing
from iostrata_spec.diagnosis.bundle import BundledWatch, why_unwritable, write_bundle
from iostrata_spec.diagnosis.messages import (
    PAST_IS_OVER,
    PATH_HELP,
    PROBES_NEED_A_PATH,
    PastOrder,
    WatchOrder,
    watchable_seconds,
)
from iostrata_spec.diagnosis.period import AT_HELP, FROM_HELP, TO_HELP, period_of
from iostrata_spec.diagnosis.printing import as_text
from iostrata_spec.diagnosis.recording import WHOLE_HOST, Recording
from iostrata_spec.locations import default_data_dir, worker_dir
from iostrata_spec.units import format_duration, parse_duration
from iostrata_worker.config import Config, load_config
from iostrata_worker.errors import StepError
from iostrata_worker.home import Home
from iostrata_worker.past.asking import past_of, source_on_disk
from iostrata_worker.tracing.instance import why_not_trace
from iostrata_worker.watching.probing import probe
from iostrata_worker.watching.recorder import recording

commands = typer.Typer()


@commands.command()
def diagnose(
    context: typer.Context,
    path: Annotated[Path | None, typer.Argument(readable=False, help=PATH_HELP)] = None,
    seconds: Annotated[str, typer.Option(help="How long to watch, such as 30, 10min or 2d.")] = "60",
    with_probes: Annotated[bool, typer.Option("--probe", help="Then read a little from each allowed layer.")] = False,
    tail: Annotated[bool, typer.Option("--tail", help="Trace each layer's p99, if the host allows it.")] = False,
    save: Annotated[Path | None, typer.Option(help="Also write a bundle, which a dashboard can import.")] = None,
    at: Annotated[str | None, typer.Option(help=AT_HELP)] = None,
    since: Annotated[str | None, typer.Option("--from", help=FROM_HELP)] = None,
    until: Annotated[str | None, typer.Option("--to", help=TO_HELP)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Watch the storage beneath PATH, or read its recorded past, and say why it is slow. It needs no server."""
    try:
        length_s = watchable_seconds(parse_duration(seconds))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--seconds") from None
    try:
        period = period_of(at, since, until, datetime.now(UTC))
        past = PastOrder.of(period) if period else None
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if past and (with_probes or tail):
        raise typer.BadParameter(PAST_IS_OVER)
    if with_probes and path is None:
        raise typer.BadParameter(PROBES_NEED_A_PATH, param_hint="--probe")
    watched = str(path.absolute()) if path else WHOLE_HOST
    order = WatchOrder.model_construct(
        path=watched, seconds=past.seconds if past else length_s, probe=with_probes, tail=tail, past=past
    )
    try:
        # Only these two need the host's list, which a plain user cannot read.
        config = load_config(Home(context.obj).config) if with_probes or tail else Config()
        if tail and (reasons := why_not_trace(config)):
            raise StepError(f"This host cannot trace. {' '.join(reasons)}")
        if save and (reason := why_unwritable(save)):
            raise StepError(reason)
        seen = _remembered(Home(context.obj), past, watched) if past else _watch(order, config)
        diagnosis = diagnosing.diagnose(seen)
        typer.echo(diagnosis.model_dump_json() if as_json else as_text(diagnosis))
        if save:
            with save.open("wb") as file:
                shown = order.model_copy(update={"path": seen.path})
                watch = BundledWatch(host=socket.gethostname(), order=shown, recording=seen)
                write_bundle(file, watch, getpass.getuser(), _is_emulated(context))
    except (StepError, OSError) as error:
        sys.exit(f"iostrata-worker: {error}")


def alone() -> None:
    """As the only command of the single file."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(diagnose)
    app(prog_name="iostrata-diagnose", obj=worker_dir(default_data_dir()))


def _is_emulated(context: typer.Context) -> bool:
    with suppress(StepError, OSError):
        return load_config(Home(context.obj).config).emulated
    return False


def _remembered(home: Home, order: PastOrder, path: str) -> Recording:
    return past_of(home, source_on_disk(home, order), order, path)


def _watch(order: WatchOrder, config: Config) -> Recording:
    with recording(order, config, names_private_files=True) as recorder:
        print(f"Watching for {format_duration(order.seconds)}. Ctrl-C ends that early.", file=sys.stderr)
        try:
            recorder.follow(order.seconds)
        except KeyboardInterrupt:
            recorder.read()
        seen = recorder.finish()
    if order.probe:
        print("Probing each layer that may be read.", file=sys.stderr)
        seen.probing = probe(seen, config)
    return seen
