"""Each arm's mean outcome, and the contrasts between arms."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sktransport._docstrings import documented_like
from sktransport._messages import InputError
from sktransport._tables import Printable
from sktransport._typing import Bools, Floats
from sktransport.estimates.estimate import Estimate, quantile
from sktransport.estimates.listing import Quantity, list_estimates
from sktransport.inference.covariance import Joint
from sktransport.inference.wald import WaldTest, against_first
from sktransport.samples.vectors import arm_position

MEASURES = ("mean", "difference", "ratio", "odds_ratio")
_NOT_BINARY = "An odds ratio needs a binary (0/1) outcome. Use difference or ratio."


@dataclass(frozen=True, eq=False, repr=False)
class ArmMeans(Printable):
    """The arms' mean outcomes with their joint covariance.

    ``estimate``, ``std_error``, ``p_value`` and ``conf_int`` are those of the mean if there is one
    arm, and of the difference from the control arm if there are two.

    Attributes
    ----------
    arms : tuple
        The arms' labels, the control arm first; ``(None,)`` with no treatment.
    binary : bool
        Whether the outcome is 0/1.
    level : float
        The coverage of the intervals that are shown.
    """

    arms: tuple[Any, ...]
    binary: bool
    _joint: Joint
    _effect_only: bool
    _constant_outcomes: Floats
    level: float = field(default=0.95, kw_only=True)
    _outcome: str = field(default="", kw_only=True)
    _span: float | None = field(default=None, kw_only=True)
    _signed: bool = field(default=False, kw_only=True)
    """Whether the outcome can be negative, so that a ratio of means says nothing."""

    @property
    def estimate(self) -> float:
        """The mean (one arm) or the difference (two)."""
        return self._headline.estimate

    @property
    def std_error(self) -> float:
        """The standard error of ``estimate``."""
        return self._headline.std_error

    @property
    def p_value(self) -> float:
        """The two-sided p-value of ``estimate`` against zero."""
        return self._headline.p_value

    @documented_like(Estimate.conf_int)
    def conf_int(self, level: float | None = None) -> tuple[float, float]:
        """Give the confidence interval of ``estimate``."""
        return self._headline.conf_int(level)

    def at_level(self, level: float) -> Self:
        """Give a copy whose tables, report and intervals have another coverage.

        Parameters
        ----------
        level : float
            Between 0 and 1, such as 0.9.

        Returns
        -------
        The same kind of result
        """
        quantile(level, np.inf)
        return replace(self, level=level)

    @property
    def covariance(self) -> Floats:
        """The covariance of the arm means, in the order of ``arms``."""
        self._need_means()
        return self._joint.covariance

    def mean(self, arm: Any = None) -> Estimate:
        """Give an arm's mean outcome.

        Parameters
        ----------
        arm : label, optional
            Needed unless there is only one arm.

        Returns
        -------
        Estimate
        """
        self._need_means()
        if arm is None and len(self.arms) > 1:
            raise InputError(f"Say which arm's mean: mean(arm), with arm in {list(self.arms)}.")
        position = 0 if arm is None else arm_position(self.arms, arm)
        undefined = {} if self.binary else {"odds_ratio": _NOT_BINARY}
        if self._signed:
            undefined["ratio"] = "The outcome has negative values, so use the difference."
        # A model may smooth an arm with no events to just above zero: no basis for a ratio.
        if self.binary and (shown := self._constant_outcomes[position]) in (0, 1):
            why = f"That ratio is undefined: every outcome is {shown:g}. Use the difference."
            undefined = dict.fromkeys(["odds_ratio", "ratio"][: 2 - int(shown)], why)
        return replace(self._linear(np.eye(len(self.arms))[position]), _undefined=undefined)

    def difference(self, arm: Any = None, reference: Any = None) -> Estimate:
        """Give the mean of ``arm`` minus the mean of ``reference``.

        Parameters
        ----------
        arm : label, optional
            Needed if there are more than two arms.
        reference : label, optional
            The control arm by default.

        Returns
        -------
        Estimate
            A ratio is on the log scale.
        """
        return self._linear(self._contrast(arm, reference))

    @documented_like(difference)
    def ratio(self, arm: Any = None, reference: Any = None) -> Estimate:
        """Give the ratio of two means: the risk ratio, for a binary outcome."""
        return self._on_log_scale(arm, reference, odds=False)

    @documented_like(difference)
    def odds_ratio(self, arm: Any = None, reference: Any = None) -> Estimate:
        """Give the marginal odds ratio of a binary outcome."""
        return self._on_log_scale(arm, reference, odds=True)

    def joint_test(self) -> WaldTest:
        """Test that all the arms have the same mean."""
        contrast_of(self.arms, self.arms[-1], None)
        matrix = against_first(len(self.arms))
        return WaldTest._of(matrix @ self._joint.means, matrix, self._joint)

    def to_frame(self) -> Any:
        """Give the table of estimates as a pandas DataFrame, with a row for each quantity."""
        return ArmMeans._blocks(self)[0].to_frame().set_index("quantity")

    @property
    def _headline(self) -> Estimate:
        if len(self.arms) > 2:
            raise InputError(
                f"With {len(self.arms)} arms there is no single estimate. Use "
                f"difference(arm, reference) or mean(arm), with arms in {list(self.arms)}."
            )
        return self._linear(self._main_contrast(None, None))

    def _main_contrast(self, arm: Any, reference: Any) -> Floats:
        """Give the mean of a single arm, and otherwise a difference, as coefficients."""
        alone = len(self.arms) == 1 and arm is None and reference is None
        return np.ones(1) if alone else self._contrast(arm, reference)

    def _contrast(self, arm: Any, reference: Any) -> Floats:
        return contrast_of(self.arms, arm, reference)

    def _quantity(self, measure: str, arm: Any = None, reference: Any = None) -> Quantity:
        return Quantity(measure, arm, reference, self._outcome)

    def _linear(self, coefficients: Floats) -> Estimate:
        limits = (-np.inf, np.inf)
        if span := 1.0 if self.binary else self._span:  # of a mean, or of a difference of two
            limits = (
                span * float(coefficients.clip(max=0).sum()),
                span * float(coefficients.clip(min=0).sum()),
            )
        value = float(np.clip(coefficients @ self._joint.means, *limits))
        on_a_curve = bool(self._outcome) and self.binary and limits == (0, 1)
        std_error, df = (self._joint.for_proportions() if on_a_curve else self._joint).spread(
            coefficients
        )
        estimate = Estimate(
            value, std_error, df=df, limits=limits, level=self.level, proportion=on_a_curve
        )
        return self._naming(
            "difference" if coefficients.min() < 0 else "mean", coefficients, estimate
        )

    def _naming(self, measure: str, contrast: Floats, estimate: Estimate) -> Estimate:
        arms = self.arms[contrast.argmax()], self.arms[contrast.argmin()]
        return self._quantity(measure, *arms).naming(estimate)

    def _on_log_scale(self, arm: Any, reference: Any, odds: bool) -> Estimate:
        """Divide two means, or their odds, and use the delta method for the logarithm."""
        contrast = self._contrast(arm, reference)
        logs, slopes = self._logarithms(contrast != 0, odds)
        std_error, df = self._joint.spread(contrast * slopes)
        ratio = Estimate(float(np.exp(contrast @ logs)), std_error, "log", df=df, level=self.level)
        return self._naming("odds_ratio" if odds else "ratio", contrast, ratio)

    def _logarithms(self, used: Bools, odds: bool) -> tuple[Floats, Floats]:
        """Give those of these arms' means or odds, and their derivatives."""
        self._need_means()
        if odds and not self.binary:
            raise InputError(_NOT_BINARY)
        means, constants = np.where(used, self._joint.means, 0.5), self._constant_outcomes
        shown = np.where(np.isnan(constants), means, constants)[used]
        if not all(0 < mean < (1 if odds else np.inf) for mean in (*means, *shown)):
            allowed = "strictly between 0 and 1" if odds else "positive"
            raise InputError(
                f"The {'odds ratio' if odds else 'ratio'} is undefined: the arm means "
                f"{shown.tolist()} must be {allowed}. Use difference."
            )
        rest = 1 - means if odds else 1
        return np.log(means / rest), 1 / (means * rest)

    def _need_means(self) -> None:
        if self._effect_only:
            raise InputError(
                "With effect_learner only the difference is estimated. Leave effect_learner out "
                "for arm means and ratios."
            )

    def _quantities(self) -> Iterator[tuple[Quantity, Estimate]]:
        """Give every estimate that is defined, with its name."""
        if not self._effect_only:
            for arm in self.arms:
                yield self._quantity("mean", arm), self.mean(arm)
        ratio = "risk_ratio" if self.binary else "ratio"
        measures = {"difference": self.difference, ratio: self.ratio, "odds_ratio": self.odds_ratio}
        for name, measure in list(measures.items())[: 1 if self._signed else None]:
            for arm in self.arms[1:]:
                with suppress(ValueError):
                    yield self._quantity(name, arm, self.arms[0]), measure(arm)

    def _blocks(self) -> list[Any]:
        rows = [({"quantity": str(k)}, value) for k, value in self._quantities()]
        return [*list_estimates(rows), *self._test_lines()]

    def _test_lines(self) -> list[str]:
        if len(self.arms) <= 2:
            return []
        outcome = f" ({self._outcome})" * bool(self._outcome)
        return [f"Test of no difference between the arms{outcome}: {self.joint_test()}"]


def contrast_of(arms: tuple[Any, ...], arm: Any, reference: Any) -> Floats:
    """Give the coefficients of one arm less another, by default the control."""
    if len(arms) == 1:
        raise InputError("There was no treatment, so there are no arms to compare. Use mean().")
    if arm is None and len(arms) > 2:
        raise InputError(f"Say which arm to compare, one of {list(arms)}.")
    second = 0 if reference is None else arm_position(arms, reference)
    first = 1 - second if arm is None else arm_position(arms, arm)
    if first == second:
        raise InputError(f"arm and reference are both {arms[first]!r}. Name two arms.")
    identity = np.eye(len(arms))
    return np.asarray(identity[first] - identity[second])
