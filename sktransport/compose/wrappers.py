"""Find the estimator inside pipelines and searches, and the steps ahead of it."""

from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sktransport._messages import InputError
from sktransport._typing import Data
from sktransport.estimators.base import CausalEstimator
from sktransport.learners._fitting.parts import is_search
from sktransport.samples.sample import Study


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
        elif is_search(model):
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
    """Pass raw rows through fitted steps, any of which may overwrite its input."""
    for _, step in steps:
        X = step.transform(deepcopy(select_inputs(step, X)))
    return X


def with_column_names(chain: Chain) -> CausalEstimator:
    """Give the fitted estimator, with the steps' names for columns that reached it unnamed."""
    fitted, names = chain.estimator._fitted_study(), None
    encoding = fitted.study.covariates.encoding
    if not chain.steps or encoding.library is not None:
        return chain.estimator
    for _, step in chain.steps:
        try:
            names = step.get_feature_names_out(names)
        except AttributeError:  # This step, or one inside it, does not say what its columns are.
            return chain.estimator
    if names is None or len(set(names)) != len(encoding.columns):
        return chain.estimator
    columns = (replace(c, name=str(name)) for c, name in zip(encoding.columns, names, strict=True))
    encoding = replace(encoding, columns=tuple(columns))

    def renamed(study: Study) -> Study:
        return replace(study, covariates=replace(study.covariates, encoding=encoding))

    study = renamed(fitted.study)
    fits = [
        replace(fit, study=study if fit.study is fitted.study else renamed(fit.study))
        for fit in fitted.fits
    ]
    estimator = copy(chain.estimator)
    estimator._fitted = replace(fitted, study=study, fits=fits)
    return estimator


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
