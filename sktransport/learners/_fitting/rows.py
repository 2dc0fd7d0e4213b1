"""The rows that a super learner or a cross-validated measure works on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from sktransport._typing import Bools, Data, Floats, Ints, Learner
from sktransport.learners._fitting.subsets import Fits, as_table, fit_subsets
from sktransport.samples.vectors import read_weights


def weights_among(fit_params: dict[str, Any]) -> Data:
    """Return ``sample_weight``, the one extra argument of ``fit`` that is accepted."""
    if unknown := sorted(fit_params.keys() - {"sample_weight"}):
        raise TypeError(f"fit was given {unknown}, but its only extra argument is sample_weight.")
    return fit_params.get("sample_weight")


@dataclass(frozen=True)
class Rows:
    """Checked data to cross-validate learners on. ``classes`` is None for regression."""

    X: Data
    y: Data
    sample_weight: Floats | None
    groups: Data
    classes: Any

    @classmethod
    def check(cls, X: Data, y: Data, sample_weight: Data, groups: Data, classifier: bool) -> Self:
        """Check everything but the contents of ``X``, which are for the learners to judge."""
        X = as_table(X)
        if y is None:
            raise ValueError("The learner requires y to be passed, but the target y is None.")
        y = check_array(y, ensure_2d=False, dtype=None if classifier else float, input_name="y")
        y = column_or_1d(y, warn=True)
        if classifier:
            check_classification_targets(y)
        weights = read_weights(sample_weight, X.shape[0])
        groups = None if groups is None else np.asarray(groups)
        for name, values in {"y": y, "groups": groups}.items():
            if values is not None and values.shape != X.shape[:1]:
                raise ValueError(
                    f"{name} has the shape {values.shape}, but X has {X.shape[0]} rows. "
                    "Pass one value a row."
                )
        if groups is not None and any(
            label is None or label != label for label in set(groups.tolist())
        ):
            raise ValueError("groups has missing values. Give every row a group.")
        return cls(X, y, weights, groups, np.unique(y) if classifier else None)

    def fit(self, learner: Learner, subsets: Bools) -> Fits:
        """Fit the learner on these subsets."""
        return fit_subsets(
            learner, self.X, self.y, subsets, sample_weight=self.sample_weight, groups=self.groups
        )

    def outcomes(self, rows: Ints) -> Floats:
        """Code the outcomes at these positions as the losses need them."""
        if self.classes is None:
            return np.asarray(self.y[rows], dtype=float)
        return self.compact((self.y[rows, None] == self.classes).astype(float))

    def compact(self, predictions: Floats) -> Floats:
        """Keep only the second of two classes' columns, which determines the first."""
        binary = self.classes is not None and len(self.classes) == 2
        return predictions[..., 1] if binary else predictions

    def shares(self, rows: Ints) -> Floats:
        """Return the weights at these positions, scaled to sum to one."""
        weights = np.ones(len(rows)) if self.sample_weight is None else self.sample_weight[rows]
        shares: Floats = weights / weights.sum()
        return shares
