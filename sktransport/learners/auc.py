"""The cross-validated area under the ROC curve, with its influence-function interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.base import is_classifier
from sklearn.utils import check_array, column_or_1d

from sktransport._typing import Bools, Data, Floats, Ints, Learner
from sktransport.learners._fitting.folds import make_splits, training_masks, unit_codes
from sktransport.learners._fitting.rows import Rows
from sktransport.learners._fitting.seeds import draw_seed, seeded_clone
from sktransport.learners._fitting.subsets import fit_subsets
from sktransport.learners.libraries import make_library
from sktransport.learners.super_learner.estimators import SuperLearnerClassifier


@dataclass(frozen=True)
class CrossValidatedAUC:
    """The mean of the folds' AUCs.

    Attributes
    ----------
    estimate, std_error : float
        The mean, and its standard error.
    fold_aucs : tuple of float
        The AUC of each fold.
    """

    estimate: float
    std_error: float
    fold_aucs: tuple[float, ...]

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """Give the normal confidence interval, cut to [0, 1].

        Parameters
        ----------
        level : float, default=0.95
            The coverage, between 0 and 1.

        Returns
        -------
        low, high : float
        """
        if not 0 < level < 1:
            raise ValueError(f"level={level} must be between 0 and 1, such as 0.95.")
        margin = float(ndtri((1 + level) / 2)) * self.std_error
        return max(self.estimate - margin, 0.0), min(self.estimate + margin, 1.0)


def cross_validated_auc(
    learner: Learner = None,
    X: Data = None,
    y: Data = None,
    *,
    cv: Any = 10,
    predictions: Data = None,
    folds: Data = None,
    groups: Data = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> CrossValidatedAUC:
    """Estimate a classifier's AUC by cross-validation (LeDell, Petersen and van der Laan 2015).

    Pass either ``learner``, ``X`` and ``y``, or ``y``, ``predictions`` and ``folds``.

    Parameters
    ----------
    learner : classifier, str or list, optional
        A classifier with ``predict_proba``, or the name of a library.
    X : frame or array of shape (n_rows, n_columns), optional
        The covariates.
    y : array of shape (n_rows,)
        Two classes. The one that sorts last is the positive one.
    cv : int, splitter or list of splits, default=10
        The learner's folds, which hold out each row at most once. A number is stratified.
    predictions, folds : array of shape (n_rows,), optional
        Out-of-fold scores for the positive class, and the label of each row's fold.
    groups : array of shape (n_rows,), optional
        Labels of rows that are not independent. They share a fold and count as one unit.
    n_jobs : int, optional
        Workers for the learner's fits.
    random_state : int, RandomState or None, default=0
        Seeds the folds, and the learner if it has no seed of its own.

    Returns
    -------
    CrossValidatedAUC

    Examples
    --------
    >>> y, scores = [0, 1, 0, 1, 0, 1], [0.1, 0.9, 0.6, 0.4, 0.2, 0.7]
    >>> cross_validated_auc(y=y, predictions=scores, folds=[1, 1, 1, 2, 2, 2]).estimate
    1.0
    """
    given = [part is not None for part in (learner, X, predictions, folds)]
    if given not in ([True, True, False, False], [False, False, True, True]):
        raise TypeError("Pass either learner, X and y, or y=, predictions= and folds=.")
    if learner is None:
        scores = check_array(predictions, ensure_2d=False, input_name="predictions")
        X = column_or_1d(scores)[:, None]
    data = Rows.check(X, y, None, groups, classifier=True)
    if len(data.classes) != 2:
        raise ValueError(f"An AUC needs two classes, but y has {len(data.classes)}.")
    if learner is None:
        tests = _rows_by_fold(folds, len(data.y))
        held_out = [X[test, 0] for test in tests]
    else:
        tests, held_out = _cross_validate(learner, data, cv, draw_seed(random_state), n_jobs)
    return _pool(data.y == data.classes[1], tests, held_out, unit_codes(data.groups, len(data.y)))


def _rows_by_fold(folds: Data, n_rows: int) -> list[Ints]:
    labels = np.asarray(folds)
    if labels.shape != (n_rows,) or (labels != labels).any():
        raise ValueError(f"folds must give a label for each of the {n_rows} rows, with no gaps.")
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _cross_validate(
    learner: Learner, data: Rows, cv: Any, seed: int, n_jobs: int | None
) -> tuple[list[Ints], list[Floats]]:
    if isinstance(learner, list | tuple):
        learner = SuperLearnerClassifier(list(learner), random_state=None)
    if isinstance(learner, str):
        learner = make_library(learner, classifier=True, random_state=seed)
    if not is_classifier(learner):
        raise ValueError(f"learner must be a classifier or a library's name, but is {learner!r}.")
    splits = make_splits(cv, data.X, data.y, data.groups, seed, stratify=True)
    tests = [test for _, test in splits]
    if np.bincount(np.concatenate(tests)).max() > 1:
        raise ValueError(
            "cv holds some rows out twice, which the interval cannot allow. Use K folds."
        )
    subsets = training_masks(splits, len(data.y))
    fits = fit_subsets(
        seeded_clone(learner, seed), data.X, data.y, subsets, groups=data.groups, n_jobs=n_jobs
    )
    held_out = [fits.predict(i, test)[:, 1] for i, test in enumerate(tests)]
    if not np.isfinite(np.concatenate(held_out)).all():
        raise ValueError(f"The learner {learner!r} predicted NaN or infinity.")
    return tests, held_out


def _pool(
    positive: Bools, tests: list[Ints], held_out: list[Floats], units: Ints
) -> CrossValidatedAUC:
    rows = np.concatenate(tests)
    prevalence = positive[rows].mean()
    aucs, contributions = [], np.zeros(len(positive))
    for test, scores in zip(tests, held_out, strict=True):
        case = positive[test]
        if case.all() or not case.any():
            raise ValueError("A fold has only one class of y, and so no AUC. Use fewer folds.")
        # The share of the other class that is below each score, a tie counting half.
        placement = rankdata(scores)
        placement[case] = (placement[case] - rankdata(scores[case])) / (~case).sum()
        placement[~case] = 1 - (placement[~case] - rankdata(scores[~case])) / case.sum()
        aucs.append(float(placement[case].mean()))
        influence = (placement - aucs[-1]) / np.where(case, prevalence, 1 - prevalence)
        # The variance is the mean over the folds of the mean squared influence, over n.
        contributions[test] = influence / np.sqrt(len(tests) * len(test) * len(rows))
    std_error = float(np.linalg.norm(np.bincount(units, contributions)))
    return CrossValidatedAUC(float(np.mean(aucs)), std_error, tuple(aucs))
