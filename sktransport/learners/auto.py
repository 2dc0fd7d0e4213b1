"""The members of the default library."""

from sktransport._typing import Learner
from sktransport.learners.ridge import ShrunkenGLMClassifier, ShrunkenGLMRegressor
from sktransport.learners.splines import SplineClassifier, SplineRegressor
from sktransport.learners.surface import SurfaceClassifier, SurfaceRegressor

__all__ = ["auto_members"]


def auto_members(classifier: bool) -> list[tuple[str, Learner]]:
    """Give the members of the library ``"auto"``.

    The linear model wins on small or simple data, the splines on smooth additive effects, and
    the surface on interactions, thresholds and many columns of which few matter.

    Parameters
    ----------
    classifier : bool
        Whether to give classifiers or regressors.

    Returns
    -------
    list of (str, estimator)
        Named, unfitted learners.
    """
    return [
        ("linear", ShrunkenGLMClassifier() if classifier else ShrunkenGLMRegressor()),
        ("splines", SplineClassifier() if classifier else SplineRegressor()),
        ("surface", SurfaceClassifier() if classifier else SurfaceRegressor()),
    ]
