"""Fit one learner so that weights and groups reach every part of it that needs them.

scikit-learn's own routing is a global switch and needs a request on every estimator and scorer.
It is turned off here for the length of a fit, and the two arguments are handed down explicitly.
"""

from inspect import Parameter, signature
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from sktransport._typing import Data, Floats, Learner
from sktransport.learners.splitting import make_splits

__all__ = ["UnsuitableLearnerError", "fit_learner"]


class UnsuitableLearnerError(ValueError):
    """A learner cannot do the job it was given, whatever the data."""


def fit_learner(
    learner: Learner, X: Data, y: Data, sample_weight: Floats | None = None, groups: Data = None
) -> Learner:
    """Fit ``learner`` in place and return it.

    Raises
    ------
    UnsuitableLearnerError
        If the weights vary and the learner cannot take them, or if it is a classifier that
        gives no probabilities.
    """
    with config_context(enable_metadata_routing=False):
        _fit(learner, X, y, sample_weight, groups)
    # Stacks and searches only know whether they have the method once they are fitted.
    if is_classifier(learner) and not hasattr(learner, "predict_proba"):
        raise UnsuitableLearnerError(
            f"The classifier {learner!r} has no predict_proba, and probabilities are needed. "
            "Choose a classifier that gives them, or wrap this one in CalibratedClassifierCV."
        )
    return learner


def _fit(learner: Learner, X: Data, y: Data, weights: Floats | None, groups: Data) -> None:
    if weights is None and groups is None:
        learner.fit(X, y)
    elif isinstance(learner, Pipeline):
        _fit_pipeline(learner, X, y, weights, groups)
    elif groups is not None and hasattr(learner, "cv") and not has_fit_parameter(learner, "groups"):
        _fit_on_group_splits(learner, X, y, weights, groups)
    else:
        _fit_final(learner, X, y, weights, groups)


def _fit_pipeline(
    pipeline: Learner, X: Data, y: Data, weights: Floats | None, groups: Data
) -> None:
    name, final = pipeline.steps[-1]
    params = {f"{name}__sample_weight": weights, f"{name}__clusters": groups}
    for step_name, step in pipeline.steps[:-1]:
        if weights is not None and has_fit_parameter(step, "sample_weight") and _asks(step):
            params[f"{step_name}__sample_weight"] = weights
    pipeline.steps = [*pipeline.steps[:-1], (name, _Relay(final))]
    pipeline.fit(X, y, **params)
    pipeline.steps[-1] = (name, final)


def _fit_on_group_splits(
    learner: Learner, X: Data, y: Data, weights: Floats | None, groups: Data
) -> None:
    """Keep each group in one fold of a learner that tunes itself: a search, LassoCV, a stack."""
    cv = learner.cv
    if not isinstance(cv, str):
        learner.cv = make_splits(cv, X, y, groups, seed=0, stratify=is_classifier(learner))
    _fit_final(learner, X, y, weights, groups)
    learner.cv = cv


def _fit_final(learner: Learner, X: Data, y: Data, weights: Floats | None, groups: Data) -> None:
    if _is_search(learner):
        _fit_search(learner, X, y, weights, groups)
        return
    params = {}
    if groups is not None and has_fit_parameter(learner, "groups"):
        params["groups"] = groups
    if weights is not None and _takes_weights(learner):
        params["sample_weight"] = weights
    elif weights is not None and np.ptp(weights) > 0:
        raise UnsuitableLearnerError(
            f"{type(learner).__name__} cannot take sample_weight, but the rows have unequal "
            "weights. Choose a learner whose fit has a sample_weight argument."
        )
    learner.fit(X, y, **params)


def _fit_search(search: Learner, X: Data, y: Data, weights: Floats | None, groups: Data) -> None:
    estimator, error_score = search.estimator, search.error_score
    search.estimator = _Relay(estimator)
    if weights is not None:
        # A search would otherwise score a candidate that refuses the weights as NaN and go on.
        search.error_score = error_score if _takes_weights(_innermost(estimator)) else "raise"
    search.fit(X, y, clusters=groups, **({} if weights is None else {"sample_weight": weights}))
    search.estimator, search.error_score = estimator, error_score
    if hasattr(search, "best_estimator_"):
        search.best_estimator_ = search.best_estimator_.learner


def _is_search(learner: Learner) -> bool:
    return hasattr(type(learner), "_run_search")  # The documented hook of every *SearchCV.


def _score(model: Learner, X: Data, y: Data, **weights: Floats) -> Any:
    """Score as the model would, though a search's own method takes no weights."""
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
        return _score(model[-1], X, y, **weights)
    if not _is_search(model):
        return model.score(X, y, **weights)
    scorer = model.scorer_[model.refit] if model.multimetric_ else model.scorer_
    return scorer(_Relay(model.best_estimator_), X, y, **weights)


def _innermost(learner: Learner) -> Learner:
    if isinstance(learner, Pipeline):
        return _innermost(learner.steps[-1][1])
    return _innermost(learner.estimator) if _is_search(learner) else learner


def _asks(learner: Learner) -> bool:
    """Whether the learner has requested weights through metadata routing."""
    return bool(get_routing_for_object(learner).consumes("fit", ["sample_weight"]))


def _takes_weights(learner: Learner) -> bool:
    if not hasattr(learner, "fit"):
        return False
    parameters = signature(learner.fit).parameters
    if "sample_weight" in parameters:
        return True
    if all(parameter.kind is not Parameter.VAR_KEYWORD for parameter in parameters.values()):
        return False
    # **kwargs may swallow the weights, so there must be some sign that they are passed on.
    ancestors = [cls for cls in type(learner).__mro__ if "fit" in vars(cls)]
    return any(
        cls.__module__.startswith("sklearn.") or has_fit_parameter(cls, "sample_weight")
        for cls in ancestors
    ) or _asks(learner)


class _Relay:
    """Stand in for a learner while its Pipeline or search is fitted.

    The groups travel as ``clusters`` because a search keeps ``groups`` for its splitter.
    """

    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def __getattr__(self, name: str) -> Any:
        if name == "learner" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.learner, name)

    def __repr__(self) -> str:
        return repr(self.learner)

    def __sklearn_clone__(self) -> "_Relay":
        return _Relay(clone(self.learner))

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.learner)

    def set_params(self, **params: Any) -> Self:
        self.learner.set_params(**params)
        return self

    def fit(
        self, X: Data, y: Data, sample_weight: Floats | None = None, clusters: Data = None
    ) -> Self:
        _fit(self.learner, X, y, sample_weight, clusters)
        return self

    def score(self, X: Data, y: Data, sample_weight: Floats | None = None) -> Any:
        if sample_weight is None:
            return self.learner.score(X, y)
        return _score(self.learner, X, y, sample_weight=sample_weight)
