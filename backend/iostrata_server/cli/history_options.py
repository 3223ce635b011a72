"""The options by which `inspect` and `import` pick a time out of a long recording, and name its devices."""

from pathlib import Path
from typing import Annotated

import typer

from iostrata_server.cli.client import fail
from iostrata_server.formats.pasted import decode
from iostrata_server.formats.pasted.cleaning import clean
from iostrata_server.formats.pasted.lsblk import read_lsblk
from iostrata_server.formats.pasted.model import ListedDevice
from iostrata_server.formats.pasted.transcript import Transcript

At = Annotated[str | None, typer.Option(help="Read only the ten minutes around this time, by the file's own clock.")]
Since = Annotated[str | None, typer.Option("--from", help="Read only from this time, such as 03:00.")]
Until = Annotated[str | None, typer.Option("--to", help="Where --from ends. The default is the file's end.")]
Lsblk = Annotated[Path | None, typer.Option(help="That host's lsblk output, for its names and its tree of devices.")]

_MOST_LSBLK_BYTES = 1_000_000


def lsblk_in(file: Path | None) -> tuple[str, dict[str, ListedDevice]]:
    """Its text, and its devices."""
    if file is None:
        return "", {}
    try:
        with file.open("rb") as stream:
            text = clean(decode(stream.read(_MOST_LSBLK_BYTES)))
    except OSError as error:
        fail(f"Cannot read {file}: {error.strerror}.")
    trees = read_lsblk(Transcript(text), None)
    if not trees or trees[0].is_flat:
        fail(f"{file} has no tree of devices. Save the output of plain lsblk in it, with its header.")
    return text, trees[0].devices
