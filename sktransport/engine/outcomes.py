"""The kinds of outcome. Each supplies labelled predictions and residuals, and nothing else."""

from abc import ABC, abstractmethod

import numpy as np

from sktransport._typing import Bools, Floats
from sktransport.inference.terms import ColumnLabel
from sktransport.nuisance.study_models import Nuisances, StudyFit


class Outcome(ABC):
    """The source of one term. Its arrays have a column for each of ``columns``."""

    columns: tuple[ColumnLabel, ...]
    seen: Bools
    """Which study rows show each column's outcome."""
    values: Floats
    """The outcome there; a residual is this less the prediction."""
    binary: bool = False

    @abstractmethod
    def predictions(self, models: Nuisances) -> Floats:
        """Predict the outcome, on the rows that the models were read on."""

    @abstractmethod
    def probability_seen(self, models: Nuisances) -> Floats:
        """Give the probability that each of those rows would show it."""


class MeasuredOnce(Outcome):
    """An outcome that each row shows under its own arm."""

    def __init__(self, fit: StudyFit) -> None:
        self.columns = tuple(map(ColumnLabel, fit.study.arms))
        self.seen, self.binary = fit.study.seen, fit.study.binary
        self.values = np.nan_to_num(fit.study.outcome)[:, None]

    def predictions(self, models: Nuisances) -> Floats:
        """Give m, or zero where there is no outcome model."""
        return (
            np.zeros(models.propensity.shape) if models.predictions is None else models.predictions
        )

    def probability_seen(self, models: Nuisances) -> Floats:
        """Give g c."""
        return models.probability_seen


class EffectCorrection(Outcome):
    """How far an effect model is from the arm models' difference, which is zero in truth."""

    def __init__(self, fit: StudyFit) -> None:
        self.columns = (ColumnLabel(fit.study.arms[1], "effect"),)
        self.seen, self.values = np.ones((len(fit.study), 1), dtype=bool), np.zeros((1, 1))

    def predictions(self, models: Nuisances) -> Floats:
        """Give d - (m1 - m0)."""
        assert models.effect is not None
        assert models.predictions is not None
        return np.asarray(models.effect - np.diff(models.predictions))

    def probability_seen(self, models: Nuisances) -> Floats:
        """Give one, since it needs no row's outcome."""
        return np.ones((len(models.propensity), 1))


def outcomes_of(fit: StudyFit) -> list[Outcome]:
    """List the sources of an estimate's terms, the arms' own first."""
    return [MeasuredOnce(fit), *([EffectCorrection(fit)] if "effect" in fit.models else [])]
