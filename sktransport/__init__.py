"""Doubly robust transport and observational effects, as scikit-learn estimators."""

from sktransport import datasets, learners
from sktransport._messages import InputError, InputWarning
from sktransport._tables import Listing
from sktransport._version import __version__
from sktransport.compose.functions import compare, estimate
from sktransport.compose.scoring import make_nuisance_scorer
from sktransport.diagnostics.diagnostics import Diagnostics
from sktransport.diagnostics.left_out import LeftOut
from sktransport.diagnostics.overlap import OverlapWarning
from sktransport.estimates.estimate import Estimate
from sktransport.estimates.indirect import IndirectComparison
from sktransport.estimators.longitudinal import LongitudinalDR, LongitudinalTMLE
from sktransport.estimators.observational import AIPW, IPTW, IPTWRA, TMLE, GFormula
from sktransport.estimators.transport import (
    TransportDR,
    TransportImputation,
    TransportTMLE,
    TransportWeighting,
)
from sktransport.inference.wald import WaldTest
from sktransport.learners import SuperLearnerClassifier, SuperLearnerRegressor, cross_validated_auc
from sktransport.learners.models.density_ratio import BaseDensityRatio, EntropyBalancing
from sktransport.results.arm_means import ArmMeans
from sktransport.results.comparison import Comparison
from sktransport.results.curves import SurvivalCurves, kaplan_meier
from sktransport.results.result import Result
from sktransport.results.rows import RowValues, Workings
from sktransport.results.subgroup_curves import SubgroupCurves
from sktransport.results.subgroup_results import SubgroupResults
from sktransport.results.survival import SurvivalResult
from sktransport.samples.long_format import from_long
from sktransport.samples.periods import Period
from sktransport.samples.summary import TargetSummary
from sktransport.sensitivity.bounds import Sensitivity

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
    "IndirectComparison",
    "InputError",
    "InputWarning",
    "LeftOut",
    "Listing",
    "LongitudinalDR",
    "LongitudinalTMLE",
    "OverlapWarning",
    "Period",
    "Result",
    "RowValues",
    "Sensitivity",
    "SubgroupCurves",
    "SubgroupResults",
    "SuperLearnerClassifier",
    "SuperLearnerRegressor",
    "SurvivalCurves",
    "SurvivalResult",
    "TargetSummary",
    "TransportDR",
    "TransportImputation",
    "TransportTMLE",
    "TransportWeighting",
    "WaldTest",
    "Workings",
    "__version__",
    "compare",
    "cross_validated_auc",
    "datasets",
    "estimate",
    "from_long",
    "kaplan_meier",
    "learners",
    "make_nuisance_scorer",
]
