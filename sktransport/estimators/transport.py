"""Estimators that carry a study's result over to a target population."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sktransport._messages import check_one_of
from sktransport._typing import Data, Learner
from sktransport.engine.checks import check_summary_options
from sktransport.engine.estimate import estimate
from sktransport.engine.fit import FittedStudy
from sktransport.engine.restriction import restrict_to_support
from sktransport.estimators.base import OutcomeModelMixin, PointEstimator, WeightsMixin
from sktransport.estimators.docstrings import document_options
from sktransport.inference import rules
from sktransport.results.subgroup_curves import AnyResult
from sktransport.samples.population import Population
from sktransport.samples.reading import Design, read_target
from sktransport.samples.subgroups import with_subgroups
from sktransport.samples.summary import TargetSummary


@dataclass(eq=False, repr=False, kw_only=True)
class TransportEstimator(PointEstimator):
    """Base class of the estimators whose population is a target."""

    propensity_learner: str | Learner | None = None

    def _with_design(self, params: dict[str, Any]) -> dict[str, Any]:
        unsaid = self.propensity_learner is None and self.treatment_probability is None
        return params | {"treatment_probability": "observed"} if unsaid else params

    def estimate(
        self,
        X_target: Data,
        *,
        sample_weight: Data = None,
        clusters: Data = None,
        strata: Data = None,
        nested: bool = False,
        restrict: bool = False,
        by: Any = None,
    ) -> AnyResult:
        """Estimate each arm's mean outcome in a target. The fitted model is not changed.

        Parameters
        ----------
        X_target : frame, array, list or TargetSummary
            The target's covariates. A frame's columns are matched by name, and extra ones are
            ignored. A :class:`TargetSummary` is a published table in their place.
        sample_weight : array-like of shape (n_target,), optional
            The target's survey weights.
        clusters : array-like of shape (n_target,), optional
            Labels of the target's independent units.
        strata : array-like of shape (n_target,), optional
            A survey's strata. Cluster labels are then read within them.
        nested : bool, default=False
            The study was drawn from a cohort, and the target rows are its non-participants:
            estimate for the whole cohort. Survey weights must then be on one scale, and the labels
            of clusters and strata mean the same, in both samples.
        restrict : bool, default=False
            Leave out the part of the population that the study does not support, and refit
            without it. ``result.left_out`` says who that was.
        by : name, callable or array-like of shape (n_target,), optional
            Subgroups: a covariate, a function of the covariates that gives labels, or the
            target's labels, which the covariates must determine.

        Returns
        -------
        Result or SurvivalResult
            With ``by``, one for each level, as SubgroupResults or SubgroupCurves.
        """
        fitted = self._fitted_study()
        design = Design(sample_weight, clusters, strata)
        if isinstance(X_target, TargetSummary):
            given = {"nested": nested or None, "restrict": restrict or None, "by": by}
            check_summary_options(fitted.settings, design._asdict() | given)
            return estimate(fitted, Population("summary", summary=X_target))
        self._check_columns(X_target)
        return estimate_in_target(fitted, X_target, design, nested, restrict, by)


def estimate_in_target(
    fitted: FittedStudy, X_target: Data, design: Design, nested: bool, restrict: bool, by: Any
) -> AnyResult:
    """Read a target's rows, and estimate in them."""
    check_one_of("nested", nested, (True, False))
    check_one_of("restrict", restrict, (True, False))
    study, imputing = fitted.study, fitted.settings.n_imputations > 0
    target = read_target(X_target, study, design, new_levels=restrict)
    population = with_subgroups(Population.of(study, target, nested), by, study, X_target, imputing)
    if restrict:
        new_levels = study.covariates.encoding.new_levels(X_target, target.kept)
        fitted, population = restrict_to_support(fitted, population, new_levels)
    return estimate(fitted, population)


@document_options
@dataclass(eq=False, repr=False)
class TransportDR(WeightsMixin, OutcomeModelMixin, TransportEstimator):
    """Transport by the doubly robust one-step rule, with cross-fitted super learning.

    The target's mean of the outcome model, corrected by the study's weighted residuals. It is
    consistent if either the outcome model or the density ratio is right. Given a
    :class:`TargetSummary`, it is doubly robust simulated treatment comparison.

    Examples
    --------
    >>> from sktransport.datasets import make_transport
    >>> data = make_transport(trial=True, random_state=0)
    >>> result = TransportDR().fit(data.X, data.y, data.treatment).estimate(data.X_target)
    >>> low, high = result.conf_int()
    """

    _rule = rules.OneStep

    outcome_learner: str | Learner = "auto"
    density_ratio_learner: str | Learner = "auto"
    cv: Any = 5
    _: KW_ONLY
    effect_learner: str | Learner | None = None
    missingness_learner: str | Learner = "auto"
    censoring_learner: str | Learner | None = "auto"


@document_options
@dataclass(eq=False, repr=False)
class TransportTMLE(WeightsMixin, OutcomeModelMixin, TransportEstimator):
    """Transport by targeted maximum likelihood, with cross-fitted super learning.

    As robust as :class:`TransportDR`, and its arm means stay within the outcome's range.
    """

    _rule = rules.Targeted

    outcome_learner: str | Learner = "auto"
    density_ratio_learner: str | Learner = "auto"
    cv: Any = 5
    _: KW_ONLY
    fluctuation: str = "weighted"
    missingness_learner: str | Learner = "auto"
    censoring_learner: str | Learner | None = "auto"


@document_options
@dataclass(eq=False, repr=False)
class TransportImputation(OutcomeModelMixin, TransportEstimator):
    """Transport by averaging an outcome model over the target.

    It is consistent only if that model is right. The treatment and missingness models serve only
    ``effect_learner``. Given a :class:`TargetSummary`, it is simulated treatment comparison.
    """

    _rule = rules.Imputation

    outcome_learner: str | Learner = "glm"
    cv: Any = 1
    _: KW_ONLY
    effect_learner: str | Learner | None = None
    missingness_learner: str | Learner = "glm"


@document_options
@dataclass(eq=False, repr=False)
class TransportWeighting(WeightsMixin, TransportEstimator):
    """Transport by weighting the study to the target, or to a published table.

    It is consistent only if the density ratio is right. Given a :class:`TargetSummary`, it is
    matching-adjusted indirect comparison.
    """

    _rule = rules.Weighting

    density_ratio_learner: str | Learner = "glm"
    cv: Any = 1
    _: KW_ONLY
    missingness_learner: str | Learner = "glm"
    censoring_learner: str | Learner | None = None
