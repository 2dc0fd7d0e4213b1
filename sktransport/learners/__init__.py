"""Learners for nuisance models: the super learner, its members and the named libraries."""

from sktransport.learners.auc import CrossValidatedAUC, cross_validated_auc
from sktransport.learners.cell_means import CellMeansClassifier, CellMeansRegressor
from sktransport.learners.encoder import ColumnEncoder
from sktransport.learners.gam import GAMClassifier, GAMRegressor
from sktransport.learners.glm import (
    BayesianGLMClassifier,
    BayesianGLMRegressor,
    GLMClassifier,
    GLMRegressor,
    InteractionGLMClassifier,
    InteractionGLMRegressor,
)
from sktransport.learners.lasso import LassoClassifier, LassoRegressor
from sktransport.learners.libraries import LIBRARIES, make_library
from sktransport.learners.ridge import ShrunkenGLMClassifier, ShrunkenGLMRegressor
from sktransport.learners.risks import RiskTable
from sktransport.learners.splines import SplineClassifier, SplineRegressor
from sktransport.learners.stacking import LearnerFailedWarning
from sktransport.learners.stepwise import StepwiseClassifier, StepwiseRegressor
from sktransport.learners.super_learner import SuperLearnerClassifier, SuperLearnerRegressor
from sktransport.learners.surface import SurfaceClassifier, SurfaceRegressor
from sktransport.learners.tree import TreeClassifier, TreeRegressor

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
