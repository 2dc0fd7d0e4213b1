"""Designs with treatments over time. A truth is the mean of a million who follow the regime."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from sktransport import Period
from sktransport.datasets import make_longitudinal

PEOPLE = 1_000_000
ALWAYS, NEVER = -1e9, 1e9
KEOGH_NEVER = (0.498, 0.247, 0.122, 0.059, 0.029)  # the published survival


@dataclass(frozen=True)
class Design:
    """`cohort(n, rng, above, shift)` gives the columns W, L, A, C and Y, in time order.

    Given `above`, it treats just those whose covariate exceeds it, and no one drops out. The
    design sets that regime against never treating, in a target whose W1 has the mean `shift`.
    """

    about: str
    rows: int
    cohort: Callable
    above: float = ALWAYS
    shift: float = 0

    def draw(self, rng):
        """Give the cohort, and any target's baseline."""
        target = self.cohort(self.rows, rng, None, self.shift)[["W1", "W2"]]
        return self.cohort(self.rows, rng, None, 0), target if self.shift else None

    @cached_property
    def truth(self):
        """The means under never treating, and under the regime."""
        rng = np.random.default_rng(0)
        return [
            self.cohort(PEOPLE, rng, own, self.shift).iloc[:, -1].mean()
            for own in (NEVER, self.above)
        ]


def periods_of(wide):
    count = wide.columns.str.startswith("A").sum()
    events = wide.columns.str.startswith("Y").sum() == count
    return [
        Period([f"L{k}"], f"A{k}", f"C{k}", f"Y{k}" if events else None)
        for k in range(1, count + 1)
    ]


def _panel(n, rng, above, shift):
    regime = None if above is None else lambda health: health > above
    return make_longitudinal(n, regime=regime, random_state=rng).X


def _curved(n, rng, above, shift, events=False):
    """Both a high and a low marker bring treatment, drop-out and a bad outcome."""
    w1, w2 = rng.normal(shift, 1, n), rng.binomial(1, 0.5, n)
    columns, marker, treated, harm = {"W1": w1, "W2": w2}, np.zeros(n), np.zeros(n), np.zeros(n)
    dead, lost = np.zeros((2, n), dtype=bool)
    for k in (1, 2, 3):
        blank = np.where(dead | lost, np.nan, 0)
        marker = 0.5 * marker * (1 - 0.6 * treated) + 0.5 * np.sin(1.5 * w1) + rng.normal(0, 0.9, n)
        far = np.abs(marker) - 0.8
        treated = rng.binomial(1, expit(far + 0.4 * w2 - 0.2 + (k > 1) * (2.4 * treated - 1.2)))
        stays = rng.binomial(1, expit(2.8 - 0.7 * far))
        if above is not None:
            treated, stays = 1 * (marker > above), np.ones(n)
        lost |= stays + blank == 0
        risk = (
            far * (1 - 0.4 * treated) + 0.3 * w1**2 / (1 + 0.2 * w1**2) - treated * (0.4 + 0.3 * w1)
        )
        harm += risk
        columns |= {f"L{k}": marker + blank, f"A{k}": treated + blank, f"C{k}": stays + blank}
        if events:
            dead |= ~lost & (rng.random(n) < expit(risk - 2.4))
            columns[f"Y{k}"] = np.where(lost, np.nan, dead)
    if not events:
        columns["Y3"] = np.where(lost, np.nan, harm + rng.standard_normal(n))
    return pd.DataFrame(columns)


def keogh(n, rng):
    """The design of Keogh, Seaman, Gran and Vansteelandt (2021), with deaths by the period."""
    frailty, columns = rng.normal(0, 0.1, n), {}
    marker, treated, dead = np.zeros(n), np.zeros(n), np.zeros(n, dtype=bool)
    for k in range(5):
        blank = np.where(dead, np.nan, 0)
        marker = rng.normal(0.8 * marker - treated + 0.1 * k + frailty)
        treated = rng.binomial(1, expit(-2 + 0.5 * marker + treated))
        dead = dead | (rng.exponential(size=n) < 0.7 - 0.2 * treated + 0.05 * (marker + frailty))
        own = marker + blank, treated + blank, 1 + blank, 1 * dead
        columns |= {f"{name}{k + 1}": values for name, values in zip("LACY", own, strict=True)}
    return pd.DataFrame(columns)


DESIGNS = {
    "panel": Design(
        "`make_longitudinal`: four periods with deaths, always against never", 2000, _panel
    ),
    "curved": Design("Curved confounding and a final outcome, always against never", 2500, _curved),
    "transported": Design(
        "Curved confounding and deaths, a dynamic regime, transported",
        2500,
        lambda *given: _curved(*given, events=True),
        above=0,
        shift=0.5,
    ),
    "keogh": None,
}
