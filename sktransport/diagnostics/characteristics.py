"""Table 1: each covariate's mean and SD, or share, in several groups."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sktransport._numbers import decimals_for, format_number
from sktransport._tables import Listing, plain_text
from sktransport._typing import Floats
from sktransport.samples.profile import Profile
from sktransport.samples.summary import Moment
from sktransport.samples.table import Table
from sktransport.samples.units import weighted_median

Figures = dict[tuple[str, str], float]
"""One group's column, by label and statistic."""

_NAMES = {"mean": ", mean (SD)", "share": "", "median": ", median", "missing": ", missing", "n": ""}


@dataclass(frozen=True, repr=False)
class Characteristics(Listing):
    """Holds a row of numbers for each statistic, and shows each SD beside its mean."""

    @classmethod
    def _of_groups(cls, groups: Mapping[str, Figures]) -> Self:
        """Take the rows of the first group."""
        rows = (
            (*key, *(own.get(key, math.nan) for own in groups.values()))
            for key in next(iter(groups.values()))
        )
        return cls._of(("covariate", "statistic", *groups), rows)

    def _cells(self) -> tuple[list[list[str]], list[bool]]:
        sds = {row[0]: row[2:] for row in self.rows if row[1] == "SD"}
        lines = [["Covariate", *map(plain_text, self.columns[2:])]]
        for label, statistic, *values in (row for row in self.rows if row[1] != "SD"):
            decimals = decimals_for(values, [sd / 3 for sd in sds.get(label, ())])
            cells = [_cell(statistic, value, decimals) for value in values]
            for j, sd in enumerate(sds[label] if statistic == "mean" else ()):
                cells[j] += "" if math.isnan(sd) else f" ({format_number(sd, decimals)})"
            lines.append([plain_text(label) + _NAMES[statistic], *cells])
        return lines, [True] + [False] * len(self.columns[2:])

    def _laid_out(self) -> list[list[tuple[str, bool, int]]]:
        return [[(text, left, 0) for text, left, _ in line] for line in super()._laid_out()]


def _cell(statistic: str, value: float, decimals: int | None) -> str:
    if statistic in ("share", "missing") and not math.isnan(value):
        return f"{value:.1%}"
    return format_number(value, 0 if statistic == "n" else decimals)


def of_rows(
    table: Table, weights: Floats, size: float, like: Table, published: tuple[Moment, ...] = ()
) -> Figures:
    """Describe weighted rows, also by any medians and shares of a number that were published."""
    figures = of_profile(Profile.of([(table, weights)]), like, size)
    further: list[tuple[Any, tuple[str, str], float]] = []
    for moment in published:
        x = table.values[:, table.encoding.names.index(moment.column)]
        if moment.statistic == "above":
            further.append(
                (moment.column, (str(moment.column), "median"), weighted_median(x, weights))
            )
        elif moment.statistic == "share" and (moment.label, "share") not in figures:
            share = np.average(moment.values, weights=weights)
            further.append((moment.column, (moment.label, "share"), share))
    for j in table.gaps:
        name, share = (
            table.encoding.names[j],
            weights @ np.isnan(table.values[:, j]) / weights.sum(),
        )
        further.append((name, (str(name), "missing"), share))
    return _with_each_covariate(figures, further, table)


def of_profile(profile: Profile, like: Table, size: float) -> Figures:
    """Describe a population. ``like`` says which covariates are 0/1."""
    figures: Figures = {("n", "n"): size}
    labels = like.encoding.labels(every_level=True)
    shares = {label for label, yes in zip(labels, like.indicators(), strict=True) if yes}
    if profile.figures:
        return figures | dict(_published(profile.figures, shares))
    for label, mean, variance in zip(labels, profile.means, profile.variances, strict=True):
        figures |= (
            {(label, "share"): mean}
            if label in shares
            else {(label, "mean"): mean, (label, "SD"): np.sqrt(variance)}
        )
    return figures


def _published(
    moments: tuple[Moment, ...], shares: set[str]
) -> Iterator[tuple[tuple[str, str], float]]:
    for moment in moments:
        if moment.statistic == "variance":
            yield (str(moment.column), "SD"), math.sqrt(moment.target)
        elif moment.at_most:
            yield (str(moment.column), "median"), moment.median
        else:
            yield (
                (moment.label, "share" if moment.label in shares else moment.statistic),
                moment.target,
            )


def _with_each_covariate(
    figures: Figures, further: list[tuple[Any, tuple[str, str], float]], table: Table
) -> Figures:
    """Put each further row after those of its covariate."""
    encoding = table.encoding
    place = dict(zip(encoding.labels(True), encoding.sources(True), strict=True))
    rows = [(place.get(key[0], -1) if key[1] != "n" else -1, key, v) for key, v in figures.items()]
    rows += [(encoding.names.index(name), key, value) for name, key, value in further]
    return {key: value for _, key, value in sorted(rows, key=lambda row: row[0])}
