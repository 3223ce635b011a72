"""`iostrata import`."""

import json
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from iostrata_server.cli.client import Api, AsJson, fail, plain_console
from iostrata_server.cli.history_options import At, Lsblk, Since, Until, lsblk_in
from iostrata_server.cli.report import print_result
from iostrata_server.formats.pasted import MOST_BYTES
from iostrata_spec.wording import counted, for_a_terminal

commands = typer.Typer()

_ZIP_SIGNATURE = b"PK\x03\x04"


class Grouping(StrEnum):
    layers = "layers"
    variants = "variants"


@commands.command("import")
def import_files(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE…", help="fio or iostat output, fio jobs, an sa file or a bundle. - is stdin."),
    ],
    name: Annotated[str, typer.Option(help="The run's name.")] = "",
    groups_are: Annotated[Grouping | None, typer.Option("--as", help="What the groups of results are.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="Names the groups that were found, in order.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Make a new run even if this has been imported.")] = False,
    at: At = None,
    since: Since = None,
    until: Until = None,
    lsblk: Lsblk = None,
    as_json: AsJson = False,
) -> None:
    """Store results as a run, or fio jobs as workloads."""
    amendment = {"at": at, "since": since, "until": until, "lsblk": lsblk_in(lsblk)[0]}
    api, uploads = Api(), []
    for file in files:
        data = _read(file)
        if data.startswith(_ZIP_SIGNATURE) and len(files) == 1:
            if any(amendment.values()):
                fail("A bundle is imported whole, so it cannot go with --at, --from, --to or --lsblk.")
            return _report(api, api.call("POST", "/bundles", content=data), as_json)
        if len(data) > MOST_BYTES:
            fail(f"{file} is larger than {MOST_BYTES // 1_000_000} MB, the limit for one file. Split it.")
        upload = api.call("POST", "/uploads", content=data, params={"name": _printable(Path(file).name)}, about=file)
        if any(amendment.values()):
            upload = api.call("POST", f"/uploads/{upload['digest']}/amended", json=amendment, about=file)
        uploads.append(upload | {"name": "Standard input" if file == "-" else _printable(_name_of(file, files))})
        for problem in upload["contents"]["problems"]:
            print(f"{file}:{problem['line'] or ''}: {problem['message']}", file=sys.stderr)
    if not any(upload["contents"]["items"] for upload in uploads):
        return _save_workloads(api, uploads, as_json)
    request: dict[str, Any] = {
        "name": name,
        "files": [{"name": upload["name"], "digest": upload["digest"]} for upload in uploads],
    }
    arrangement = api.call("POST", "/imports/preview", json=request)["arrangement"]
    if group and len(group) != len(arrangement["groups"]):
        fail(f"Give --group once for each of these: {'; '.join(arrangement['groups'])}.")
    arrangement |= {key: value for key, value in (("groups", group), ("groups_are", groups_are)) if value}
    return _report(
        api, api.call("POST", "/imports", json=request | {"arrangement": arrangement, "again": again}), as_json
    )


def _name_of(file: str, files: list[str]) -> str:
    """With its folders, if another file has the same name."""
    name = Path(file).name
    return file if sum(Path(other).name == name for other in files) > 1 else name


def _printable(name: str) -> str:
    return for_a_terminal(name)[-120:]


def _read(file: str) -> bytes:
    """A text is read only as far as it takes to refuse it."""
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
            return data + stream.read() if data.startswith(_ZIP_SIGNATURE) else data
    except OSError as error:
        fail(f"Cannot read {file}: {error.strerror}.")


def _report(api: Api, imported: dict[str, Any], as_json: bool) -> None:
    run = f"/runs/{imported['id']}"
    print_result(api.call("GET", run), api.call("GET", f"{run}/result"), plain_console(as_json), plain_console(True))
    if imported["duplicate"]:
        print(f"This has been imported before, as run {imported['id']}. No new run was made.", file=sys.stderr)
    if as_json:
        print(json.dumps(imported))


def _sameness(workload: dict[str, Any]) -> str:
    """One that was saved under a name that was taken has a number after it."""
    return json.dumps(workload | {"name": re.sub(r" \(\d+\)$", "", workload["name"])})


def _save_workloads(api: Api, uploads: list[dict[str, Any]], as_json: bool) -> None:
    known = {_sameness(saved["workload"]): saved["id"] for saved in api.call("GET", "/workloads")["saved"]}
    ids, earlier = [], len(known)
    for pasted in (pasted for upload in uploads for pasted in upload["contents"]["workloads"]):
        if (text := _sameness(pasted["workload"])) not in known:
            known[text] = api.call("POST", "/workloads", json=pasted["workload"])["id"]
        ids.append(known[text])
        for note in pasted["notes"]:
            print(f"{pasted['workload']['name']}, line {note['line']}: {note['message']}", file=sys.stderr)
    url = f"{api.url}/workloads?saved={ids[0]}"
    print(
        f"This holds fio jobs and no results. {counted(len(known) - earlier, 'new workload')}: {url}", file=sys.stderr
    )
    if as_json:
        print(json.dumps({"id": None, "url": url, "duplicate": len(known) == earlier, "workloads": ids}))
