"""Learners for nuisance models: the super learner, its members and the named libraries."""

from sktransport.learners.auc import CrossValidatedAUC, cross_validated_auc
from sktransport.learners.encoder import ColumnEncoder
from sktransport.learners.libraries import make_library
from sktransport.learners.models.cell_means import CellMeansClassifier, CellMeansRegressor
from sktransport.learners.models.gam import GAMClassifier, GAMRegressor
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
from sktransport.learners.super_learner.catalogue import LIBRARIES
from sktransport.learners.super_learner.estimators import (
    SuperLearnerClassifier,
    SuperLearnerRegressor,
)
from sktransport.learners.super_learner.risks import RiskTable
from sktransport.learners.super_learner.stacking import LearnerFailedWarning

__all__ = [
    "LIBRARIES",
    "BayesianGLMClassifier",
    "BayesianGLMRegressor",
    "CellMeansClassifier",
    "CellMeansRegressor",
    "ColumnEncoder",
    "CrossValidatedAUC",
    "GAMClassifier",
    "GAMRegressor",
    "GLMClassifier",
    "GLMRegressor",
    "InteractionGLMClassifier",
    "InteractionGLMRegressor",
    "LassoClassifier",
    "LassoRegressor",
    "LearnerFailedWarning",
    "RiskTable",
    "ShrunkenGLMClassifier",
    "ShrunkenGLMRegressor",
    "SplineClassifier",
    "SplineRegressor",
    "StepwiseClassifier",
    "StepwiseRegressor",
    "SuperLearnerClassifier",
    "SuperLearnerRegressor",
    "SurfaceClassifier",
    "SurfaceRegressor",
    "TreeClassifier",
    "TreeRegressor",
    "cross_validated_auc",
    "make_library",
]
