"""The members of the default library."""

from sktransport._typing import Learner
from sktransport.learners.glm import GLMClassifier, GLMRegressor
from sktransport.learners.splines import SplineClassifier, SplineRegressor

__all__ = ["auto_members"]


def auto_members(classifier: bool) -> list[tuple[str, Learner]]:
    """Give the named, unfitted members of the library ``"auto"``."""
    if classifier:
        return [("glm", GLMClassifier()), ("splines", SplineClassifier())]
    return [("glm", GLMRegressor()), ("splines", SplineRegressor())]
