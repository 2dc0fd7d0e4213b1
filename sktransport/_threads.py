"""Keep the linear algebra on one thread while we work.

Our matrices are too small for more threads to gain anything, and those of two analyses at once
would fight for the cores. ``n_jobs`` is the way to use more of them.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_LOCK = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS for the length of a call, and then put the caller's settings back."""
    with ExitStack() as limits:
        # A limit may be the whole process's. One that another thread has set is not ours to keep.
        with _LOCK:
            if any(library.num_threads != 1 for library in _blas().lib_controllers):
                limits.enter_context(_blas().limit(limits=1))
        yield


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
