"""Regress a pseudo-outcome, which may be a fraction or lie outside the outcome's range."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sktransport._parallel import Workers
from sktransport._typing import Bools, Floats, Ints
from sktransport.learners._fitting.routing import takes_weights
from sktransport.nuisance.folds import Folds
from sktransport.nuisance.models import as_one_learner, is_named
from sktransport.nuisance.study_models import Learners, fit_study
from sktransport.samples.cohort import Cohort
from sktransport.samples.sample import Study
from sktransport.samples.table import Table


class PseudoRegression:
    """A pseudo-outcome's regression on one training set, by any outcome learner."""

    def __init__(
        self, study: Study, training: Bools, cohort: Cohort, seed: int, choice: Any
    ) -> None:
        self.limits = cohort.limits
        study, self.scale = replace(study, binary=False).take(np.flatnonzero(training)), (0.0, 1.0)
        learner = as_one_learner(choice, classifier=False)
        if cohort.binary and (choice == "glm" if is_named(choice) else is_classifier(learner)):
            members = [part for _, part in learner._active()] if learner is not choice else [choice]
            study = self._as_labels(
                study, choice == "glm" or all(map(takes_weights, members)), seed
            )
        folds = Folds.of(np.zeros(len(study), dtype=np.intp), 1)
        (self.fit,) = fit_study([(study, folds, seed)], Learners(choice, pooled=True), Workers())

    def predict(self, table: Table) -> Floats:
        """Give a column for each treatment, within the outcome's range."""
        predictions = np.asarray(self.fit.in_fold(0, table).predictions)
        return np.asarray((self.scale[0] + self.scale[1] * predictions).clip(*self.limits))

    def _as_labels(self, study: Study, weighted: bool, seed: int) -> Study:
        """Give a classifier each row as a weighted 1 and a weighted 0, or else as a draw."""
        low, high = study.outcome.min(initial=0), study.outcome.max(initial=1)
        self.scale, shares = (low, high - low), (study.outcome - low) / (high - low)
        if not weighted:
            drawn = np.random.default_rng(seed).random(len(study)) < shares
            return replace(study, outcome=drawn.astype(float), binary=True)
        rows: Ints = np.tile(np.arange(len(study)), 2)
        return replace(
            study.take(rows),
            outcome=np.repeat([1.0, 0.0], len(study)),
            weights=study.survey[rows] * np.r_[shares, 1 - shares],
            groups=rows if study.groups is None else study.groups[rows],
            binary=True,
        )
