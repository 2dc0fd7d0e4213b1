"""Linear algebra runs on one thread, and the caller's settings come back."""

from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info, threadpool_limits

import sktransport as skt
from tests.simulated import changed, run, trial


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


class Spy(Ridge):
    seen: ClassVar = set()

    def fit(self, X, y):
        self.seen.update(blas_threads())
        return super().fit(X, y)

    def predict(self, X):
        self.seen.update(blas_threads())
        return super().predict(X)


def test_an_analysis_uses_one_thread_and_gives_the_rest_back_even_if_it_fails():
    with threadpool_limits(2, "blas"):
        run(skt.TransportDR(Spy(), "glm"), trial())
        with pytest.raises(skt.InputError):
            run(skt.TMLE(), changed(trial(), y=np.arange(400) % 2 + 1))
        assert (Spy.seen, blas_threads()) == ({1}, {2})


def test_analyses_that_overlap_leave_the_threads_as_they_were():
    before = blas_threads()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda cv: run(skt.TransportDR("glm", "glm", cv), trial()), range(1, 9)))
    assert blas_threads() == before
