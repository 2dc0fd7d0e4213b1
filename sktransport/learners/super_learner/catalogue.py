"""The learners that have names, and the libraries of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from sklearn.dummy import DummyClassifier, DummyRegressor

from sktransport._messages import InputError
from sktransport._typing import Learner
from sktransport.learners._fitting.parts import final_step, is_search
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
from sktransport.learners.models.ridge import ShrunkenGLMClassifier, ShrunkenGLMRegressor
from sktransport.learners.models.splines.estimators import SplineClassifier, SplineRegressor
from sktransport.learners.models.stepwise import StepwiseClassifier, StepwiseRegressor
from sktransport.learners.models.surface.estimators import SurfaceClassifier, SurfaceRegressor
from sktransport.learners.models.tree import TreeClassifier, TreeRegressor

# In "auto", the linear model wins on small or simple data, the splines on smooth additive effects,
# and the surface on interactions, thresholds and many columns of which few matter.
MEMBERS = {
    "auto": ("linear", "splines", "surface"),
    "glm-gam-tree": ("glm", "gam", "tree"),
    "glm-step-interaction": ("glm", "step", "interaction"),
    "bayes-gam": ("glm", "step", "interaction", "bayes", "gam"),
    "lasso-forest": ("glm", "step", "interaction", "gam", "lasso", "forest"),
}
LIBRARIES = ("auto", "glm", "saturated", *list(MEMBERS)[1:])
"""The names of the libraries."""

_REGRESSOR_AND_CLASSIFIER = {
    "glm": (GLMRegressor, GLMClassifier),
    "saturated": (CellMeansRegressor, CellMeansClassifier),
    "step": (StepwiseRegressor, StepwiseClassifier),
    "interaction": (InteractionGLMRegressor, InteractionGLMClassifier),
    "bayes": (BayesianGLMRegressor, BayesianGLMClassifier),
    "gam": (SplineRegressor, SplineClassifier),
    "tree": (TreeRegressor, TreeClassifier),
    "lasso": (LassoRegressor, LassoClassifier),
    "linear": (ShrunkenGLMRegressor, ShrunkenGLMClassifier),
    "splines": (SplineRegressor, SplineClassifier),
    "surface": (SurfaceRegressor, SurfaceClassifier),
    "mean": (DummyRegressor, DummyClassifier),
}
_FROM_R = {
    "SL.glm": "glm",
    "SL.glm.interaction": "interaction",
    "SL.step": "step",
    "SL.bayesglm": "bayes",
    "SL.gam": "gam",
    "SL.rpart": "tree",
    "SL.glmnet": "lasso",
    "SL.randomForest": "forest",
    "SL.ranger": "forest",
    "SL.mean": "mean",
}


def named_members(entries: Sequence[Any], classifier: bool) -> list[tuple[str, Learner]]:
    """Give (name, learner) for a list of such pairs, of learners, and of names, in any mix."""
    members, times = [], Counter[str]()
    for entry in _with_libraries_opened(entries):
        if isinstance(entry, list | tuple):
            if len(entry) != 2 or not isinstance(entry[0], str):
                raise InputError(f"{entry!r} in the list is not a (name, estimator) pair.")
            members.append((entry[0], entry[1]))
        elif isinstance(entry, str):
            members += [(entry, _make_member(entry, classifier))] * (not times[entry])
            times[entry] += 1
        else:
            last = final_step(entry)
            name = type(final_step(last.estimator) if is_search(last) else last).__name__.lower()
            times[name] += 1
            members.append((name if times[name] == 1 else f"{name}-{times[name]}", entry))
    return members


def _with_libraries_opened(entries: Sequence[Any]) -> Iterator[Any]:
    for entry in entries:
        named = isinstance(entry, str)
        yield from MEMBERS.get(entry, [_FROM_R.get(entry, entry)]) if named else [entry]


def _make_member(name: str, classifier: bool) -> Learner:
    """Build the unfitted learner of this name."""
    if name not in (names := [*_REGRESSOR_AND_CLASSIFIER, "forest"]):
        raise InputError(
            f"There is no library named {name!r}. Use one of {list(LIBRARIES)}, a member among "
            f"{names}, one of R's {list(_FROM_R)}, or a scikit-learn estimator."
        )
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
