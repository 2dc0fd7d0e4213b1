"""Estimators that carry a study's result over to a target population."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sktransport._messages import check_one_of
from sktransport._typing import Data, Learner
from sktransport.engine.checks import check_summary_options
from sktransport.engine.estimate import estimate
from sktransport.engine.fit import FittedStudy
from sktransport.estimators.base import OutcomeModelMixin, PointEstimator, WeightsMixin
from sktransport.estimators.docstrings import document_options
from sktransport.inference import rules
from sktransport.results.subgroup_curves import AnyResult
from sktransport.samples.population import Population
from sktransport.samples.reading import read_target
from sktransport.samples.subgroups import with_subgroups
from sktransport.samples.summary import TargetSummary


@dataclass(eq=False, repr=False, kw_only=True)
class TransportEstimator(PointEstimator):
    """Base class of the estimators whose population is a target."""

    treatment_probability: Any = None
    propensity_learner: str | Learner | None = None

    def estimate(
        self,
        X_target: Data,
        *,
        sample_weight: Data = None,
        clusters: Data = None,
        nested: bool = False,
        by: Any = None,
    ) -> AnyResult:
        """Estimate each arm's mean outcome in a target. The fitted model is not changed.

        Parameters
        ----------
        X_target : frame, array, list or TargetSummary
            The target's covariates. A frame's columns are matched by name, and extra ones are
            ignored. Only :class:`TransportWeighting` takes a :class:`TargetSummary`.
        sample_weight : array-like of shape (n_target,), optional
            The target's survey weights.
        clusters : array-like of shape (n_target,), optional
            Labels of the target's independent units.
        nested : bool, default=False
            The study was drawn from a cohort, and the target rows are its non-participants:
            estimate for the whole cohort. Survey weights must then be on one scale, and cluster
            labels mean the same, in both samples.
        by : name, callable or array-like of shape (n_target,), optional
            Subgroups: a covariate, a function of the covariates that gives labels, or the
            target's labels, which the covariates must determine.

        Returns
        -------
        Result or SurvivalResult
            With ``by``, one for each level, as SubgroupResults or SubgroupCurves.
        """
        fitted = self._fitted_study()
        check_one_of("nested", nested, (True, False))
        if isinstance(X_target, TargetSummary):
            given = {"sample_weight": sample_weight, "clusters": clusters, "nested": nested or None}
            check_summary_options(fitted.settings, self.inference, given | {"by": by})
            return estimate(fitted, Population("summary", summary=X_target))
        self._check_columns(X_target)
        return estimate_in_target(fitted, X_target, sample_weight, clusters, nested, by)


def estimate_in_target(
    fitted: FittedStudy, X_target: Data, sample_weight: Data, clusters: Data, nested: bool, by: Any
) -> AnyResult:
    """Read a target's rows, and estimate in them."""
    study, imputing = fitted.study, fitted.settings.n_imputations > 0
    population = Population.of(study, read_target(X_target, study, sample_weight, clusters), nested)
    return estimate(fitted, with_subgroups(population, by, study, X_target, imputing))


@document_options
@dataclass(eq=False, repr=False)
class TransportDR(WeightsMixin, OutcomeModelMixin, TransportEstimator):
    """Transport by the doubly robust one-step rule, with cross-fitted super learning.

    The target's mean of the outcome model, corrected by the study's weighted residuals. It is
    consistent if either the outcome model or the density ratio is right.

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
    ``effect_learner``.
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
