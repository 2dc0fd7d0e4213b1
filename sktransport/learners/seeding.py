"""Make unseeded learners reproducible."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

from sktransport._typing import Learner

__all__ = ["draw_seed", "seeded_clone"]


def draw_seed(random_state: Any) -> int:
    """Turn a scikit-learn ``random_state`` into one integer."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def seeded_clone(learner: Learner, seed: int) -> Learner:
    """Clone a learner or splitter, and set every ``random_state`` left at None to ``seed``.

    Steps, members, shuffling splitters and the candidates in a parameter grid are all reached.
    """
    copy = clone(learner, safe=False)
    _seed(copy, int(seed) % 2**31)  # LightGBM and liblinear hold their seeds in a C int.
    return copy


def _seed(part: Any, seed: int) -> None:
    if isinstance(part, str | type | FrozenEstimator):  # A frozen estimator is not copied.
        return
    if isinstance(part, dict | list | tuple):
        for item in part.values() if isinstance(part, dict) else part:
            _seed(item, seed)
    elif hasattr(part, "get_params"):
        params = part.get_params(deep=False)
        if params.get("random_state", seed) is None:
            part.set_params(random_state=seed)
        _seed(params, seed)
    elif (
        hasattr(part, "get_n_splits")
        and getattr(part, "shuffle", True)
        and getattr(part, "random_state", seed) is None
    ):
        part.random_state = seed
