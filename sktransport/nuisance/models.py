"""A learner made ready for one nuisance: what it is given, and how it is read."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from sktransport._messages import InputError, arg
from sktransport._typing import Data, Floats, Ints, Learner
from sktransport.learners import SuperLearnerClassifier, SuperLearnerRegressor
from sktransport.learners._fitting.parts import is_search, parts
from sktransport.learners._fitting.seeds import seeded_clone
from sktransport.learners._fitting.subsets import predict_expected
from sktransport.learners._fitting.suitability import check_nuisance_learner
from sktransport.learners.libraries import make_library
from sktransport.learners.super_learner.catalogue import named_members
from sktransport.samples.table import Table

_NOT_IN_A_NAME = re.compile(r'[][{}":,<\x00-\x1f]')
"""The characters that LightGBM or XGBoost rejects in a column's name."""


@dataclass(frozen=True, eq=False)
class Model:
    """An unfitted learner in its role."""

    argument: str
    learner: Learner
    library: bool
    """A named library takes the numeric matrix; a user's learner takes the user's frame."""
    n_classes: int
    """0 for a regressor."""
    arms: tuple[Any, ...] = ()
    """The arms' labels, where the arm is a feature."""

    @classmethod
    def of(
        cls, argument: str, choice: Any, n_classes: int, seed: int, arms: tuple[Any, ...] = ()
    ) -> Self:
        """Prepare a library's name, an estimator or a list for a response of so many classes."""
        if isinstance(choice, str):
            learner = make_library(choice, classifier=n_classes > 0, random_state=seed)
            return cls(argument, learner, True, n_classes, arms)
        check_choice(argument, choice)
        named = is_named(choice)
        choice = as_one_learner(choice, n_classes > 0, seed)
        if is_classifier(choice) and not n_classes:
            raise InputError(
                f"{argument} is a classifier, {type(choice).__name__}, but its response is not "
                "0/1. Use a regressor, or code a binary outcome as 0 and 1."
            )
        n_classes = n_classes if is_classifier(choice) else 0
        return cls(argument, seeded_clone(choice, seed), named, n_classes, arms)

    def design(self, table: Table, arm: Ints | int = 0) -> Data:
        """Give the learner's input for these rows, as if they were in ``arm``."""
        marks = [np.full(len(table), arm == code, float) for code in range(1, len(self.arms))]
        if self.library:
            return np.column_stack([table.matrix(), *marks]) if marks else table.matrix()
        names = self._arm_columns(table)
        return table.encoding.restore(table.values, dict(zip(names, marks, strict=True)))

    def predict(self, fitted: Learner, design: Data) -> Floats:
        """Give a regressor's prediction, or a classifier's probabilities, as columns."""
        classes = np.arange(self.n_classes) if self.n_classes else None
        predicted = predict_expected(fitted, design, classes).reshape(len(design), -1)
        if not np.isfinite(predicted).all():
            raise InputError(
                f"{self.argument} ({type(self.learner).__name__}) predicted NaN or infinity. "
                "Check its settings and the scale of the covariates."
            )
        return predicted

    def _arm_columns(self, table: Table) -> list[Any]:
        """Name the indicator of each arm but the control."""
        taken, codes = table.encoding.names, range(1, len(self.arms))
        if not isinstance(first := table.encoding.spare_name(""), str):
            return [first + code - 1 for code in codes]
        if table.encoding.library is None:
            return list(codes)
        labels = [_NOT_IN_A_NAME.sub("_", str(label)) for label in self.arms[1:]]
        if len({label.replace(" ", "_") for label in labels}) < len(labels):  # as LightGBM reads
            labels = [f"{label}_{code}" for label, code in zip(labels, codes, strict=True)]
        names = ["treatment"] if len(labels) == 1 else [f"treatment={label}" for label in labels]
        if clashes := [name for name in names if name in taken]:
            raise InputError(
                f"{self.argument} gets the arm as a column named {clashes[0]!r}, but X already has "
                "one. Rename that covariate."
            )
        return names


def is_named(choice: Any) -> bool:
    """Whether this is a library's name, or a list of nothing but names."""
    entries = choice if isinstance(choice, list | tuple) else [choice]
    return all(isinstance(entry, str) for entry in entries)


def as_one_learner(choice: Any, classifier: bool, seed: int = 0) -> Any:
    """Make a list its super learner, of the kind that any estimators in it are."""
    if not isinstance(choice, list | tuple):
        return choice
    if own := _estimators_in(choice):
        classifier = not any(map(is_regressor, own))
    kind = SuperLearnerClassifier if classifier else SuperLearnerRegressor
    return kind(named_members(choice, classifier), random_state=seed)


def _estimators_in(entries: Any) -> list[Learner]:
    given = (entry for entry in entries if not isinstance(entry, str))
    return [member for _, member in named_members(list(given), False) if member != "drop"]


def gives_curves(learner: Any) -> bool:
    """Whether it is a survival model, alone or at the end of pipelines and searches."""
    if isinstance(learner, Pipeline) or is_search(learner):
        return gives_curves(learner.estimator if is_search(learner) else learner[-1])
    return hasattr(learner, "predict_survival_function")


def check_choice(argument: str, choice: Any) -> None:
    """Refuse what cannot serve as this learner, before any fitting."""
    if isinstance(choice, str):
        make_library(choice, classifier=False)
        return
    if isinstance(choice, list | tuple):
        for member in _estimators_in(choice):
            check_choice(argument, member)
        as_one_learner(choice, classifier=False)._checked_members()
        return
    if isinstance(choice, type) or not (hasattr(choice, "fit") and hasattr(choice, "get_params")):
        raise TypeError(
            f"{argument} must be the name of a library, such as 'auto', an instance of a "
            f"scikit-learn estimator, or a list of them; got {choice!r}."
        )
    check_nuisance_learner(arg(argument), choice)
    if argument in ("outcome_learner", "censoring_learner") and gives_curves(choice):
        return
    needed = is_classifier(choice) or argument not in ("outcome_learner", "effect_learner")
    # A stack that leaves its final classifier to the default has the method only once fitted.
    later = is_classifier(choice) and any(
        getattr(part, "final_estimator", "") is None for part in parts(choice)
    )
    if needed and not (later or hasattr(choice, "predict_proba")):
        raise InputError(
            f"{argument} ({type(choice).__name__}) has no predict_proba to give probabilities. "
            "Use a classifier that has, or wrap this one in CalibratedClassifierCV."
        )
