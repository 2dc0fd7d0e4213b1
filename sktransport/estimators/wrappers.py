"""Find the estimator inside pipelines and searches, and the steps ahead of it."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sktransport._messages import InputError
from sktransport._typing import Data
from sktransport.estimators.base import CausalEstimator


@dataclass(frozen=True)
class Chain:
    """An estimator, the named transformers ahead of it, and the searches around it."""

    estimator: CausalEstimator
    steps: tuple[tuple[str, Any], ...] = ()
    searches: tuple[Any, ...] = ()


def unwrap(model: Any, fitted: bool = True) -> Chain:
    """Look through any nesting of pipelines and searches."""
    steps, searches = [], []
    while not isinstance(model, CausalEstimator):
        if isinstance(model, Pipeline):
            steps += [step for step in model.steps[:-1] if step[1] not in (None, "passthrough")]
            model = model[-1]
        elif hasattr(model, "refit") and hasattr(model, "estimator"):
            searches.append(model)
            if fitted:
                check_is_fitted(model)
                if not hasattr(model, "best_estimator_"):
                    raise InputError("The search kept no best estimator. Fit it with refit=True.")
            model = model.best_estimator_ if fitted else model.estimator
        else:
            raise TypeError(
                "Expected an sktransport estimator, or a Pipeline or a search that ends in one; "
                f"found {type(model).__name__}."
            )
    return Chain(model, tuple(steps), tuple(searches))


def transform(steps: tuple[tuple[str, Any], ...], X: Data) -> Data:
    """Pass raw rows through fitted steps."""
    for _, step in steps:
        X = step.transform(select_inputs(step, X))
    return X


def select_inputs(step: Any, X: Data) -> Data:
    """Give a step the columns that it was fitted on, in that order, as the estimators take them."""
    names = getattr(step, "feature_names_in_", None)
    if names is None or not nw.dependencies.is_into_dataframe(X):
        return X
    frame = nw.from_native(X, eager_only=True)
    if absent := [name for name in names if name not in frame.columns]:
        if hasattr(step, "transformers_"):  # a ColumnTransformer knows what it can do without
            return X
        raise InputError(f"X_target lacks the column(s) {absent}. Add or rename them.")
    return frame.select(list(names)).to_native()
