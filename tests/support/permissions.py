"""Makes file modes count, even in tests that root runs."""

import ctypes
import os
import sys
from contextlib import contextmanager


@contextmanager
def bound_by_permissions():
    """Root gives up, in this thread, the Linux capability that overrides a file's mode."""
    if sys.platform != "linux" or os.geteuid():
        yield
        return
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective, dac_override = sets[0], 1 << 1
    sets[0] &= ~dac_override
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)
