"""What the commands of a stack depend on that differs from host to host."""

from iostrata_spec.model import LayerId, Spec
from iostrata_spec.units import KIB, MIB
from iostrata_spec.versions import version_of

_LARGEST_ALIGNMENT_BYTES = 256 * MIB


class HostFacts(Spec):
    """By layer. Each holds only what is unusual."""

    # Of sources.
    sector_bytes: dict[LayerId, int] = {}
    optimal_io_bytes: dict[LayerId, int] = {}
    # Layers on a host whose LVM, before 2.03.12, has neither --devices nor --setautoactivation.
    on_old_lvm: list[LayerId] = []


def needs_alignment(optimal_io_bytes: int) -> bool:
    """Data that starts at 1 MiB suits most. Some USB bridges report 65,535 sectors, which means nothing."""
    plausible = 0 < optimal_io_bytes <= _LARGEST_ALIGNMENT_BYTES and optimal_io_bytes % (4 * KIB) == 0
    return plausible and MIB % optimal_io_bytes != 0


def is_old_lvm(version: str | None) -> bool:
    return () < version_of(version) < (2, 3, 12)
