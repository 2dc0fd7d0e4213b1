"""The learners that can be asked for by name."""

from typing import Any

from sktransport._typing import Learner
from sktransport.learners.super_learner.catalogue import MEMBERS, named_members
from sktransport.learners.super_learner.estimators import (
    SuperLearnerClassifier,
    SuperLearnerRegressor,
)


def make_library(name: str, *, classifier: bool, random_state: Any = 0) -> Learner:
    """Build the unfitted learner that a library's name stands for.

    Parameters
    ----------
    name : str
        One of `LIBRARIES`, or a single member's, such as ``"lasso"`` or ``"SL.gam"``.
    classifier : bool
        Whether to build the classifier or the regressor.
    random_state : int, RandomState or None, default=0
        Seeds a super learner's folds and members.

    Returns
    -------
    estimator

    Examples
    --------
    >>> [name for name, _ in make_library("glm-gam-tree", classifier=False).estimators]
    ['glm', 'gam', 'tree']
    """
    members = named_members([name], classifier)
    if name not in MEMBERS:
        return members[0][1]
    super_learner = SuperLearnerClassifier if classifier else SuperLearnerRegressor
    if name == "auto":
        return super_learner(members, cv="auto", random_state=random_state)
    # R's SuperLearner uses ten folds, and squared error for probabilities too.
    loss: Any = {"loss": "squared_error"} if classifier else {}
    return super_learner(members, cv=10, random_state=random_state, **loss)
