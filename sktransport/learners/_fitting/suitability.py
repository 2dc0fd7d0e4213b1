"""Refuse, before any fitting, a learner whose predictions could not be trusted."""

from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from sktransport._messages import InputError
from sktransport._typing import Learner
from sktransport.learners._fitting.parts import children, is_search, is_supervised, parts

_CLASS_WEIGHTS = {
    *("class_weight", "scale_pos_weight"),
    *("is_unbalance", "unbalance", "unbalanced_sets"),  # LightGBM's names for one switch
    *("class_weights", "auto_class_weights"),  # CatBoost's
}


class UnsuitableLearnerError(InputError):
    """A learner cannot do the job it was given, whatever the data."""


def check_not_pygam(name: str, learner: Learner) -> None:
    """Refuse pygam's own models, which lose their terms when they are cloned."""
    for part in parts(learner):
        if any(cls.__module__ == "pygam.pygam" for cls in type(part).__mro__):
            raise UnsuitableLearnerError(
                f"{name} uses pygam's {type(part).__name__}, which is not a scikit-learn "
                "estimator. Give its terms to sktransport.learners.GAMRegressor or GAMClassifier."
            )


def check_nuisance_learner(name: str, learner: Learner) -> None:
    """Refuse a learner that would not estimate the mean of the rows that it is fitted to."""
    check_not_pygam(name, learner)
    for part in parts(learner):
        if isinstance(part, FrozenEstimator) and any(map(is_supervised, parts(part.estimator))):
            raise UnsuitableLearnerError(
                f"{name} uses a FrozenEstimator, which cannot be refitted in each arm and fold. "
                f"Pass the {type(part.estimator).__name__} itself or, if it was fitted on other "
                "people, add its predictions to the covariates."
            )
    for setting in _class_weights(learner):
        raise UnsuitableLearnerError(
            f"{name} uses {setting}, which distorts the probabilities and so the estimate. "
            "Leave that setting out, or wrap the classifier in CalibratedClassifierCV."
        )


def _class_weights(learner: Learner) -> Iterator[str]:
    """Name the class weights that reach a learner's predictions."""
    if isinstance(learner, CalibratedClassifierCV) or not hasattr(learner, "get_params"):
        return
    for name, value in learner.get_params(deep=False).items():
        if name in _CLASS_WEIGHTS and not _is_neutral(name, value):
            yield f"{type(learner).__name__}({name}={value!r})"
    if isinstance(learner, Pipeline):
        inner = [learner.steps[-1][1]]
    else:
        inner = list(_candidates(learner) if is_search(learner) else children(learner))
    for part in inner:
        yield from _class_weights(part)


def _is_neutral(name: str, value: Any) -> bool:
    if isinstance(value, Mapping):  # a class that is not named has the weight one
        return set(value.values()) <= {1} or (len(value) > 1 and len(set(value.values())) == 1)
    return value is None or value is False or (name == "scale_pos_weight" and value == 1)


def _candidates(search: Learner) -> Iterator[Learner]:
    """Yield a search's estimator under each choice of its parts and of their class weights."""
    grids = getattr(search, "param_grid", getattr(search, "param_distributions", {}))
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        choices = {
            key: [values.rvs(random_state=0)] if hasattr(values, "rvs") else values
            for key, values in grid.items()
        }
        relevant = {
            key: values
            for key, values in choices.items()
            if key.rpartition("__")[2] in _CLASS_WEIGHTS
            or any(hasattr(value, "fit") or isinstance(value, list) for value in values)
        }
        for params in ParameterGrid(relevant):
            yield clone(search.estimator).set_params(**clone(params, safe=False))
