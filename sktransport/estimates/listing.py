"""Name estimates, and set them in a table."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sktransport._tables import Listing
from sktransport.estimates.estimate import Estimate, shared_decimals

_RATIO_NOTE = "The standard error of a ratio is that of its logarithm."
_OF_AN_OUTCOME = {
    "mean": "",
    "difference": "difference in ",
    "ratio": "ratio of ",
    "risk_ratio": "ratio of ",
    "odds_ratio": "odds ratio of ",
}
_FIGURES = ("estimate", "std_error", "ci_low", "ci_high", "p_value")


class Quantity(NamedTuple):
    """A mean or a contrast, as a table or a plot names it."""

    measure: str
    arm: Any = None
    reference: Any = None
    outcome: str = ""
    """What is averaged, where a study has several such things: "risk by 365"."""

    @property
    def heading(self) -> str:
        """The measure's name."""
        if not self.outcome or self.measure not in _OF_AN_OUTCOME:
            return self.measure.replace("_", " ").capitalize()
        heading = _OF_AN_OUTCOME[self.measure] + self.outcome
        return heading[0].upper() + heading[1:]

    @property
    def label(self) -> str:
        """The arm, or the two that are compared."""
        versus = "" if self.measure == "mean" else f" vs {self.reference}"
        return "" if self.arm is None else f"{self.arm}{versus}"

    @property
    def arms(self) -> str:
        """The label in brackets, where there is one."""
        return self.label and f" ({self.label})"

    def naming(self, estimate: Estimate) -> Estimate:
        """Let an estimate say that it is this quantity."""
        return estimate._named(self.measure, self.label, self.outcome)

    def __str__(self) -> str:
        return self.heading + self.arms


def list_estimates(rows: Sequence[tuple[dict[str, Any], Estimate]]) -> list[Any]:
    """Give a table of labelled estimates, and a note on the standard error of any ratio in it."""
    values, level = [value for _, value in rows], rows[0][1].level
    cells = (
        (
            *labels.values(),
            *map(float, (value.estimate, value.std_error, *value.conf_int(level))),
            math.nan if value.measure == "mean" else value.p_value,
        )
        for labels, value in rows
    )
    table = Listing._of((*rows[0][0], *_FIGURES), cells, level)
    table = replace(table, _decimals=tuple(shared_decimals(values)))
    return [table, _RATIO_NOTE] if any(value.scale == "log" for value in values) else [table]
