"""The arms' curves of risk over time, and what can be read off them."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from sktransport._docstrings import documented_like
from sktransport._messages import InputError, check_one_of
from sktransport._numbers import format_number
from sktransport._tables import Block, Listing, Printable
from sktransport._threads import one_thread
from sktransport._typing import Data
from sktransport.estimates.estimate import Estimate, quantile
from sktransport.estimates.indirect import IndirectComparison
from sktransport.estimates.listing import Quantity, list_estimates
from sktransport.inference.curves import ArmCurves, KaplanMeier
from sktransport.inference.hazard_ratio import cox_ratio, marginal_ratio
from sktransport.inference.quantiles import InverseCurve, Quantile
from sktransport.results.arm_means import ArmMeans, contrast_of
from sktransport.results.curve_tables import COLUMNS, curve_rows, default_times
from sktransport.results.measures import Kind, Measure, counted_causes
from sktransport.samples.reading import Design, read_follow_up
from sktransport.samples.vectors import arm_position

Means = TypeVar("Means", bound=ArmMeans)


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalCurves(Printable, Generic[Means]):
    """Each arm's risk of an event over time; from :func:`kaplan_meier`, or ``unadjusted``.

    A horizon is a time in the units of the follow-up. ``print(curves)`` gives a table at one.

    Attributes
    ----------
    level : float
        The coverage of the intervals that are shown.
    """

    _curves: ArmCurves
    level: float = field(default=0.95, kw_only=True)
    _horizon: float | None = field(default=None, kw_only=True)

    @property
    def arms(self) -> tuple[Any, ...]:
        """The arms' labels, the control arm first; ``(None,)`` with no treatment."""
        return self._curves.study.arms

    @property
    def causes(self) -> tuple[Any, ...]:
        """The labels of the events."""
        return self._curves.study.causes

    @property
    def max_horizon(self) -> float:
        """The last horizon that the data support."""
        return self._curves.horizons.limit

    @property
    def horizon(self) -> float:
        """The horizon of the printed table and the report: a round one, until you choose."""
        return self._curves.horizons.default if self._horizon is None else self._horizon

    def at_horizon(self, horizon: float) -> Self:
        """Give a copy whose printed table and report are at this horizon.

        Parameters
        ----------
        horizon : float
            A time.

        Returns
        -------
        The same kind of result
        """
        return replace(self, _horizon=self._checked(horizon))

    @documented_like(ArmMeans.at_level)
    def at_level(self, level: float) -> Self:
        """Give a copy whose tables, report and intervals have another coverage."""
        quantile(level, math.inf)
        return replace(self, level=level)

    def risk(self, horizon: float, cause: Any = None) -> Means:
        """Give each arm's risk of an event by the horizon, with the contrasts between them.

        Parameters
        ----------
        horizon : float
            A time, up to ``max_horizon``.
        cause : label, optional
            One of several competing causes; by default any.

        Returns
        -------
        Result
            ArmMeans, if the curves are unadjusted.
        """
        return self._asked("risk", horizon, cause)

    def survival(self, horizon: float) -> Means:
        """Give each arm's chance of no event by the horizon: one minus the risk.

        Parameters
        ----------
        horizon : float
            A time, up to ``max_horizon``.

        Returns
        -------
        Result
            ArmMeans, if the curves are unadjusted.
        """
        return self._asked("survival", horizon)

    @documented_like(survival)
    def rmst(self, horizon: float) -> Means:
        """Give each arm's restricted mean survival time: the area under its survival curve."""
        return self._asked("rmst", horizon)

    @documented_like(risk)
    def time_lost(self, horizon: float, cause: Any = None) -> Means:
        """Give each arm's restricted mean time lost: the area under its curve of risk."""
        return self._asked("time_lost", horizon, cause)

    @one_thread()
    def hazard_ratio(
        self,
        horizon: float | None = None,
        arm: Any = None,
        reference: Any = None,
        *,
        cause: Any = None,
        versus: "SurvivalCurves[Any] | None" = None,
        ties: str = "efron",
    ) -> Estimate:
        """Give the marginal hazard ratio, with follow-up cut at the horizon.

        For Kaplan-Meier curves, weighted or not, it is Cox's model of the arm alone, with a robust
        variance. For modelled curves it is what that model would find in a very large 1:1 trial
        of this population. Neither is the coefficient of a Cox model with covariates.

        Parameters
        ----------
        horizon : float, optional
            By default all the follow-up, or for modelled curves ``self.horizon``.
        arm, reference : label, optional
            As in :meth:`Result.difference`.
        cause : label, optional
            One of several competing causes, for its cause-specific hazard; by default any.
        versus : SurvivalCurves, optional
            Another study's curves, such as a comparator's reconstructed rows. ``reference`` is
            then one of its arms, and the interval counts both studies.
        ties : {"efron", "breslow"}, default="efron"
            How Cox's model treats tied events: as R does, or as Stata and SAS do.

        Returns
        -------
        Estimate
            On the log scale. With ``versus``, an :class:`IndirectComparison`.
        """
        check_one_of("ties", ties, ("efron", "breslow"))
        curves, weighted = self._curves, self._curves.risk_sets is not None
        causes = counted_causes(curves.study, cause)
        if horizon is None:
            horizon = math.inf if weighted else self.horizon
        horizon = self._checked(horizon, limited=not weighted)
        if versus is not None:
            if not (weighted and isinstance(versus, SurvivalCurves) and versus._curves.risk_sets):
                raise InputError(
                    "versus needs Kaplan-Meier curves on both sides: from a weighting estimator "
                    "with no censoring model, or from kaplan_meier. Otherwise compare risks or "
                    "restricted means."
                )
            samples = [
                (
                    side._curves,
                    np.arange(len(side.arms)) == side._position(label),
                    counted_causes(side._curves.study, cause),
                )
                for side, label in ((self, arm), (versus, reference))
            ]
            ratio = cox_ratio(samples, horizon, np.array([1.0, -1.0]), ties == "efron")
        elif weighted:
            sample = curves, np.ones(len(self.arms), dtype=bool), causes
            ratio = cox_ratio(
                [sample], horizon, contrast_of(self.arms, arm, reference), ties == "efron"
            )
        else:
            ratio = marginal_ratio(
                curves, horizon, causes, contrast_of(self.arms, arm, reference), ties == "efron"
            )
        self._warn_at(horizon)
        ratio = replace(ratio, level=self.level, measure="hazard_ratio")
        if versus is not None:
            names = ["" if own is None else str(own) for own in (arm, reference)]
            return IndirectComparison._from(ratio, names, (), False)
        contrast = contrast_of(self.arms, arm, reference)
        arms = self.arms[contrast.argmax()], self.arms[contrast.argmin()]
        return Quantity("hazard_ratio", *arms).naming(ratio)

    def quantile(self, q: float, arm: Any = None, cause: Any = None) -> Estimate:
        """Give the time by which an arm's risk reaches ``q``: the median survival time, at 0.5.

        Parameters
        ----------
        q : float
            A risk, between 0 and 1.
        arm : label, optional
            Needed unless there is only one arm.
        cause : label, optional
            One of several competing causes; by default any.

        Returns
        -------
        Estimate
            Its upper limit is infinite if the supported part of the curve does not reach it.
        """
        if not 0 < q < 1:
            raise InputError(f"q is a risk between 0 and 1, such as 0.5 for the median; got {q!r}.")
        study, position = self._curves.study, self._position(arm)
        risks = np.cumsum(self._curves.jumps[:, :, position] @ counted_causes(study, cause))
        inverse = InverseCurve(study.timeline, risks, self.max_horizon)
        risk = self._means(Measure("risk", min(inverse(q), self.max_horizon), cause)).mean(arm)
        if math.isinf(inverse(q)):
            raise InputError(
                f"The risk in {study.describe_arm(position)} does not reach {q:g}: it is "
                f"{format_number(risk.estimate)} at {self.max_horizon:.10g}, the last horizon that "
                "the data support."
            )
        self._warn_at(inverse(q))
        time = Quantile._of(replace(risk, estimate=q), inverse)
        return time._named("mean", risk.label, f"time to a risk of {q:g}")

    @one_thread()
    def table(
        self, measure: str | None = None, *, cause: Any = None, times: Data = None
    ) -> Listing:
        """List the curves, with pointwise limits (``ci_``) and simultaneous ones (``band_``).

        Parameters
        ----------
        measure : {"survival", "risk", "difference"}, optional
            By default survival, or with competing causes their risks. "difference" is each arm's
            risk minus the control's; it has a band only where both arms have five events behind
            them and five rows at risk.
        cause : label, optional
            The only cause to list; by default each in turn.
        times : array-like, optional
            By default the steps, up to 1,000 of them. A band holds at all the times of its curve.

        Returns
        -------
        Listing
            ``at_risk`` counts the study's rows, without weights.
        """
        several = len(self.causes) > 1
        measure = measure or ("risk" if several or cause is not None else "survival")
        check_one_of("measure", measure, ("survival", "risk", "difference"))
        if measure == "difference":
            contrast_of(self.arms, self.arms[-1], None)
        if measure == "survival" and cause is not None:
            raise InputError("Survival is freedom from every cause. For one, use measure='risk'.")
        if times is None:
            times = default_times(self._curves)
        elif not len(
            times := np.unique([self._checked(time) for time in np.ravel(times).tolist()])
        ):
            raise InputError("times is empty. Give at least one, or leave it out.")
        kind: Kind = "survival" if measure == "survival" else "risk"
        causes = self.causes if several and kind == "risk" and cause is None else [cause]
        how = times, measure == "difference", self.level
        rows = (
            row for own in causes for row in curve_rows(self._curves, Measure(kind, 1.0, own), *how)
        )
        self._warn_at(max(times))
        return Listing(COLUMNS, tuple(rows), self.level)

    @documented_like(table)
    def to_frame(self, measure: str | None = None, *, cause: Any = None, times: Data = None) -> Any:
        """Give :meth:`table` as a pandas DataFrame."""
        return self.table(measure, cause=cause, times=times).to_frame()

    def _position(self, arm: Any) -> int:
        if arm is None and len(self.arms) > 1:
            raise InputError(f"Say which arm's curve, one of {list(self.arms)}.")
        return 0 if arm is None else arm_position(self.arms, arm)

    def _checked(self, horizon: Any, limited: bool = True) -> float:
        return self._curves.horizons.check(horizon, limited=limited)

    def _asked(self, kind: Kind, horizon: float, cause: Any = None) -> Means:
        means: Means = self._means(Measure(kind, horizon := self._checked(horizon), cause))
        self._warn_at(horizon)
        return means

    def _warn_at(self, horizon: float) -> None:
        """Warn of what holds only so far along the curves."""

    @one_thread()
    def _means(self, measure: Measure) -> Any:
        curves, study = self._curves, self._curves.study
        joint = curves.distribution(sums := measure.sums(study)).joint
        constants = np.where(curves.shows_no_spread(sums)[0], joint.means.round(9), np.nan)
        name = measure.name(study)
        return ArmMeans(
            self.arms,
            sums.binary,
            joint,
            False,
            constants,
            level=self.level,
            _outcome=name,
            _span=sums.span,
        )

    def _risks(self) -> list[Means]:
        return [self._means(Measure("risk", self.horizon, cause)) for cause in self.causes]

    def _headlines(self) -> list[Means]:
        """Give each cause's risk at the horizon, then survival and the restricted mean."""
        others = Measure("survival", self.horizon), Measure("rmst", self.horizon)
        return [*self._risks(), *map(self._means, others)]

    def _quantities(self, headlines: list[Means]) -> Iterator[tuple[str, Estimate]]:
        """Name the figures of a summary, without the contrasts that say nothing new."""
        *risks, survival, restricted = headlines
        shown = [(risk, ("mean", "difference", "risk_ratio")) for risk in risks]
        for means, measures in [
            *shown,
            (survival, ("mean",)),
            (restricted, ("mean", "difference")),
        ]:
            yield from (
                (str(k), value) for k, value in means._quantities() if k.measure in measures
            )
        for cause in self.causes:
            name = "Hazard ratio" + f" of cause {cause}" * (len(self.causes) > 1)
            for arm in self.arms[1:]:
                with (
                    suppress(InputError),
                    warnings.catch_warnings(action="ignore"),
                ):  # the summary lists them
                    arms = Quantity("ratio", arm, self.arms[0]).arms
                    yield (
                        f"{name} to {self.horizon:.10g}{arms}",
                        self.hazard_ratio(self.horizon, arm, cause=cause),
                    )

    def _table(self, headlines: list[Means]) -> list[Block]:
        rows = [({"quantity": name}, value) for name, value in self._quantities(headlines)]
        return [
            *list_estimates(rows),
            *(line for risk in headlines[:-2] for line in risk._test_lines()),
            f"The data support a horizon of up to {self._curves.horizons.shown}.",
        ]

    def _blocks(self) -> list[Block]:
        method = "Aalen-Johansen" if len(self.causes) > 1 else "Kaplan-Meier"
        return [f"Unadjusted ({method}) estimates", *self._table(self._headlines())]


def kaplan_meier(
    time: Data,
    event: Data = None,
    treatment: Data = None,
    *,
    control: Any = None,
    censored: Any = None,
    sample_weight: Data = None,
    clusters: Data = None,
    strata: Data = None,
) -> SurvivalCurves[ArmMeans]:
    """Estimate unadjusted curves, as from a comparator's reconstructed rows.

    With competing causes it is the Aalen-Johansen estimate. Weights are taken as fixed.

    Parameters
    ----------
    time, event, treatment, sample_weight, clusters, strata : array-like of shape (n_rows,)
        As ``y`` and the arguments of the same names in an estimator's ``fit``.
    control, censored : label, optional
        As the estimators' parameters.

    Returns
    -------
    SurvivalCurves

    Examples
    --------
    >>> kaplan_meier([1, 2, 3, 4], [1, 0, 1, 1]).survival(3).estimate
    0.375
    """
    study = read_follow_up(
        time, event, treatment, control, censored, Design(sample_weight, clusters, strata)
    )
    return SurvivalCurves(KaplanMeier(study))
