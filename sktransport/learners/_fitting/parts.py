"""Look inside a learner: its steps, members, splitters and the candidates of its grids."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags


def children(part: Any) -> Iterator[Any]:
    """Yield the estimators and splitters among an estimator's own parameters."""
    if hasattr(part, "get_params") and not isinstance(part, FrozenEstimator):
        yield from _unpack(part.get_params(deep=False))


def parts(learner: Any) -> Iterator[Any]:
    """Yield a learner and all that is nested in it, short of the contents of a frozen one."""
    yield learner
    for child in children(learner):
        yield from parts(child)


def is_search(learner: Any) -> bool:
    """Whether the learner tunes the parameters of another, as ``GridSearchCV`` does."""
    return all(hasattr(learner, name) for name in ("estimator", "refit", "error_score"))


def final_step(learner: Any) -> Any:
    """Give what predicts, inside any pipelines and fitted searches."""
    while isinstance(learner, Pipeline) or hasattr(learner, "best_estimator_"):
        learner = learner[-1] if isinstance(learner, Pipeline) else learner.best_estimator_
    return learner


def is_supervised(part: Any) -> bool:
    """Whether an estimator says that it learns from the outcome."""
    # Univariate selectors do not declare that they need y, since a score_func might not use it.
    if hasattr(part, "score_func"):
        return True
    return hasattr(part, "__sklearn_tags__") and bool(get_tags(part).target_tags.required)


def _unpack(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _unpack(item)
    elif not isinstance(value, type) and (
        hasattr(value, "get_params") or hasattr(value, "get_n_splits")
    ):
        yield value
