"""A learner made ready for one nuisance: what it is given, and how it is read."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from sktransport._messages import InputError
from sktransport._typing import Data, Floats, Ints, Learner
from sktransport.learners.fitting import predict_probabilities
from sktransport.learners.libraries import make_library
from sktransport.learners.seeding import seeded_clone
from sktransport.samples.table import Table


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
        """Prepare a library's name or an estimator for a response with ``n_classes`` classes."""
        if isinstance(choice, str):
            learner = make_library(choice, classifier=n_classes > 0, random_state=seed)
            return cls(argument, learner, True, n_classes, arms)
        check_choice(argument, choice)
        if is_classifier(choice) and not n_classes:
            raise InputError(
                f"{argument} is a classifier, {type(choice).__name__}, but its response is not "
                "0/1. Use a regressor, or code a binary outcome as 0 and 1."
            )
        n_classes = n_classes if is_classifier(choice) else 0
        return cls(argument, seeded_clone(choice, seed), False, n_classes, arms)

    def design(self, table: Table, arm: Ints | int = 0) -> Data:
        """Give the learner's input for these rows, as if they were in ``arm``."""
        marks = [np.full(len(table), arm == code, float) for code in range(1, len(self.arms))]
        if self.library:
            return np.column_stack([table.matrix(), *marks]) if marks else table.matrix()
        names = [self._feature_name(table, label) for label in self.arms[1:]]
        return table.encoding.restore(table.values, dict(zip(names, marks, strict=True)))

    def predict(self, fitted: Learner, design: Data) -> Floats:
        """Give a regressor's prediction, or a classifier's probabilities, as columns."""
        if self.n_classes:
            predicted = predict_probabilities(fitted, design, np.arange(self.n_classes))
        else:
            predicted = np.asarray(fitted.predict(design), dtype=float).reshape(len(design), 1)
        if not np.isfinite(predicted).all():
            raise InputError(
                f"{self.argument} ({type(self.learner).__name__}) predicted NaN or infinity. "
                "Check its settings and the scale of the covariates."
            )
        return predicted

    def _feature_name(self, table: Table, label: Any) -> str:
        name = "treatment" if len(self.arms) == 2 else f"treatment={label}"
        if name in table.encoding.names:
            raise InputError(
                f"{self.argument} gets the arm as a column named {name!r}, but X already has one. "
                "Rename that covariate."
            )
        return name


def check_choice(argument: str, choice: Any) -> None:
    """Refuse what cannot serve as this learner, before any fitting."""
    if isinstance(choice, str):
        make_library(choice, classifier=False)
        return
    if isinstance(choice, type) or not (hasattr(choice, "fit") and hasattr(choice, "get_params")):
        raise TypeError(
            f"{argument} must be the name of a library, such as 'auto', or an instance of a "
            f"scikit-learn estimator; got {choice!r}."
        )
    needed = is_classifier(choice) or argument not in ("outcome_learner", "effect_learner")
    if needed and not hasattr(choice, "predict_proba"):
        raise InputError(
            f"{argument} ({type(choice).__name__}) has no predict_proba to give probabilities. "
            "Use a classifier that has, or wrap this one in CalibratedClassifierCV."
        )
