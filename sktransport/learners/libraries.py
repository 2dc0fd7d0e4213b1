"""The learners that can be asked for by name."""

from typing import Any

from sktransport._typing import Learner
from sktransport.learners.encoder import ColumnEncoder
from sktransport.learners.models.cell_means import CellMeansClassifier, CellMeansRegressor
from sktransport.learners.models.forest import Forest
from sktransport.learners.models.glm.estimators import (
    BayesianGLMClassifier,
    BayesianGLMRegressor,
    GLMClassifier,
    GLMRegressor,
    InteractionGLMClassifier,
    InteractionGLMRegressor,
)
from sktransport.learners.models.lasso import LassoClassifier, LassoRegressor
from sktransport.learners.models.splines.estimators import SplineClassifier, SplineRegressor
from sktransport.learners.models.stepwise import StepwiseClassifier, StepwiseRegressor
from sktransport.learners.models.tree import TreeClassifier, TreeRegressor
from sktransport.learners.super_learner.estimators import (
    SuperLearnerClassifier,
    SuperLearnerRegressor,
)
from sktransport.learners.super_learner.members import auto_members

_PUBLISHED = {
    "glm-gam-tree": ("glm", "gam", "tree"),
    "glm-step-interaction": ("glm", "step", "interaction"),
    "bayes-gam": ("glm", "step", "interaction", "bayes", "gam"),
    "lasso-forest": ("glm", "step", "interaction", "gam", "lasso", "forest"),
}
_REGRESSOR_AND_CLASSIFIER = {
    "glm": (GLMRegressor, GLMClassifier),
    "saturated": (CellMeansRegressor, CellMeansClassifier),
    "step": (StepwiseRegressor, StepwiseClassifier),
    "interaction": (InteractionGLMRegressor, InteractionGLMClassifier),
    "bayes": (BayesianGLMRegressor, BayesianGLMClassifier),
    "gam": (SplineRegressor, SplineClassifier),
    "tree": (TreeRegressor, TreeClassifier),
    "lasso": (LassoRegressor, LassoClassifier),
}

LIBRARIES = ("auto", "glm", "saturated", *_PUBLISHED)
"""The names that `make_library` knows."""


def make_library(name: str, *, classifier: bool, random_state: Any = 0) -> Learner:
    """Build the unfitted learner that a library's name stands for.

    Parameters
    ----------
    name : str
        One of `LIBRARIES`.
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
    if name not in LIBRARIES:
        raise ValueError(
            f"There is no library named {name!r}. Use one of {', '.join(map(repr, LIBRARIES))}, "
            "or pass a scikit-learn estimator."
        )
    super_learner = SuperLearnerClassifier if classifier else SuperLearnerRegressor
    if name == "auto":
        return super_learner(auto_members(classifier), cv="auto", random_state=random_state)
    if name not in _PUBLISHED:
        return _member(name, classifier)
    # R's SuperLearner uses ten folds, and squared error for probabilities too.
    members = [(member, _member(member, classifier)) for member in _PUBLISHED[name]]
    if classifier:
        return SuperLearnerClassifier(
            members, cv=10, loss="squared_error", random_state=random_state
        )
    return SuperLearnerRegressor(members, cv=10, random_state=random_state)


def _member(name: str, classifier: bool) -> Learner:
    if name != "forest":
        member = _REGRESSOR_AND_CLASSIFIER[name][classifier]()
        # An unseeded member takes its seed from the super learner.
        return member.set_params(random_state=None) if name == "lasso" else member
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    if classifier:
        forest = RandomForestClassifier(min_samples_leaf=5)
    else:
        forest = RandomForestRegressor(min_samples_leaf=5, max_features=1 / 3)
    return Forest([("encoder", ColumnEncoder()), ("forest", forest)])
