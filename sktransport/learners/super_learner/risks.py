"""The super learner's own cross-validated risk, beside its members'."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sktransport._extras import require
from sktransport._tables import Listing
from sktransport._typing import Floats, Learner
from sktransport.learners._fitting.folds import make_splits, training_masks, unit_codes
from sktransport.learners._fitting.rows import Rows
from sktransport.learners._fitting.subsets import predict_expected
from sktransport.learners.super_learner.combination import row_losses
from sktransport.samples.columns import take_rows
from sktransport.samples.units import totals


@dataclass(frozen=True, repr=False, eq=False)
class RiskTable:
    """Nested cross-validated risks: the super learner, the discrete choice, then each member.

    Attributes
    ----------
    loss : str
        The loss that the risks average.
    names : tuple of str
        The rows of the table.
    risks, std_errors : ndarray
        The mean held-out loss, and its standard error over rows or groups with the fits taken
        as given. Both are NaN for a member that failed in any fold.
    weights : ndarray
        Each member's mean weight over the outer folds; NaN in the first two rows.
    """

    loss: str
    names: tuple[str, ...]
    risks: Floats
    std_errors: Floats
    weights: Floats

    def to_frame(self) -> Any:
        """Return the table as a pandas DataFrame, indexed by learner."""
        pd = require("pandas", "pandas")
        columns = {"risk": self.risks, "std_error": self.std_errors, "weight": self.weights}
        return pd.DataFrame(columns, index=pd.Index(self.names, name="learner"))

    def __repr__(self) -> str:
        figures = zip(self.names, self.risks, self.std_errors, self.weights, strict=True)
        rows = ((row[0], "failed", "", row[3]) if np.isnan(row[1]) else row for row in figures)
        return repr(Listing(("learner", self.loss, "std_error", "weight"), tuple(rows)))


def nested_risks(learner: Learner, names: list[str], data: Rows, cv: Any, seed: int) -> RiskTable:
    """Cross-validate a super learner whose members have these names."""
    splits = make_splits(cv, data.X, data.y, data.groups, seed, stratify=data.classes is not None)
    fits = data.fit(learner, training_masks(splits, len(data.y)))
    losses, weights = [], []
    for i, (_, test) in enumerate(splits):
        model, X = fits.model(i), take_rows(data.X, test)
        # A training set with a constant outcome gives one constant model in place of them all.
        members = getattr(model, "estimators_", [model] * len(names))
        best = getattr(model, "cv_risks_", np.zeros(1)).argmin()
        weights.append(getattr(model, "weights_", np.full(len(names), 1 / len(names))))
        overall = predict_expected(model, X, data.classes)
        own = [
            np.full_like(overall, np.nan) if m is None else predict_expected(m, X, data.classes)
            for m in members
        ]
        predictions = data.compact(np.stack([overall, own[best], *own], axis=1))
        losses.append(row_losses(predictions, data.outcomes(test), learner.loss))
    rows = np.concatenate([test for _, test in splits])
    shares, units = data.shares(rows), unit_codes(data.groups, len(data.y))[rows]
    loss = np.concatenate(losses)
    risks = shares @ loss
    by_unit = totals(shares[:, None] * (loss - risks), units)
    n_units = len(np.unique(units))
    std_errors = np.sqrt((by_unit**2).sum(axis=0) * n_units / (n_units - 1))
    mean_weights = np.concatenate([[np.nan, np.nan], np.mean(weights, axis=0)])
    labels = ("super learner", "discrete super learner", *names)
    return RiskTable(learner.loss, labels, risks, std_errors, mean_weights)
