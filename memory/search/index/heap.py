"""Giving freed memory back to the system."""

import ctypes
import sys


def trim_heap() -> None:
    """Return freed memory to the system, where the C library is glibc.

    glibc keeps what each thread has freed, so a few resized indexes leave hundreds of megabytes behind.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
