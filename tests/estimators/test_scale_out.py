import os
import signal
import subprocess
import sys
import time

import joblib
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LinearRegression

import sktransport as skt
from tests.simulated import run, trial, with_glms


def test_a_dask_cluster_gives_the_serial_answer_even_if_a_worker_is_killed(tmp_path):
    marker, parent = tmp_path / "killed", os.getpid()

    class Fatal(LinearRegression):
        def fit(self, X, y, sample_weight=None):
            if os.getpid() != parent and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().fit(X, y, sample_weight)

    data = trial()
    models = [skt.TransportDR(), with_glms(skt.IPTW), skt.TransportDR(Fatal(), "glm")]
    serial = [run(model, data).conf_int() for model in models]
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        for model, expected in zip(models, serial, strict=True):
            assert run(model, data).conf_int() == pytest.approx(expected, rel=1e-9)
    assert marker.exists()


PROGRAM = """
import pathlib, signal, sys, time
from sklearn.linear_model import LinearRegression
import sktransport

class Slow(LinearRegression):
    def fit(self, X, y, sample_weight=None, marker=sys.argv[1]):
        pathlib.Path(marker).touch()
        time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
sktransport.AIPW(Slow(), n_jobs=2, verbose=True).fit([[x] for x in range(20)], range(20))
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def test_an_interrupt_leaves_no_workers(tmp_path):
    marker = tmp_path / "started"
    process = subprocess.Popen([sys.executable, "-c", PROGRAM, marker], stderr=subprocess.DEVNULL)
    assert wait_until(marker.exists)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert process.wait(120) != 0
    assert len(workers) >= 2
    assert wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
