"""Make unseeded learners reproducible."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

from sktransport._typing import Learner
from sktransport.learners._fitting.parts import parts

_COPY_SWITCHES = ("copy", "copy_X", "copy_x")


def draw_seed(random_state: Any) -> int:
    """Turn a scikit-learn ``random_state`` into one integer."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def seeded_clone(learner: Learner, seed: int) -> Learner:
    """Clone a learner or splitter, and set every ``random_state`` left at None to ``seed``.

    Steps, members, shuffling splitters and the candidates in a parameter grid are all reached.
    Any that was told to overwrite its input, which its neighbours may share, copies it instead.
    """
    seed = int(seed) % 2**31  # LightGBM and liblinear hold their seeds in a C int.
    twin = clone(learner, safe=False)
    for part in parts(twin):
        if isinstance(part, FrozenEstimator):  # It is the caller's own object, not a copy.
            continue
        if hasattr(part, "get_params"):
            params = part.get_params(deep=False)
            changes: dict[str, Any] = {n: True for n in _COPY_SWITCHES if params.get(n) is False}
            if params.get("random_state", seed) is None:
                changes["random_state"] = seed
            if changes:
                part.set_params(**changes)
        elif getattr(part, "shuffle", True) and getattr(part, "random_state", seed) is None:
            part.random_state = seed
    return twin
