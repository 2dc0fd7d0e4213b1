"""Fit one learner so that weights and groups reach every part of it that needs them.

scikit-learn's own routing is a global switch and needs a request on every estimator and scorer.
Here each inner learner is replaced, for the length of a fit, by a relay that asks for both
arguments and hands them down, so the user's switch and requests do not matter.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import wraps
from inspect import Parameter, signature
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, get_routing_for_object
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from sktransport._typing import Data, Floats, Learner
from sktransport.learners._fitting.folds import make_splits
from sktransport.learners._fitting.parts import is_search, parts
from sktransport.learners._fitting.suitability import UnsuitableLearnerError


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


def takes_weights(learner: Learner) -> bool:
    """Whether weights can reach every part of a learner that predicts."""
    return all(map(_takes_weights, _innermost(learner)))


def _fit(learner: Learner, X: Data, y: Data, weights: Floats | None, groups: Data) -> None:
    if weights is None and groups is None and not any(map(_is_meta, parts(learner))):
        learner.fit(X, y)
    elif isinstance(learner, Pipeline):
        _fit_pipeline(learner, X, y, weights, groups)
    else:
        fit = _fit_search if is_search(learner) else _fit_meta if _is_meta(learner) else _fit_plain
        folds = {}
        told = fit is _fit_plain and has_fit_parameter(learner, "groups")
        # Keep each group in one fold of a learner that tunes itself: a search, LassoCV, a stack.
        has_folds = not isinstance(getattr(learner, "cv", ""), str | float)
        if groups is not None and has_folds and not told:
            folds["cv"] = make_splits(learner.cv, X, y, groups, 0, is_classifier(learner))
        with _replaced(learner, folds):
            fit(learner, X, y, weights, groups)


def _fit_pipeline(
    pipeline: Learner, X: Data, y: Data, weights: Floats | None, groups: Data
) -> None:
    params, steps = {}, []
    for name, step in pipeline.steps:
        final = name == pipeline.steps[-1][0]
        weighted = final or (weights is not None and _asks(step))
        if final or _is_meta(step):  # such as RFECV
            params[f"{name}__sample_weight"] = weights if weighted else None
            params[f"{name}__clusters"] = groups
            step = _Relay(step)
        elif weighted and has_fit_parameter(step, "sample_weight"):
            params[f"{name}__sample_weight"] = weights
        steps.append((name, step))
    pipeline.steps = steps
    pipeline.fit(X, y, **params)
    pipeline.steps = [(n, s.learner if isinstance(s, _Relay) else s) for n, s in pipeline.steps]


def _fit_search(search: Learner, X: Data, y: Data, weights: Floats | None, groups: Data) -> None:
    changes: dict[str, Any] = {"estimator": _Relay(search.estimator)}
    if weights is not None and not takes_weights(search):
        # A search would otherwise score a candidate that refuses the weights as NaN and go on.
        changes["error_score"] = "raise"
    with _replaced(search, changes):
        search.fit(X, y, **_given(sample_weight=weights, clusters=groups))
    if hasattr(search, "best_estimator_"):
        search.best_estimator_ = search.best_estimator_.learner


def _fit_meta(meta: Learner, X: Data, y: Data, weights: Floats | None, groups: Data) -> None:
    """Fit a vote, a stack, a calibration or the like, some of which pass on only what is routed."""
    changes: dict[str, Any] = {name: _relayed(inner) for name, inner in _members(meta).items()}
    classifier = is_classifier(meta.estimator if "estimator" in changes else meta)
    with config_context(enable_metadata_routing=True):
        if hasattr(meta, "final_estimator") and meta.final_estimator is None:  # a stack's default
            changes["final_estimator"] = _Relay(LogisticRegression() if classifier else RidgeCV())
        if weights is not None and "scoring" in meta.get_params(deep=False):
            scorer = deepcopy(get_scorer(meta.scoring or ("accuracy" if classifier else "r2")))
            if hasattr(scorer, "set_score_request"):
                changes["scoring"] = scorer.set_score_request(sample_weight=True)
        with _replaced(meta, changes):
            meta.fit(X, y, **_given(sample_weight=weights, clusters=groups))


def _fit_plain(learner: Learner, X: Data, y: Data, weights: Floats | None, groups: Data) -> None:
    if weights is not None and not _takes_weights(learner):
        if np.ptp(weights) > 0:
            raise UnsuitableLearnerError(
                f"{type(learner).__name__} cannot take sample_weight, but the rows have unequal "
                "weights. Choose a learner whose fit has a sample_weight argument."
            )
        weights = None
    groups = groups if has_fit_parameter(learner, "groups") else None
    learner.fit(X, y, **_given(sample_weight=weights, groups=groups))


def _given(**arguments: Data) -> dict[str, Data]:
    return {name: value for name, value in arguments.items() if value is not None}


@contextmanager
def _replaced(learner: Learner, changes: dict[str, Any]) -> Iterator[None]:
    before = {name: getattr(learner, name) for name in changes}
    learner.__dict__.update(changes)
    try:
        yield
    finally:
        learner.__dict__.update(before)


def _members(learner: Learner) -> dict[str, Any]:
    """Give the parameters that hold a meta-estimator's inner learners."""
    names = ("estimator", "estimators", "final_estimator", "regressor")
    return _given(**{name: getattr(learner, "__dict__", {}).get(name) for name in names})


def _is_meta(learner: Learner) -> bool:
    """Whether the learner routes its arguments to inner learners, and is not a search."""
    # Bagging, boosting and RANSAC choose their members' rows and weights themselves.
    resamples = hasattr(learner, "n_estimators") or hasattr(learner, "max_trials")
    return (
        bool(_members(learner))
        and not (resamples or is_search(learner))
        and isinstance(get_routing_for_object(learner), MetadataRouter)
        and _takes_keywords(learner)
        and (is_classifier(learner) or is_regressor(learner) or hasattr(learner, "cv"))
    )


def _relayed(inner: Any) -> Any:
    if isinstance(inner, list | tuple):
        return [(name, _relayed(member)) for name, member in inner]
    return inner if isinstance(inner, str) else _Relay(inner)


def _score(model: Learner, X: Data, y: Data, **weights: Floats) -> Any:
    """Score as the model would, though the method of a search or of RFECV takes no weights."""
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
        return _score(model[-1], X, y, **weights)
    if isinstance(model, RFE):
        return _score(model.estimator_, model.transform(X), y, **weights)
    if not is_search(model):
        return model.score(X, y, **weights)
    scorer = model.scorer_[model.refit] if model.multimetric_ else model.scorer_
    return scorer(_Relay(model.best_estimator_), X, y, **weights)


def _innermost(learner: Any) -> Iterator[Learner]:
    """Yield the learners at which the weights end."""
    if isinstance(learner, Pipeline):
        yield from _innermost(learner.steps[-1][1])
    elif is_search(learner) or _is_meta(learner):
        for inner in _members(learner).values():
            for member in dict(inner).values() if isinstance(inner, list | tuple) else [inner]:
                yield from _innermost(member)
    elif learner != "drop":
        yield learner


def _asks(learner: Learner) -> bool:
    """Whether the learner has requested weights through metadata routing."""
    return bool(get_routing_for_object(learner).consumes("fit", ["sample_weight"]))


def _takes_keywords(learner: Learner) -> bool:
    parameters = signature(learner.fit).parameters.values()
    return any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)


def _takes_weights(learner: Learner) -> bool:
    if not hasattr(learner, "fit"):
        return False
    if has_fit_parameter(learner, "sample_weight") or not _takes_keywords(learner):
        return bool(has_fit_parameter(learner, "sample_weight"))
    # **kwargs may swallow the weights, so there must be some sign that they are passed on.
    ancestors = [cls for cls in type(learner).__mro__ if "fit" in vars(cls)]
    return any(
        cls.__module__.startswith("sklearn.") or has_fit_parameter(cls, "sample_weight")
        for cls in ancestors
    ) or _asks(learner)


class _Relay:
    """Stand in for a learner in a Pipeline, a search or another meta-estimator.

    The groups travel as ``clusters`` because a search keeps ``groups`` for its splitter. The
    learner gets copies of the rows, since it may overwrite what other members go on to read.
    """

    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def __getattr__(self, name: str) -> Any:
        if name == "learner" or name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self.learner, name)
        if name not in ("predict", "predict_proba", "decision_function", "transform"):
            return found
        return wraps(found)(lambda X: found(deepcopy(X)))

    def __repr__(self) -> str:
        return repr(self.learner)

    def __sklearn_clone__(self) -> "_Relay":
        return _Relay(clone(self.learner))

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.learner)

    def __sklearn_is_fitted__(self) -> bool:
        check_is_fitted(self.learner)
        return True

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="sample_weight", alias=True)
        request.fit.add_request(param="clusters", alias=True)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def set_params(self, **params: Any) -> Self:
        self.learner.set_params(**params)
        return self

    def fit(
        self, X: Data, y: Data, sample_weight: Floats | None = None, clusters: Data = None
    ) -> Self:
        with config_context(enable_metadata_routing=False):
            _fit(self.learner, deepcopy(X), y, sample_weight, clusters)
        return self

    def fit_transform(self, X: Data, y: Data, **arguments: Data) -> Data:
        return self.fit(X, y, **arguments).transform(X)

    def score(self, X: Data, y: Data, sample_weight: Floats | None = None) -> Any:
        if sample_weight is None:
            return self.learner.score(X, y)
        return _score(self.learner, X, y, sample_weight=sample_weight)
