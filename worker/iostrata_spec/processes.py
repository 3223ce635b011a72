"""Ties a child process to its parent, for the worker and `iostrata up` alike."""

import ctypes
import signal
from collections.abc import Callable
from functools import partial

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def ending_with_parent(stop: signal.Signals) -> Callable[[], object]:
    """A `preexec_fn`: one C call, which is safe after a fork. RHEL 8's setpriv has no --pdeathsig."""
    return partial(_prctl, _PR_SET_PDEATHSIG, ctypes.c_ulong(stop))
