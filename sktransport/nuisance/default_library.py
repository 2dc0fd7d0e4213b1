"""Treat the default library alike, whether it comes by name or from ``make_library``."""

from dataclasses import replace
from numbers import Integral
from typing import Any

from sktransport.learners import SuperLearnerClassifier, SuperLearnerRegressor, make_library
from sktransport.nuisance.models import Model


def is_default_library(choice: Any) -> bool:
    """Whether this is ``"auto"``, or that super learner with other settings or members dropped."""
    if type(choice) not in (SuperLearnerRegressor, SuperLearnerClassifier):
        return isinstance(choice, str) and choice == "auto"
    default = make_library("auto", classifier=isinstance(choice, SuperLearnerClassifier))
    kinds = {(name, type(member)) for name, member in default.estimators}
    members = {(name, type(m)) for name, m in choice._active() if choice.estimators}
    return bool(members) and members <= kinds


def prepare(
    argument: str, choice: Any, n_classes: int, seed: int, arms: tuple[Any, ...] = ()
) -> Model:
    """Make a learner ready for its role; the default library gets new inner folds each time."""
    model = Model.of(argument, choice, n_classes, seed, arms)
    if model.library or not is_default_library(choice):
        return model
    if isinstance(choice.random_state, Integral):
        model.learner.set_params(random_state=seed + choice.random_state)
    return replace(model, library=True)
