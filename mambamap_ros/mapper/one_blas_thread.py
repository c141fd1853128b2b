"""Keeps NumPy's products on one thread. Its other threads would go on spinning on the cores that torch needs."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[Any]:
    return _libraries().limit(limits=1)  # type: ignore[no-any-return]


@cache
def _libraries() -> ThreadpoolController:
    """On ARM, torch brings an OpenBLAS of its own, which must keep its threads."""
    found = ThreadpoolController().select(internal_api="openblas")
    return found.select(filepath=[each["filepath"] for each in found.info() if "/torch" not in each["filepath"]])
