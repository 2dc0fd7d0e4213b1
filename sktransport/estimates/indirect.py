"""Our estimate against an independent one, such as another trial's."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from sktransport._messages import InputError, arg, check_one_of
from sktransport._tables import Listing, Printable
from sktransport.estimates.estimate import SCALES, Estimate, quantile
from sktransport.estimates.listing import Quantity, list_estimates

_ASSUMPTIONS = {
    True: "Both effects are against the same comparator, and every effect modifier that differs "
    "between the populations was adjusted for.",
    False: "Everything that predicts the outcome and differs between the populations was adjusted "
    "for. No common comparator checks this, and it is rarely credible.",
}
_ALIKE = "The two studies are independent, and define and measure the outcome alike."


@dataclass(frozen=True, repr=False)
class IndirectComparison(Printable, Estimate):
    """One estimate against an independent one; from :meth:`Estimate.versus`.

    It is the :class:`Estimate` of their difference or ratio. It prints as a table,
    :func:`sktransport.plots.plot_forest` draws it, and a report takes it.

    Attributes
    ----------
    sides : tuple of Estimate
        The two that were compared. Empty for a hazard ratio between two studies' rows.
    anchored : bool or None
        Whether they are effects against a common comparator, and not means. None if neither says.
    """

    sides: tuple[Estimate, ...] = field(default=(), kw_only=True, compare=False)
    anchored: bool | None = field(default=None, kw_only=True, compare=False)

    @classmethod
    def _of(cls, ours: Estimate, theirs: Any, measure: str | None) -> Self:
        if not isinstance(theirs, Estimate) or theirs.scale != ours.scale:
            raise InputError(f"versus needs an Estimate with scale={ours.scale!r}; got {theirs!r}.")
        check_one_of("measure", measure, (None, *list(SCALES)[1:]))
        known = [side.measure for side in (ours, theirs) if side.measure]
        outcomes = [side._outcome for side in (ours, theirs) if side._outcome]
        for given in (known, outcomes):
            if len(set(given)) > 1:
                raise InputError(f"versus compares like with like, but these are {given}.")
        _check_alike(ours := _as_a_side(ours), theirs := _as_a_side(theirs))
        linear = ours.scale == "identity"
        anchored = (known != ["mean"] * len(known)) if known else None if linear else True
        wanted = measure or (
            known[0] if anchored and known else "difference" if linear else "ratio"
        )
        if anchored:
            possible = known[:1] or [name for name, scale in SCALES.items() if scale == "log"]
        else:
            possible = ["difference", "ratio", "odds_ratio"]
        if wanted not in possible:
            raise InputError(
                f"These estimates can be compared by measure in {possible}, not {wanted!r}. For an "
                "anchored comparison, take that measure within each study first."
            )
        sides = [ours, theirs]
        if linear and wanted != "difference":
            sides, anchored = [_on_log_scale(side, wanted == "odds_ratio") for side in sides], False
        names = [side.label for side in (ours, theirs)]
        names = [name.rpartition(" vs ")[0] or name for name in names] if anchored else names
        compared = cls._from(sides[0]._minus(sides[1]), names, (ours, theirs), anchored)
        return compared._named(wanted, compared.label, "".join(outcomes[:1]))

    @classmethod
    def _from(
        cls, value: Estimate, names: list[str], sides: tuple[Estimate, ...], anchored: bool | None
    ) -> Self:
        own = {part.name: getattr(value, part.name) for part in fields(Estimate)}
        own["label"] = f"{names[0] or 'ours'} vs {names[1] or 'theirs'}"
        return cls(**own, sides=sides, anchored=anchored)

    @property
    def title(self) -> str:
        """What was compared, in one line."""
        kind = {True: "Anchored indirect", False: "Unanchored indirect", None: "Indirect"}
        return f"{kind[self.anchored]} comparison: {self.label}"

    @property
    def assumptions(self) -> list[str]:
        """What must hold, besides the assumptions of each side."""
        return [_ALIKE] if self.anchored is None else [_ASSUMPTIONS[self.anchored], _ALIKE]

    @property
    def table(self) -> Listing:
        """The two sides and their comparison, with intervals."""
        table: Listing = self._blocks()[1]
        return table

    def at_level(self, level: float) -> Self:
        """Give a copy whose table and interval have another coverage.

        Parameters
        ----------
        level : float
            Between 0 and 1, such as 0.9.

        Returns
        -------
        IndirectComparison
        """
        quantile(level, self.df)
        return replace(self, level=level)

    def to_frame(self) -> Any:
        """Give the table as a pandas DataFrame."""
        return self.table.to_frame().set_index("source")

    def to_dict(self) -> dict[str, Any]:
        """Give the comparison and its sides as plain values."""
        rows = [
            {"measure": own.measure, "label": own.label} | Estimate.to_dict(own)
            for _, own in self._rows()
        ]
        return rows[-1] | {"anchored": self.anchored, "sides": rows[:-1]}

    def _rows(self) -> list[tuple[str, Estimate]]:
        """Name the sides, with what either says of both, and then the comparison."""
        measure = {True: self.measure, False: "mean", None: None}[self.anchored]
        sides = [
            replace(side, measure=measure, level=self.level, _outcome=self._outcome)
            for side in self.sides
        ]
        return [*zip(("Ours", "Theirs"), sides, strict=False), ("Indirect", self)]

    def _blocks(self) -> list[Any]:
        rows = [({"source": name, "quantity": describe(own)}, own) for name, own in self._rows()]
        return [self.title, *list_estimates(rows), "Assumptions:", self.assumptions]


def describe(estimate: Estimate) -> str:
    """Say what an estimate is, as far as it knows."""
    heading = Quantity(estimate.measure or "estimate", outcome=estimate._outcome).heading
    return heading + (estimate.label and f" ({estimate.label})")


def _as_a_side(estimate: Estimate) -> Estimate:
    """Take a comparison of a trial's two arms as its effect, in which neither arm is ours."""
    if not isinstance(estimate, IndirectComparison) or not estimate.sides:
        return estimate
    treated, control = (side.label for side in estimate.sides)
    if estimate.anchored:
        return estimate
    named = f"{treated or 'theirs'} vs {control or 'control'}" if treated or control else ""
    return replace(estimate, label=named)


def _check_alike(ours: Estimate, theirs: Estimate) -> None:
    """Refuse a figure that ours shows to be in other units, or against another comparator."""
    low, high = ours.limits
    if not low <= theirs.estimate <= high or theirs.std_error > high - low:
        raise InputError(
            f"{describe(theirs)} is {theirs.estimate:g} with a standard error of "
            f"{theirs.std_error:g}, but can only lie between {low:g} and {high:g}. Give shares "
            "and not percentages, and times in the study's units."
        )
    (arm, _, anchor), (_, _, other) = (own.label.rpartition(" vs ") for own in (ours, theirs))
    if arm and theirs.label != other and other.casefold() == arm.casefold() != anchor.casefold():
        raise InputError(
            f"The effects must be against the same comparator, but are {ours.label!r} and "
            f"{theirs.label!r}. Check {arg('control')}."
        )


def _on_log_scale(mean: Estimate, odds: bool) -> Estimate:
    """Take the logarithm of a mean or of its odds, by the delta method."""
    if refusal := mean._undefined.get("odds_ratio" if odds else "ratio"):
        raise InputError(refusal)
    if not 0 < (value := mean.estimate) < (1 if odds else math.inf):
        raise InputError(
            f"The {'odds ratio' if odds else 'ratio'} is undefined: {describe(mean)} is {value:g}, "
            f"and must be {'a risk between 0 and 1' if odds else 'positive'}. Use "
            f"{arg('measure=' + repr('difference'))}."
        )
    rest = 1 - value if odds else 1
    return Estimate(
        value / rest, mean.std_error / (value * rest), "log", df=mean.df, level=mean.level
    )
