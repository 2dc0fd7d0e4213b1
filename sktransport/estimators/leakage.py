"""Refuse pipelines and searches that would make the estimate or its interval wrong."""

import inspect
import warnings
from collections.abc import Iterator
from copy import deepcopy
from pickle import PicklingError
from typing import Any

import joblib
import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import clone

from sktransport._messages import InputError
from sktransport._typing import Data
from sktransport.estimators.scoring import NuisanceScorer
from sktransport.estimators.settings import ROLES
from sktransport.estimators.wrappers import Chain, select_inputs, unwrap
from sktransport.learners._fitting.parts import is_supervised
from sktransport.learners._fitting.seeds import seeded_clone

_PROBE_ROWS = 200


def check_step(name: str, step: Any, X: Data) -> None:
    """Refuse a step that learns from the outcome; ``X`` is input for it, where there is any."""
    parts = list(_parts(step))
    learns = any(map(is_supervised, parts))
    # scikit-learn's own transformers declare it; others may not, and are tried out.
    foreign = [
        part for part in parts if not type(part).__module__.startswith(("sklearn.", "sktransport."))
    ]
    if learns or (foreign and _responds_to_outcome(step, X, foreign)):
        raise InputError(
            f"The step {name!r} ({type(step).__name__}) learns from y outside the cross-fitting, "
            "which would make the interval too narrow. Move it inside the learner: "
            f"outcome_learner=make_pipeline({type(step).__name__}(...), learner)."
        )


def check_search(search: Any, chain: Chain) -> None:
    """Refuse a search that varied a learner which its scoring could not see."""
    scorer = search.scorer_
    if isinstance(scorer, dict):
        scorer = (
            scorer.get(search.refit)
            if isinstance(search.refit, str)
            else next(
                (value for value in scorer.values() if isinstance(value, NuisanceScorer)), None
            )
        )
    seen = {"outcome"}
    if isinstance(scorer, NuisanceScorer):
        seen = set(ROLES) - ({"density_ratio"} if scorer.X_target is None else set())
    candidates = [
        unwrap(
            clone(search.estimator).set_params(**clone(params, safe=False)), fitted=False
        ).estimator
        for params in search.cv_results_["params"]
    ]
    for argument in (f"{role}_learner" for role in ROLES if role not in seen):
        tried = {_settings(getattr(model, argument, None)) for model in candidates}
        if len(tried) > 1:
            target = "X_target" if hasattr(chain.estimator, "density_ratio_learner") else ""
            raise InputError(
                f"The search varied {argument}, which its scoring cannot see, so the choice was "
                f"arbitrary. Search again with scoring=make_nuisance_scorer({target})."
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
    # An imputer's inner regressor learns covariates from covariates.
    if hasattr(step, "get_params") and not hasattr(step, "add_indicator"):
        for value in step.get_params(deep=False).values():
            members = (
                [entry[1] for entry in value if isinstance(entry, tuple)]
                if isinstance(value, list)
                else [value]
            )
            for member in members:
                if hasattr(member, "fit") and not isinstance(member, type):
                    yield from _parts(member)


def _responds_to_outcome(step: Any, X: Data, foreign: list[Any]) -> bool:
    """Fit copies of a step under different outcomes, and see whether its output changes."""
    rng = np.random.default_rng(0)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if X is None:
                X = rng.random((_PROBE_ROWS, getattr(step, "n_features_in_", 5)))
            X = select_inputs(step, X)[:_PROBE_ROWS]
            outcomes = rng.integers(2, size=(5, len(X)))
            outputs = [
                _cells(seeded_clone(step, 0).fit(deepcopy(X), y).transform(deepcopy(X)))
                for y in outcomes
            ]
        return any(output != outputs[0] for output in outputs)
    except Exception:  # the step does not run on these rows, so only its signature is left
        signatures = (inspect.signature(part.fit).parameters for part in foreign)
        return any(
            "y" in names and names["y"].default is inspect.Parameter.empty for names in signatures
        )


def _cells(output: Data) -> str:
    frame = nw.from_native(output, pass_through=True)
    return repr(
        (frame.to_numpy() if isinstance(frame, nw.DataFrame) else np.asarray(output)).tolist()
    )
