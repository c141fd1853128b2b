"""A disk that fills, and what a folder holds."""

import resource
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def files_limited_to(size):
    """Writing past `size` bytes in any one file fails, as on a full disk, but needs no right to mount one."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        with patch("sys.dont_write_bytecode", True):  # An import would leave a cut .pyc, which breaks later ones.
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    """Of every file, hidden ones too. A folder has None."""
    return {str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return dict.fromkeys(names, b"mine")
