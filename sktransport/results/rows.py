"""The arrays behind a result."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sktransport._extras import require
from sktransport._typing import Floats
from sktransport.inference.analysis import Analysis
from sktransport.inference.covariance import Component, Joint
from sktransport.inference.rules import Targeted
from sktransport.inference.terms import ColumnLabel, sum_by_arm
from sktransport.inference.variance import Contributions, independent_samples, inflation


@dataclass(frozen=True, eq=False)
class RowValues:
    """Each study row's values, averaged over repeats.

    Each attribute is a read-only array with a row for each row of the study and a column for each
    arm, or None where the estimator has no such value.

    Attributes
    ----------
    arms : tuple
        The arms, in the order of the columns.
    propensity : ndarray
        The probability of each arm.
    weights : ndarray
        The weight used, after bounding and normalising and apart from any survey weight; zero
        outside the row's own arm.
    initial, targeted : ndarray
        The predicted outcome under each arm, before and after targeting.
    influence : ndarray
        The influence on each arm's mean, scaled so that the textbook variance is the mean square
        over the number of rows. With a separate target, this is the study's part of it; with a
        published one, it has the correction for leverage.
    """

    arms: tuple[Any, ...]
    propensity: Floats | None = None
    weights: Floats | None = None
    initial: Floats | None = None
    targeted: Floats | None = None
    influence: Floats | None = None

    @classmethod
    def _of(cls, analysis: Analysis, propensity: Floats | None, whole: bool) -> Self:
        study, rule, solution = analysis.study, analysis.rule, analysis.solution
        kept = study.kept if whole and study.kept is not None else slice(None)
        n_rows = study.n_given if whole else len(study)
        influence = None
        if analysis.has_influence:
            own = solution.of_population[: len(study)] if analysis.population_has_study else 0
            by_arm = sum_by_arm(analysis.columns, study.arms)
            influence = n_rows * (solution.of_study + own) @ by_arm.T

        def spread(array: Floats | None, blank: float) -> Floats | None:
            """Put back the rows that had weight zero."""
            if array is None:
                return None
            every_row = np.full((n_rows, len(study.arms)), blank, dtype=float)
            every_row[kept] = array[:, analysis.arms]
            every_row.flags.writeable = False
            return every_row

        return cls(
            study.arms,
            spread(propensity, np.nan),
            spread(solution.weights if rule.uses_weights else None, 0),
            spread(solution.initial if rule.uses_predictions else None, np.nan),
            spread(solution.predictions if isinstance(rule, Targeted) else None, np.nan),
            spread(influence, 0),
        )

    def to_frame(self) -> Any:
        """Give the values as a pandas DataFrame, with columns such as ``propensity_1``."""
        columns = {
            name if arm is None else f"{name}_{arm}": column
            for name, array in vars(self).items()
            if isinstance(array, np.ndarray)
            for arm, column in zip(self.arms, array.T, strict=True)
        }
        return require("pandas", "pandas").DataFrame(columns)


@dataclass(frozen=True, eq=False)
class Workings:
    """How the interval was reached, for a reviewer to recompute; ``result.workings``.

    The arrays' last axis is ``columns``. After multiple imputation, ``components`` is pooled, and
    the rest describe the first completed data set.

    Attributes
    ----------
    columns : tuple of (arm, part)
        An arm's mean is the sum of its columns. Only ``effect_learner`` adds one to the arms' own.
    estimates, bounds : ndarray of shape (n_repeats, n_columns)
        Each split's estimates, and its bounds on the raw weights.
    weights : ndarray of shape (n_rows, n_columns)
        The study's weights after bounding and normalising, averaged over the splits.
    inflation : ndarray of shape (n_columns,)
        What the study's contributions were multiplied by. A bootstrap gains the variance that this
        would add.
    contributions : dict of str to Contributions
        Of "study" and of an independent "target", with that inflation. Empty for the rules that
        can only bootstrap.
    expected_powers : ndarray of shape (2, n_columns)
        The expected sums of the study's squared and fourth-power contributions, behind the
        inflation and the degrees of freedom. It has no rows where there are no guards.
    components : dict of str to Component
        The parts that add up to ``result.covariance``. That of the "bound" is its squared bias.
    """

    columns: tuple[ColumnLabel, ...]
    estimates: Floats
    bounds: Floats
    weights: Floats
    inflation: Floats
    contributions: dict[str, Contributions]
    expected_powers: Floats
    components: dict[str, Component]

    @classmethod
    def _of(cls, analysis: Analysis, joint: Joint) -> Self:
        solution, factor, samples = analysis.solution, inflation(analysis), {}
        if analysis.has_influence:
            inflated = solution.of_study * factor
            samples = independent_samples(analysis, inflated, solution.of_population)
        arrays = analysis.estimates, analysis.bounds, solution.weights, factor
        # A copy, so that the result stays as it is whatever the reviewer does.
        parts = deepcopy((*arrays, samples, solution.expected_powers, joint.components))
        return cls(analysis.columns, *parts)
