"""Estimators of effects in the study's own population."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sktransport._typing import Learner
from sktransport.engine.estimate import estimate
from sktransport.estimators.base import OutcomeModelMixin, PointEstimator, WeightsMixin
from sktransport.estimators.docstrings import document_options
from sktransport.inference import rules
from sktransport.results.subgroup_curves import AnyResult
from sktransport.samples.population import Population
from sktransport.samples.subgroups import with_subgroups


class ObservationalEstimator(PointEstimator):
    """Base class of the estimators whose population is the study, or one of its arms."""

    def estimate(self, *, estimand: str = "ATE", by: Any = None) -> AnyResult:
        """Estimate each arm's mean outcome. The fitted model is not changed.

        Parameters
        ----------
        estimand : {"ATE", "ATT", "ATC"}, default="ATE"
            Average over everyone, over the treated or over the controls.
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
        population = Population.within(study, estimand)
        return estimate(fitted, with_subgroups(population, by, study, None, imputing))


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
