"""Estimators of effects in the study's own population."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sktransport._messages import check_one_of
from sktransport._typing import Learner
from sktransport.engine.estimate import estimate
from sktransport.engine.restriction import restrict_to_support
from sktransport.estimators.base import OutcomeModelMixin, PointEstimator, WeightsMixin
from sktransport.estimators.docstrings import document_options
from sktransport.inference import rules
from sktransport.results.subgroup_curves import AnyResult
from sktransport.samples.population import Population
from sktransport.samples.subgroups import with_subgroups


class ObservationalEstimator(PointEstimator):
    """Base class of the estimators whose population is the study, or one of its arms."""

    def _with_design(self, params: dict[str, Any]) -> dict[str, Any]:
        usual = getattr(type(self), "propensity_learner", None)
        unused = (
            self.treatment_probability is not None and params.get("propensity_learner") == usual
        )
        return params | {"propensity_learner": None} if unused else params

    def estimate(
        self, *, estimand: str = "ATE", restrict: bool = False, by: Any = None
    ) -> AnyResult:
        """Estimate each arm's mean outcome. The fitted model is not changed.

        Parameters
        ----------
        estimand : {"ATE", "ATT", "ATC", "ATO"}, default="ATE"
            Average over everyone, the treated, the controls or the overlap population, in which
            those who could well have been in either arm count most.
        restrict : bool, default=False
            Leave out the part of the population that the study does not support, and refit
            without it. ``result.left_out`` says who that was.
        by : name, callable or array-like of shape (n_rows,), optional
            Subgroups: a covariate, a function of the covariates that gives labels, or the rows'
            labels, which the covariates must determine.

        Returns
        -------
        Result or SurvivalResult
            With ``by``, one for each level, as SubgroupResults or SubgroupCurves.
        """
        fitted = self._fitted_study()
        study, imputing = fitted.study, fitted.settings.n_imputations > 0
        check_one_of("restrict", restrict, (True, False))
        population = with_subgroups(Population.within(study, estimand), by, study, None, imputing)
        if restrict:
            fitted, population = restrict_to_support(fitted, population)
        return estimate(fitted, population)


@document_options
@dataclass(eq=False, repr=False)
class TMLE(WeightsMixin, OutcomeModelMixin, ObservationalEstimator):
    """Targeted maximum likelihood estimation, with cross-fitted super learning.

    It is consistent if either the outcome model or the propensity model is right, and its arm
    means stay within the outcome's range.

    Examples
    --------
    >>> from sktransport.datasets import make_observational
    >>> data = make_observational(5000, random_state=0)
    >>> result = TMLE().fit(data.X, data.y, treatment=data.treatment).estimate(estimand="ATT")
    >>> risk_ratio = result.ratio()
    """

    _rule = rules.Targeted

    outcome_learner: str | Learner = "auto"
    propensity_learner: str | Learner = "auto"
    cv: Any = 5
    _: KW_ONLY
    fluctuation: str = "weighted"
    missingness_learner: str | Learner = "auto"
    censoring_learner: str | Learner | None = "auto"


@document_options
@dataclass(eq=False, repr=False)
class AIPW(WeightsMixin, OutcomeModelMixin, ObservationalEstimator):
    """Augmented inverse probability weighting, with cross-fitted super learning.

    It is consistent if either the outcome model or the propensity model is right.
    """

    _rule = rules.OneStep

    outcome_learner: str | Learner = "auto"
    propensity_learner: str | Learner = "auto"
    cv: Any = 5
    _: KW_ONLY
    missingness_learner: str | Learner = "auto"
    censoring_learner: str | Learner | None = "auto"


@document_options
@dataclass(eq=False, repr=False)
class GFormula(OutcomeModelMixin, ObservationalEstimator):
    """The G-formula, or regression adjustment: the mean of an outcome model under each arm.

    It is consistent only if that model is right.
    """

    _rule = rules.Imputation

    outcome_learner: str | Learner = "glm"
    cv: Any = 1


@document_options
@dataclass(eq=False, repr=False)
class IPTW(WeightsMixin, ObservationalEstimator):
    """Inverse probability of treatment weighting.

    It is consistent only if the propensity model is right.
    """

    _rule = rules.Weighting

    propensity_learner: str | Learner = "glm"
    cv: Any = 1
    _: KW_ONLY
    missingness_learner: str | Learner = "glm"
    censoring_learner: str | Learner | None = None


@document_options
@dataclass(eq=False, repr=False)
class IPTWRA(WeightsMixin, OutcomeModelMixin, ObservationalEstimator):
    """Regression adjustment, with the outcome model fitted under inverse probability weights.

    With GLMs it is consistent if either model is right. The weights depend on the estimand, so
    ``predict`` uses the unweighted outcome model.
    """

    _rule = rules.WeightedRegression

    outcome_learner: str | Learner = "glm"
    propensity_learner: str | Learner = "glm"
    cv: Any = 1
    _: KW_ONLY
    missingness_learner: str | Learner = "glm"
