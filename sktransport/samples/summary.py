"""A target population known only from a published baseline table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Floats
from sktransport.samples.columns import as_labels
from sktransport.samples.encoding import Column
from sktransport.samples.table import Table
from sktransport.samples.units import weighted_median

# Printed percentages are rounded, so the shares of all levels need not add to exactly one.
_ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class Moment:
    """One published figure: a function of the study's rows, and its mean in the target."""

    column: Any
    label: str
    values: Floats
    target: float
    statistic: Literal["mean", "variance", "share", "below", "above"]
    median: float = np.nan

    @property
    def at_most(self) -> bool:
        """Whether the target is only an upper limit."""
        return self.statistic in ("below", "above")


@dataclass(frozen=True)
class TargetSummary:
    """A target population given by a published table, for a transport estimator's ``estimate``.

    Each mapping is keyed by a covariate's name, or by its position if ``X`` was an array.
    Covariates that the summary leaves out are taken to follow from the others as they do in the
    study, and the result lists them.

    Parameters
    ----------
    n : int
        How many people the table describes. Its sampling error is part of the interval.
    means : mapping, optional
        Means of numeric covariates.
    sds : mapping, optional
        Standard deviations, of covariates that are also in ``means``.
    proportions : mapping, optional
        For a 0/1 or boolean covariate, the share of ones; for a categorical one, a mapping from
        level to share. Shares are between 0 and 1.
    medians : mapping, optional
        Medians of numeric covariates.

    Examples
    --------
    >>> TargetSummary(300, {"age": 50.3}, proportions={"sex": {"male": 0.23}}).n
    300
    """

    n: int
    means: Mapping[Any, float] | None = None
    sds: Mapping[Any, float] | None = None
    proportions: Mapping[Any, float | Mapping[Any, float]] | None = None
    medians: Mapping[Any, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.n, Real) or not self.n >= 2:
            raise InputError(f"n must be the table's number of people, at least 2; got {self.n!r}.")
        parts = {part: getattr(self, part) for part in ("means", "sds", "proportions", "medians")}
        figures = {part: {} if given is None else dict(given) for part, given in parts.items()}
        if not any(figures.values()):
            raise InputError(
                "The TargetSummary has no figures. Give means, proportions or medians."
            )
        for part, given in figures.items():
            object.__setattr__(self, part, given)
            for name, figure in given.items():
                levels = part == "proportions" and isinstance(figure, Mapping)
                _check_figures(part, name, list(figure.values()) if levels else [figure])
        if lone := [name for name in figures["sds"] if name not in figures["means"]]:
            raise InputError(f"sds has {lone[0]!r}, which needs its mean in means too.")

    def moments(self, table: Table) -> list[Moment]:
        """Express each figure as the mean of a function of the study's rows."""
        moments = []
        for key, mean in (self.means or {}).items():
            name, x = _numeric_column(table, key)
            moments.append(Moment(name, str(name), x, mean, "mean"))
            # The mean of a two-valued column already fixes its SD.
            if (sd := (self.sds or {}).get(key)) is not None and len(np.unique(x)) > 2:
                moments.append(
                    Moment(name, f"{name} (variance)", (x - mean) ** 2, sd**2, "variance")
                )
        for key, median in (self.medians or {}).items():
            name, x = _numeric_column(table, key)
            # With ties, a median says only that neither side holds more than half.
            for side in ("below", "above"):
                indicator = np.where(
                    np.isnan(x), np.nan, x < median if side == "below" else x > median
                )
                moments.append(
                    Moment(name, f"{name} ({side} median)", indicator, 0.5, side, median)
                )
        for key, shares in (self.proportions or {}).items():
            moments.extend(_proportions(table, key, shares))
        return moments

    def _redrawn(self, table: Table, shares: Floats, rng: np.random.Generator) -> Self:
        """Give the table that ``n`` people, drawn from these rows, would have shown."""
        drawn = rng.multinomial(int(self.n), shares / shares.sum()) / int(self.n)

        def share_of(key: Any, level: Any) -> float:
            column, x = _column(table, key)
            codes = {name: code for code, name in enumerate(column.levels or ())}
            return min(float(drawn @ (x == (codes.get(level) if codes else level))), 1)

        means: Any = {key: drawn @ _column(table, key)[1] for key in self.means or ()}
        sds: Any = {
            k: np.sqrt(drawn @ (_column(table, k)[1] - means[k]) ** 2) for k in self.sds or ()
        }
        proportions = {
            key: {level: share_of(key, level) for level in given}
            if isinstance(given, Mapping)
            else share_of(key, 1)
            for key, given in (self.proportions or {}).items()
        }
        medians = {
            key: weighted_median(_column(table, key)[1], drawn) for key in self.medians or ()
        }
        return type(self)(self.n, means, sds, proportions, medians)


def _check_figures(part: str, name: Any, figures: list[Any]) -> None:
    if not all(isinstance(figure, Real) and np.isfinite(float(figure)) for figure in figures):
        raise InputError(f"{part}[{name!r}] must be a finite number; got {figures}.")
    if part == "sds" and figures[0] <= 0:
        raise InputError(f"sds[{name!r}] must be positive; got {figures[0]}.")
    if part == "proportions" and (
        min(figures) < 0 or max(figures) > 1 or sum(figures) > 1 + _ROUNDING
    ):
        raise InputError(
            f"proportions[{name!r}] must be shares between 0 and 1 that add to at most 1, "
            f"not percentages or counts; got {figures}."
        )


def _column(table: Table, key: Any) -> tuple[Column, Floats]:
    names, name = table.encoding.names, table.encoding.name_of(key)
    if name not in names:
        raise InputError(
            f"The TargetSummary has {key!r}, which is not a covariate; they are {names}."
        )
    return table.encoding.columns[names.index(name)], table.values[:, names.index(name)]


def _numeric_column(table: Table, key: Any) -> tuple[Any, Floats]:
    column, x = _column(table, key)
    if column.levels is not None:
        raise InputError(
            f"Column {column.name!r} is categorical: give it as "
            f"proportions={{{key!r}: {{{column.levels[0]!r}: ...}}}}."
        )
    return column.name, x


def _proportions(table: Table, key: Any, shares: float | Mapping[Any, float]) -> Iterator[Moment]:
    column, x = _column(table, key)
    if not isinstance(shares, Mapping):
        if not np.isin(_numeric_column(table, key)[1], (0, 1)).all():
            raise InputError(
                f"Column {column.name!r} is not 0/1, so its proportions need a mapping by level."
            )
        yield Moment(column.name, str(column.name), x, shares, "share")
        return
    levels = column.levels or as_labels(x).levels
    if new := [level for level, share in shares.items() if level not in levels and share > 0]:
        raise InputError(
            f"The study cannot reach the summary: column {column.name!r} has no {new[0]!r}, "
            f"only {list(levels[:10])}."
        )
    total = sum(shares.values())
    complete = total > 1 or all(level in shares for level in levels)
    if complete and total < 1 - _ROUNDING:
        raise InputError(f"proportions[{key!r}] lists every level but adds to {total:g}, not 1.")
    for code, level in enumerate(levels):
        if level in shares:
            indicator = x == (code if column.levels else level)
            share = shares[level] / (total if complete else 1)
            label = (
                str(column.name)
                if levels == (0, 1) and level == 1 and not column.levels
                else f"{column.name}={level}"
            )
            yield Moment(column.name, label, indicator.astype(float), share, "share")
