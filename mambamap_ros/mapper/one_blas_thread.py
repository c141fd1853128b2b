"""Keeps NumPy's products on one thread. Its other threads would go on spinning on the cores that torch needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _libraries().limit(limits=1):
        yield


@cache
def _libraries() -> ThreadpoolController:
    """On ARM, torch brings an OpenBLAS of its own, which must keep its threads."""
    found = ThreadpoolController().select(internal_api="openblas")
    return found.select(filepath=[each["filepath"] for each in found.info() if "/torch" not in each["filepath"]])
