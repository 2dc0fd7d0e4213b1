"""What every estimator has: ``fit``, and for those with an outcome model, ``predict``."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from sktransport._docstrings import documented_like
from sktransport._messages import InputError
from sktransport._typing import Data, Floats
from sktransport.engine.fit import FittedStudy, fit
from sktransport.engine.prediction import restricted_means, restricted_pseudo_values
from sktransport.engine.settings import Settings
from sktransport.estimators.parameters import read_settings
from sktransport.inference.rules import Rule
from sktransport.samples.reading import Design, read_study
from sktransport.samples.sample import Study
from sktransport.samples.vectors import (
    arm_position,
    check_indexes,
    read_labels,
    read_outcome,
    read_weights,
)


@dataclass(eq=False, repr=False, kw_only=True)
class CausalEstimator(BaseEstimator):
    """Base class of all the estimators; a subclass picks a rule and a population."""

    n_repeats: int | str = "auto"
    control: Any = None
    inference: str = "auto"
    n_bootstrap: int = 200
    missing_covariates: str = "impute"
    n_imputations: int = 10
    outcome_type: str = "auto"
    far_values: str = "refuse"
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: bool | None = None

    _rule: ClassVar[type[Rule]]

    def _fit(
        self, X: Data, read: Callable[[Settings], tuple[Study, Settings]], **params: Any
    ) -> Self:
        """Check the parameters, of which these replace the estimator's own; then read and fit."""
        self.__dict__.pop("_fitted", None)  # a failed refit must not leave the old answer behind
        # Not get_params: a subclass with its own signature still has the options that it passed up.
        params = {option.name: getattr(self, option.name) for option in fields(self)} | params
        study, settings = read(
            read_settings(type(self).__name__, self._rule, self._with_design(params))
        )
        validate_data(self, X, skip_check_array=True)
        with settings.workers.progress("Fitting"):
            self._fitted = fit(study, settings)
        self.arms_ = tuple(settings.regimes) or study.arms
        return self

    def _with_design(self, params: dict[str, Any]) -> dict[str, Any]:
        """Settle whether the treatment is modelled or was randomised."""
        return params

    @documented_like(BaseEstimator.set_params)
    def set_params(self, **params: Any) -> Self:
        """Set parameters, such as ``cv=10``, or a learner's, as ``outcome_learner__alpha=1``."""
        for key in params:
            owner, nested, _ = key.partition("__")
            learner = params.get(owner, getattr(self, owner, self))
            if nested and (learner is None or isinstance(learner, str | list | tuple)):
                raise InputError(
                    f"Cannot set {key}: {owner} is {learner!r}, which has no parameters. Pass an "
                    f"estimator instead; sktransport.learners.make_library({learner or 'auto'!r}, "
                    "classifier=...) gives the one behind a library's name."
                )
        super().set_params(**params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _fitted_study(self) -> FittedStudy:
        check_is_fitted(self)
        return self._fitted

    def _check_columns(self, X: Data) -> None:
        """Count the columns of an array, which unlike a frame's can only be matched by position."""
        named = self._fitted_study().study.covariates.encoding.library is not None
        by_name = named and nw.dependencies.is_into_dataframe(X)
        if not by_name and len(getattr(X, "shape", ())) == 2:
            validate_data(self, X, skip_check_array=True, reset=False)


@dataclass(eq=False, repr=False, kw_only=True)
class PointEstimator(CausalEstimator):
    """Base class of the estimators whose treatment is given once."""

    treatment_probability: Any = None
    censored: Any = None
    # Requested for the class, so that users of metadata routing need no set_fit_request.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["treatment", "clusters", "strata", "event", "sample_weight"], True
    )

    def fit(
        self,
        X: Data,
        y: Data,
        treatment: Data = None,
        clusters: Data = None,
        *,
        strata: Data = None,
        event: Data = None,
        **fit_params: Data,
    ) -> Self:
        """Cross-fit the models that the study alone determines.

        Parameters
        ----------
        X : frame, array or list of shape (n_rows, n_covariates)
            Baseline covariates: numbers, booleans, text or categories, with gaps if need be.
        y : array-like of shape (n_rows,)
            The outcome, 0/1 if binary, and missing where it was not observed. With ``event``, the
            follow-up time. scikit-survival's structured array gives both.
        treatment : array-like of shape (n_rows,), optional
            Each row's arm. Without it, the estimate is a mean.
        clusters : array-like of shape (n_rows,), optional
            Labels of the independent units, such as hospitals.
        strata : array-like of shape (n_rows,), optional
            A survey's strata. Cluster labels are then read within them.
        event : array-like of shape (n_rows,), optional
            How follow-up ended: 0 or False if it was censored, and otherwise the cause.
        **fit_params
            Only ``sample_weight``, the survey weights.

        Returns
        -------
        self
        """
        design = Design(
            only_weights(fit_params, "treatment, clusters, strata, event"), clusters, strata
        )

        def read(settings: Settings) -> tuple[Study, Settings]:
            given = X, y, treatment, self.control, design, settings.continuous
            return read_study(*given, event, self.censored), settings

        return self._fit(X, read)


def only_weights(fit_params: dict[str, Data], others: str) -> Data:
    """Give ``sample_weight``, and refuse any other extra argument of ``fit``."""
    if extra := sorted(set(fit_params) - {"sample_weight"}):
        raise TypeError(
            f"fit got {extra}, but takes only {others} and sample_weight. "
            "The target is an argument of estimate."
        )
    return fit_params.get("sample_weight")


@dataclass(eq=False, repr=False, kw_only=True)
class WeightsMixin:
    """The options of the estimators that weight."""

    normalize_weights: bool = True
    max_weight: float | str | None = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class OutcomeModelMixin(RegressorMixin, PointEstimator):
    """``arms``, ``predict`` and ``score`` for the estimators that have an outcome model."""

    arms: str = "separate"

    __metadata_request__predict: ClassVar = {"treatment": True}
    __metadata_request__score: ClassVar = {"treatment": True, "sample_weight": True, "event": True}

    def predict(self, X: Data, treatment: Data = None) -> Floats:
        """Predict the outcome. This says nothing about the estimate.

        The prediction is the mean of all folds' outcome models, before any targeting. Gaps in
        ``X`` are filled with the study's median or most frequent level. For a time to an event,
        it is the mean time free of any event, up to the last horizon that the study supports.

        Parameters
        ----------
        X : frame, array or list of shape (n_rows, n_covariates)
            Covariates.
        treatment : label or array-like of shape (n_rows,), optional
            The arm. Without it, the average over the arms as they were assigned.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        fitted = self._fitted_study()
        self._check_columns(X)
        check_indexes(X=X, treatment=treatment)
        table = fitted.study.covariates.like(X, "X", refuse_new_levels=False)
        if table.gaps and fitted.settings.n_imputations:
            table = fitted.study.covariates.filled(table)

        predictions, shares = np.zeros((2, len(table), len(self.arms_)))
        folds = [(own, fold) for own in fitted.fits for fold in range(len(own.folds))]
        for own, fold in folds:
            models = own.in_fold(fold, table)
            means = restricted_means(own, fold, table) if own.events else models.predictions
            predictions += np.asarray(means) / len(folds)
            shares += models.propensity / len(folds)
        if treatment is None:
            return np.asarray((predictions * shares).sum(axis=1))
        if np.isscalar(treatment):
            return np.asarray(predictions[:, arm_position(self.arms_, treatment)])
        labels = read_labels(treatment, "treatment", len(table))
        arms = np.array([arm_position(self.arms_, level) for level in labels.levels])[labels.codes]
        return np.asarray(predictions[np.arange(len(table)), arms])

    def score(
        self,
        X: Data,
        y: Data,
        treatment: Data = None,
        sample_weight: Data = None,
        event: Data = None,
    ) -> float:
        """Give the R² of :meth:`predict` on the observed outcomes.

        It cannot see the other nuisance models; to tune those, use
        :func:`sktransport.make_nuisance_scorer`.

        Parameters
        ----------
        X, treatment
            As in :meth:`predict`.
        y : array-like of shape (n_rows,)
            The outcome.
        sample_weight : array-like of shape (n_rows,), optional
            Survey weights.
        event : array-like of shape (n_rows,), optional
            Needed for a time to an event, which is scored on Kaplan-Meier pseudo-values.

        Returns
        -------
        float
        """
        check_indexes(X=X, y=y, sample_weight=sample_weight)
        predicted = self.predict(X, treatment)
        if (study := self._fitted_study().study).causes:
            y = restricted_pseudo_values(study, y, event, self.censored, len(predicted))
        outcome = read_outcome(y, len(predicted))
        weights = read_weights(sample_weight, len(predicted))
        rows = ~np.isnan(outcome)
        weights = None if weights is None else weights[rows]
        return float(r2_score(outcome[rows], predicted[rows], sample_weight=weights))
