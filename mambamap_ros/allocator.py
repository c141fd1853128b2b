"""A setting for our own processes. The Python API leaves its caller's allocator alone."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """Otherwise glibc hands each frame's feature maps back to the kernel, and the next frame faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        for setting, megabytes in ((_M_TRIM_THRESHOLD, 512), (_M_TOP_PAD, 64), (_M_MMAP_THRESHOLD, 32)):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)
