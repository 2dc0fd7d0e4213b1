import io
import sys
import threading

import joblib
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import sktransport as skt
from sktransport import _parallel

X, Y, ARM = np.arange(40.0)[:, None] % 7, np.arange(40.0) % 5, np.arange(40) % 2


class Log(io.StringIO):
    written = threading.Event()

    def write(self, text):
        Log.written.set()
        return super().write(text)


class Terminal(Log):
    def isatty(self):
        return True


class Notebook(Log):
    __module__ = "ipykernel.iostream"


class WaitsToBeShown(LinearRegression):
    def fit(self, X, y):
        Log.written.clear()
        assert Log.written.wait(60)
        return super().fit(X, y)


def shown(monkeypatch, stream, call, patience=0):
    monkeypatch.setattr(_parallel, "_PATIENCE", patience)
    monkeypatch.setattr(sys, "stderr", stream())
    call()
    return sys.stderr.getvalue()


def analyse(learner="glm", **options):
    skt.GFormula(learner, cv=1, n_bootstrap=2, **options).fit(X, Y, ARM).estimate()


@pytest.mark.parametrize(
    ("stream", "verbose", "expected"),
    [
        (Terminal, None, True),
        (Notebook, None, True),
        (Log, None, False),
        (Log, True, True),
        (Terminal, False, False),
    ],
)
def test_progress_goes_where_someone_waits(monkeypatch, capsys, stream, verbose, expected):
    text = shown(monkeypatch, stream, lambda: analyse(verbose=verbose))
    assert (bool(text), "Fitting" in text, "Estimating" in text) == (expected,) * 3
    assert "\n" not in text
    assert not capsys.readouterr().out


def test_a_quick_call_shows_nothing_unasked(monkeypatch):
    assert not shown(monkeypatch, Terminal, analyse, patience=3600)


def test_the_line_is_drawn_during_a_task_and_counts_those_done(monkeypatch):
    monkeypatch.setattr(_parallel, "_TICK", 0.01)
    text = shown(monkeypatch, Terminal, lambda: analyse(WaitsToBeShown()), patience=0.01)
    assert "models: 1 of 2" in text
    assert "bootstrap draws: 1 of 2" in text


def test_the_workers_of_a_search_do_not_write_over_each_other(monkeypatch):
    pool = joblib.Parallel(2, backend="threading")
    assert not shown(monkeypatch, Terminal, lambda: pool([joblib.delayed(analyse)()] * 2))
