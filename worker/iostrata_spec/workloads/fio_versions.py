"""Where versions of fio differ in what a job means, or in what it reports."""

from iostrata_spec.versions import version_of

FIRST_WITH_DSYNC = (3, 24)
_FIRST_WITH_ASYNCHRONOUS_FSYNC = (3, 41)


def overlaps_fsync(engine: str | None, fio_version: str | None) -> bool | None:
    """Whether libaio goes on writing while an fsync is pending. None for another engine or an unknown version."""
    version = version_of(fio_version)
    return version >= _FIRST_WITH_ASYNCHRONOUS_FSYNC if engine == "libaio" and version else None


def times_fsync(engine: str | None, fio_version: str | None) -> bool:
    """While libaio's fsync blocked, fio timed it from the wrong moment."""
    return overlaps_fsync(engine, fio_version) is not False
