"""Refuse pipelines and searches that would make the estimate or its interval wrong."""

import dis
import inspect
import re
from collections.abc import Iterator
from copy import deepcopy
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from sktransport._messages import InputError
from sktransport._typing import Data
from sktransport.compose.scoring import NuisanceScorer
from sktransport.compose.wrappers import Chain, select_inputs, unwrap
from sktransport.engine.settings import ROLES
from sktransport.learners._fitting.parts import children, is_supervised

_UNSCORED = ("max_weight", "normalize_weights", "fluctuation", "inference")


def check_step(name: str, step: Any, X: Data) -> None:
    """Refuse a step that learns from the outcome; ``X`` is input for it, where there is any."""
    parts, kind = list(_parts(step)), type(step).__name__
    learns = any(map(is_supervised, parts))
    # A step that reads y may only be passing it on, which the target's rows can show.
    if learns or (
        any(map(_reads_outcome, parts)) and (X is None or not _runs_without_outcome(step, X))
    ):
        raise InputError(
            f"The step {name!r} ({kind}) reads y. What a step learns from y outside the "
            "cross-fitting would make the interval too narrow. Move it inside the learner: "
            f"outcome_learner=make_pipeline({kind}(...), learner)."
        )


def check_search(search: Any, chain: Chain) -> None:
    """Refuse a search that varied a learner which its scoring could not see."""
    if np.isnan(getattr(search, "best_score_", 0)):
        raise InputError(
            "The search could score no candidate, so its choice was arbitrary. For a time to an "
            "event, search again with scoring=make_nuisance_scorer()."
        )
    scorer = search.scorer_
    if isinstance(scorer, dict):
        ours = (value for value in scorer.values() if isinstance(value, NuisanceScorer))
        scorer = scorer.get(search.refit) if isinstance(search.refit, str) else next(ours, None)
    seen = {"outcome"}
    if isinstance(scorer, NuisanceScorer):
        seen = set(ROLES) - ({"density_ratio"} if scorer.X_target is None else set())
    tried = clone(search.cv_results_["params"], safe=False)
    models = (clone(search.estimator).set_params(**params) for params in tried)
    candidates = [unwrap(model, fitted=False).estimator for model in models]
    for argument in (f"{role}_learner" for role in ROLES if role not in seen):
        distinct = {_settings(getattr(model, argument, None)) for model in candidates}
        if len(distinct) > 1:
            target = "X_target" if hasattr(chain.estimator, "density_ratio_learner") else ""
            raise InputError(
                f"The search varied {argument}, which its scoring cannot see, so the choice was "
                f"arbitrary. Search again with scoring=make_nuisance_scorer({target})."
            )
    for option in _UNSCORED:
        if len({repr(getattr(model, option, None)) for model in candidates}) > 1:
            raise InputError(
                f"The search varied {option}, which no scoring can see, so the choice was "
                "arbitrary. Set it yourself, and leave it out of the search."
            )


def _settings(value: Any) -> Any:
    """Describe a learner by value, whatever the identity of its parts."""
    if inspect.isclass(value) or inspect.isfunction(value):  # Cloning keeps these as they are.
        return value
    if hasattr(value, "get_params"):
        return type(value), _settings(value.get_params(deep=False))
    if isinstance(value, dict | list | tuple):
        return tuple(map(_settings, value.items() if isinstance(value, dict) else value))
    try:
        return joblib.hash(value)
    except PicklingError:  # an object that holds a lambda
        return type(value)


def _parts(step: Any) -> Iterator[Any]:
    yield step
    if isinstance(step, FrozenEstimator):
        yield from _parts(step.estimator)
    # An imputer's inner regressor learns covariates from covariates.
    elif not hasattr(step, "add_indicator"):
        for child in children(step):
            yield from _parts(child)


def _reads_outcome(part: Any) -> bool:
    """Whether a way to fit the part reads y. scikit-learn's own declare it instead."""
    for name in ("fit", "fit_transform"):
        method = inspect.unwrap(getattr(type(part), name, object))
        if not inspect.isfunction(method) or method.__module__.startswith("sklearn."):
            continue
        # What follows self and X is y, or the *args that hold it.
        arguments = inspect.getargs(method.__code__)
        outcome = next(iter(arguments.args[2:]), arguments.varargs)
        for instruction in dis.get_instructions(method):
            names = instruction.argval  # Newer Pythons load two at once.
            loads = re.search("LOAD_(FAST|DEREF|CLOSURE)", instruction.opname)
            if loads and outcome in (names if isinstance(names, tuple) else (names,)):
                return True
    return False


def _runs_without_outcome(step: Any, X: Data) -> bool:
    """Whether a copy of the step can be fitted to ``X`` with a y that is good for nothing."""
    try:
        rows, twin = deepcopy(select_inputs(step, X)), clone(step)
        if hasattr(twin, "fit_transform"):  # as a Pipeline would
            twin.fit_transform(rows, object())
        else:
            twin.fit(rows, object()).transform(rows)
    except Exception:
        return False
    return True
