"""sysstat's binary `sa` files, which only its own `sadf` can read."""

import re
import shutil
import socket
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from iostrata_server.formats.pasted import MOST_BYTES

# In either byte order.
_MAGIC = (b"\x96\xd5", b"\xd5\x96")
_TIMEOUT_S = 60
_MOST_MEMORY_BYTES = 2**30
_ROW = re.compile(r"^([^;\n]*+);(-?\d++);([\d-]{10} [\d:]{8})[^;\n]*+;([^;\n]*+)", re.MULTILINE)
_NUMBERS = re.compile(r"major; (\d++); minor; (\d++); DEV; ([^;]++);")
_ON_ITS_HOST = "On the host that wrote it, run: sadf -d FILE -- -d -p"
_WESTMOST = timedelta(hours=-10)
_SCSI_MAJOR, _MINORS_OF_A_DISK = 8, 16
_FIXED_MAJORS = {7: "loop", 9: "md", 147: "drbd"}


def as_text(data: bytes) -> bytes:
    """An `sa` file as `sadf -d` prints its disks, and any other file as it is. It raises ValueError with the cause."""
    if not data.startswith(_MAGIC) or len(data) > MOST_BYTES:
        return data
    if not shutil.which("sadf"):
        raise ValueError(f"This is a binary file of sysstat's, and sysstat is not installed here. {_ON_ITS_HOST}")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sa")
        file.write_bytes(data)
        # It prints nothing if the file is not of an older format.
        if converted := _sadf(file, "-c", check=False):
            file.write_bytes(converted)
        text = _sadf(file, "-d").decode(errors="replace")
        if not (first := _ROW.search(text)) or ";DEV;" not in text:
            raise ValueError("This sa file has no disk figures. It needs two readings, taken with sadc -S DISK.")
        zone = _zone_of(first[3], _sadf(file, "-d", "-t").decode(errors="replace"))
        names = {} if first[1] == socket.gethostname() else _names(_sadf(file, "-r", check=False))

    def rewritten(row: re.Match[str]) -> str:
        moment = datetime.fromisoformat(row[3]).replace(tzinfo=UTC).astimezone(zone)
        return f"{row[1]};{row[2]};{moment:%Y-%m-%d %H:%M:%S %z};{names.get(row[4], row[4])}"

    return _ROW.sub(rewritten, text).encode()


def _sadf(file: Path, *options: str, check: bool = True) -> bytes:
    """It parses a stranger's file, so its time, memory and output are bounded."""
    limits = ["prlimit", f"--as={_MOST_MEMORY_BYTES}", f"--fsize={4 * MOST_BYTES}", "--core=0"]
    command = [*limits, str(shutil.which("sadf")), *options, file.name, "--", "-d"]
    with tempfile.TemporaryFile() as output:
        try:
            ended = subprocess.run(
                command, cwd=file.parent, stdout=output, stderr=subprocess.PIPE, timeout=_TIMEOUT_S, check=False,
                env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"},
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            raise ValueError(f"sadf did not read this sa file within {_TIMEOUT_S} s. {_ON_ITS_HOST}") from None
        output.seek(0)
        printed = output.read()
    errors = " ".join(ended.stderr.decode(errors="replace").split())[:300]
    # A file that was copied while sadc wrote to it ends in mid-record, and what comes before is sound.
    is_cut_off = "End of system activity file unexpected" in errors and "-d" in options and b";DEV;" in printed
    if ended.returncode == 0 or is_cut_off or "Requested activities not available" in errors:
        return printed
    if check:
        raise ValueError(f"sadf cannot read this sa file: {errors.rstrip('.') or 'it failed'}. {_ON_ITS_HOST}")
    return b""


def _zone_of(first_in_utc: str, local_text: str) -> timezone:
    """That of the host which wrote the file, as it was at the first reading."""
    local = _ROW.search(local_text)
    offset = datetime.fromisoformat(local[3] if local else first_in_utc) - datetime.fromisoformat(first_in_utc)
    # The file has the local time of day, and no local date.
    return timezone((offset - _WESTMOST) % timedelta(days=1) + _WESTMOST)


def _names(raw: bytes) -> dict[str, str]:
    """The file has only device numbers, and sadf calls them what they are on this machine."""
    numbers = set(_NUMBERS.findall(raw.decode(errors="replace")))
    return {name: _name_of(int(major), int(minor)) for major, minor, name in numbers}


def _name_of(major: int, minor: int) -> str:
    """Only a few majors mean the same on every host."""
    if major == _SCSI_MAJOR and minor < 256:
        disk, partition = divmod(minor, _MINORS_OF_A_DISK)
        return f"sd{chr(ord('a') + disk)}{partition or ''}"
    return f"{_FIXED_MAJORS[major]}{minor}" if major in _FIXED_MAJORS else f"dev{major}-{minor}"
