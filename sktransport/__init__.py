"""Doubly robust transport and observational effects, as scikit-learn estimators."""

from sktransport import datasets, learners
from sktransport._messages import InputError, InputWarning
from sktransport._version import __version__
from sktransport.estimators.functions import compare, estimate
from sktransport.estimators.observational import AIPW, IPTW, IPTWRA, TMLE, GFormula
from sktransport.estimators.scoring import make_nuisance_scorer
from sktransport.estimators.transport import (
    TransportDR,
    TransportImputation,
    TransportTMLE,
    TransportWeighting,
)
from sktransport.inference.arm_means import ArmMeans
from sktransport.inference.comparison import Comparison
from sktransport.inference.diagnostics import Diagnostics
from sktransport.inference.estimate import Estimate
from sktransport.inference.listing import Listing
from sktransport.inference.overlap import OverlapWarning
from sktransport.inference.record import RowValues
from sktransport.inference.result import Result
from sktransport.inference.sensitivity import Sensitivity
from sktransport.inference.subgroup_results import SubgroupResults, WaldTest
from sktransport.learners import SuperLearnerClassifier, SuperLearnerRegressor, cross_validated_auc
from sktransport.nuisance.density_ratio import BaseDensityRatio, EntropyBalancing
from sktransport.samples.summary import TargetSummary

__all__ = [
    "AIPW",
    "IPTW",
    "IPTWRA",
    "TMLE",
    "ArmMeans",
    "BaseDensityRatio",
    "Comparison",
    "Diagnostics",
    "EntropyBalancing",
    "Estimate",
    "GFormula",
    "InputError",
    "InputWarning",
    "Listing",
    "OverlapWarning",
    "Result",
    "RowValues",
    "Sensitivity",
    "SubgroupResults",
    "SuperLearnerClassifier",
    "SuperLearnerRegressor",
    "TargetSummary",
    "TransportDR",
    "TransportImputation",
    "TransportTMLE",
    "TransportWeighting",
    "WaldTest",
    "__version__",
    "compare",
    "cross_validated_auc",
    "datasets",
    "estimate",
    "learners",
    "make_nuisance_scorer",
]
