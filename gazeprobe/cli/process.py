"""Settings of the whole process, which are the command's to make and not the library's."""

import atexit
import ctypes
import gc
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def tune_process() -> None:
    """Keep freed memory, and collect garbage less often.

    By default glibc returns each layer's large output to the system, and faulting those pages in again can take as
    long as the arithmetic. Importing torch makes a million objects, which the collector would scan over and over.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        os.environ["MALLOC_MMAP_MAX_"] = "0"  # the same setting, where the choice of batch size can read it
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_ARENA_MAX, 1)
