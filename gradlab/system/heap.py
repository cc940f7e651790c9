"""Handing freed memory back to the operating system."""

import ctypes
import sys


def trim_heap() -> None:
    """glibc cannot reuse the hole that one of PyTorch's arrays leaves for the next of its size."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
