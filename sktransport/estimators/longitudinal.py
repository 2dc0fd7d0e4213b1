"""Estimators of what a regime of treatments over time would bring."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

from sktransport._messages import InputError, check_one_of
from sktransport._typing import Data, Learner
from sktransport.engine.estimate import estimate
from sktransport.engine.settings import Settings
from sktransport.estimators.base import CausalEstimator, WeightsMixin, only_weights
from sktransport.estimators.docstrings import document_options
from sktransport.estimators.transport import estimate_in_target
from sktransport.inference import rules
from sktransport.nuisance.default_library import is_default_library
from sktransport.results.subgroup_curves import AnyResult
from sktransport.samples.cohort import name_regimes
from sktransport.samples.periods import Period, as_frame, as_names, read_cohort
from sktransport.samples.population import Population
from sktransport.samples.reading import Design, read_study
from sktransport.samples.sample import Study
from sktransport.samples.subgroups import with_subgroups
from sktransport.samples.summary import TargetSummary


@dataclass(eq=False, repr=False)
class LongitudinalEstimator(WeightsMixin, CausalEstimator):
    """Base class of the estimators whose arms are regimes."""

    outcome_learner: str | Learner = "auto"
    propensity_learner: str | Learner = "auto"
    cv: Any = 5
    _: KW_ONLY
    baseline: Sequence[Any] | None = None
    periods: Sequence[Period] | None = None
    regimes: Mapping[Any, Any] | None = None
    whole_curves: bool = True
    arms: str = "auto"
    censoring_learner: str | Learner | None = "auto"
    missingness_learner: str | Learner = "auto"
    density_ratio_learner: str | Learner = "auto"

    __metadata_request__fit: ClassVar = dict.fromkeys(["clusters", "strata", "sample_weight"], True)
    _own_options: ClassVar[str] = """
baseline : list of names
    The columns measured before the first period, which a target must have too. With no periods,
    None is all the columns.
periods : list of Period
    Each period's columns. No others are read. With none, the estimate is a mean.
regimes : mapping
    Each name's treatment: one for all periods, a list of one for each, or ``rule(past, k)``, which
    gives each row's from a frame of what was measured before it and the period's index from 0.
    The first is the control. None is each treatment, kept throughout.
whole_curves : bool
    With an event, estimate its risk in every period. False gives a Result of the risk by the last
    period alone, which over many periods takes far less time.
outcome_learner : str or estimator
    Regresses the outcome, and then each period's prediction, on the past: a library's name, or
    any scikit-learn regressor or, for a 0/1 outcome or an event, classifier.
propensity_learner : str or estimator
    Models each period's treatment, given the past.
censoring_learner : str, estimator or None
    Models who is still followed, given the past: a library's name or a classifier. None means
    that drop-out is completely at random.
missingness_learner : str or estimator
    Models who has a final outcome, if the last period has no ``followed`` column.
control : label
    The reference regime, if it is not the first.
arms : {"auto", "pooled", "separate"}
    Fit the models to everyone at risk, with the treatments as features, or to each regime's
    followers. "auto" is pooled, but the default library also tries the last treatments apart.
"""

    def fit(
        self,
        X: Data,
        y: Data = None,
        clusters: Data = None,
        *,
        strata: Data = None,
        **fit_params: Data,
    ) -> Self:
        """Cross-fit the models that the cohort alone determines.

        Parameters
        ----------
        X : frame of shape (n_people, n_columns)
            One row a person; :func:`from_long` makes it from one a visit. Only the baseline may
            have gaps.
        y : array-like of shape (n_people,), optional
            The final outcome, missing after drop-out. Leave it out if the periods have an event.
        clusters : array-like of shape (n_people,), optional
            Labels of the independent units, such as hospitals.
        strata : array-like of shape (n_people,), optional
            A survey's strata. Cluster labels are then read within them.
        **fit_params
            Only ``sample_weight``, the survey weights.

        Returns
        -------
        self
        """
        design = Design(only_weights(fit_params, "clusters, strata"), clusters, strata)
        check_one_of("arms", self.arms, ("auto", "pooled", "separate"))
        check_one_of("whole_curves", self.whole_curves, (True, False))
        automatic = "separate" if is_default_library(self.outcome_learner) else "pooled"

        def read(settings: Settings) -> tuple[Study, Settings]:
            if not self.periods:
                if self.regimes is not None:
                    raise InputError(
                        "regimes say what to give in each period, but there are no periods."
                    )
                names = as_names(self.baseline)
                own = as_frame(X, "X", names).select(names).to_native() if names else X
                return read_study(own, y, None, self.control, design, settings.continuous), settings
            cohort = read_cohort(X, y, self.baseline, self.periods, design, settings.continuous)
            regimes = name_regimes(self.regimes, cohort.levels, self.control)
            whole = self.whole_curves and cohort.has_events
            cohort = replace(cohort, regimes=tuple(regimes), whole_curves=whole)
            return cohort, replace(settings, regimes=regimes)

        return self._fit(X, read, arms=automatic if self.arms == "auto" else self.arms)

    def estimate(
        self,
        X_target: Data = None,
        *,
        sample_weight: Data = None,
        clusters: Data = None,
        strata: Data = None,
        nested: bool = False,
        restrict: bool = False,
        by: Any = None,
    ) -> AnyResult:
        """Estimate each regime's outcome in the cohort or a target. The model is not changed.

        Parameters
        ----------
        X_target : frame, optional
            The target's baseline columns; any others are ignored.
        sample_weight, clusters, strata, nested, restrict
            Of the target, as in :meth:`TransportDR.estimate`.
        by : name, callable or array-like, optional
            Subgroups by the baseline, as in :meth:`TransportDR.estimate`.

        Returns
        -------
        Result or SurvivalResult
            The second for an event, with the period as its time. With ``by``, one for each level.
        """
        fitted = self._fitted_study()
        design = Design(sample_weight, clusters, strata)
        if X_target is None:
            if nested or restrict or any(part is not None for part in design):
                raise InputError(
                    "sample_weight, clusters, strata, nested and restrict describe a target, and "
                    "there is none. The cohort's design is given to fit."
                )
            imputing = fitted.settings.n_imputations > 0
            return estimate(
                fitted, with_subgroups(Population("ATE"), by, fitted.study, None, imputing)
            )
        if isinstance(X_target, TargetSummary) or not getattr(fitted.study, "has_baseline", True):
            raise InputError(
                "Transport needs the target's rows, and the baseline columns named in baseline."
            )
        return estimate_in_target(fitted, X_target, design, nested, restrict, by)


@document_options
@dataclass(eq=False, repr=False)
class LongitudinalTMLE(LongitudinalEstimator):
    """Longitudinal targeted maximum likelihood estimation, with cross-fitted super learning.

    It is consistent if all the outcome regressions are right, or all the models of treatment and
    drop-out, and its means stay within the outcome's range.

    Examples
    --------
    >>> from sktransport.datasets import make_longitudinal
    >>> data = make_longitudinal(1000, 2, random_state=0)
    >>> regimes = {"never": 0, "always": 1}
    >>> model = LongitudinalTMLE(baseline=data.baseline, periods=data.periods, regimes=regimes)
    >>> effect = model.fit(data.X).estimate().risk(2).difference()
    """

    _rule = rules.Targeted

    _: KW_ONLY
    fluctuation: str = "weighted"


@document_options
@dataclass(eq=False, repr=False)
class LongitudinalDR(LongitudinalEstimator):
    """Sequentially doubly robust estimation, with cross-fitted super learning.

    It is consistent if, in each period, either the outcome regression is right or the models of
    treatment and drop-out are.
    """

    _rule = rules.OneStep
