"""`iostrata diagnose`, which needs a dashboard only for another host."""

import json
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer
from tzlocal import get_localzone_name

from iostrata_server.cli.client import Api, AsJson, fail, plain_console
from iostrata_spec.diagnosis.messages import PATH_HELP
from iostrata_spec.diagnosis.period import AT_HELP, FROM_HELP, TO_HELP, Period, period_of
from iostrata_spec.diagnosis.recording import WHOLE_HOST

commands = typer.Typer()


@commands.command()
def diagnose(
    path: Annotated[str | None, typer.Argument(help=PATH_HELP)] = None,
    host: Annotated[str | None, typer.Option(help="Watch on this enrolled host, and keep it as a run.")] = None,
    group: Annotated[str | None, typer.Option(help="Watch on every host with this label, and compare them.")] = None,
    seconds: Annotated[str, typer.Option(help="How long to watch, such as 30, 10min or 2d.")] = "60",
    probe: Annotated[bool, typer.Option("--probe", help="Then read a little from each allowed layer.")] = False,
    tail: Annotated[bool, typer.Option("--tail", help="Trace each layer's p99, if the host allows it.")] = False,
    save: Annotated[Path | None, typer.Option(help="Also write a bundle, which a dashboard can import.")] = None,
    at: Annotated[str | None, typer.Option(help=AT_HELP)] = None,
    since: Annotated[str | None, typer.Option("--from", help=FROM_HELP)] = None,
    until: Annotated[str | None, typer.Option("--to", help=TO_HELP)] = None,
    prometheus: Annotated[str | None, typer.Option(help="Read node_exporter's series from this Prometheus.")] = None,
    instance: Annotated[str | None, typer.Option(help="The host's instance label in Prometheus.")] = None,
    lsblk: Annotated[Path | None, typer.Option(help="That host's lsblk output, for its tree of devices.")] = None,
    as_json: AsJson = False,
) -> None:
    """Watch the storage beneath PATH, or read its past, and say why it is slow. With no --host, on this machine."""
    if host and group:
        fail("Give --host or --group, and not both.")
    try:
        period = period_of(at, since, until, datetime.now(UTC))
    except ValueError as error:
        fail(str(error))
    if prometheus:
        if host or group or probe or tail:
            fail("--prometheus reads stored series, so it cannot go with --host, --group, --probe or --tail.")
        if not (period and instance):
            fail("--prometheus needs --instance, and a time: --at, or --from and --to.")
        from iostrata_server.cli.prometheus import diagnose_series

        diagnose_series(prometheus, instance, period, path, lsblk, save, as_json)
        return
    if instance or lsblk:
        fail("--instance and --lsblk go with --prometheus.")
    if host is None and group is None:
        flags = [*["--probe"] * probe, *["--tail"] * tail, *["--json"] * as_json, *[f"--save={save}"] * bool(save)]
        times = {"at": at, "from": since, "to": until}
        flags += [f"--{name}={value}" for name, value in times.items() if value is not None]
        worker = [sys.executable, "-m", "iostrata_worker", "diagnose", f"--seconds={seconds}", *flags]
        os.execv(sys.executable, [*worker, "--", path] if path else worker)
    if save:
        fail("The dashboard keeps this diagnosis. For its bundle, use: iostrata export RUN -o FILE.zip")
    request = {"host": host, "path": path or WHOLE_HOST, "seconds": seconds, "probe": probe, "tail": tail}
    if period:
        request |= _times_of(period)
    _through_the_dashboard(request, group, as_json)


def _through_the_dashboard(request: dict[str, str | bool | None], group: str | None, as_json: bool) -> None:
    # They take longer to import than a diagnosis of this machine's past takes in all.
    from iostrata_server.cli.groups import follow_group
    from iostrata_server.cli.report import print_result
    from iostrata_server.cli.runs import wait_for_end

    api, messages = Api(), plain_console(stderr=True)
    if group:
        begun = api.call("POST", "/group-diagnoses", json={"diagnosis": request, "label": group})
        for left_out in begun["left_out"]:
            messages.print(f"{left_out['host']} is left out. {left_out['reason']}", style="yellow")
        follow_group(api, begun["id"], messages, as_json)
        return
    begun = api.call("POST", "/diagnoses", json=request)
    hint = "" if begun["watch"]["past"] else ". Ctrl-C ends it early."
    messages.print(f"Run {begun['id']}: {begun['url']}{hint}", soft_wrap=True)
    run = wait_for_end(api, begun["id"], messages)
    result = api.call("GET", f"/runs/{run['id']}/result")
    if as_json:
        diagnosis = result["diagnoses"][0] if result["diagnoses"] else {"layers": [], "findings": []}
        print(json.dumps(diagnosis | {key: run[key] for key in ("id", "url", "state")}))
    print_result(run, result, plain_console(stderr=as_json), messages)
    if not result["diagnoses"] or run["state"] in ("failed", "interrupted"):
        raise typer.Exit(1)
    if earlier := run["watch"]["earlier_id"]:
        messages.print(f"To see what has changed since the watch before: iostrata compare {earlier} {run['id']}")


def _times_of(period: Period) -> dict[str, str | bool | None]:
    """With this machine's zone, in which they were typed and are shown."""
    times: dict[str, str | bool | None] = {"since": period.began.isoformat(), "until": period.ended.isoformat()}
    times = {"at": period.at.isoformat()} if period.at else times
    with suppress(LookupError, ValueError, TypeError):  # TZ may be a rule, such as CET-1CEST, and no zone's name
        times["time_zone"] = ZoneInfo(get_localzone_name()).key
    return times
