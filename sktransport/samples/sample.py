"""The study and the target, checked."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Bools, Data, Floats, Ints
from sktransport.samples.follow_up import Timeline
from sktransport.samples.sites import Category, Tie
from sktransport.samples.table import Table
from sktransport.samples.units import Strata, effective_size, totals


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of covariates with their survey weights, clusters and strata."""

    covariates: Table
    weights: Floats | None = None
    clusters: Ints | None = None
    cluster_labels: tuple[Any, ...] = ()
    units: Ints | None = None
    """The independent units: the clusters, or blocks of them. With None, each row is one."""
    groups: Ints | None = None
    """Labels of the rows that must stay together in one fold."""
    kept: Ints | None = None
    """Where some rows had weight zero and were left out, the others' positions in the input."""
    n_given: int = 0
    """The number of rows in the input."""
    strata: Strata | None = None
    """With these, there are always ``units``."""

    def __len__(self) -> int:
        return len(self.covariates)

    def __sizeof__(self) -> int:
        # Dask sends a large argument to its workers once, instead of with every task.
        return self.covariates.values.nbytes

    @property
    def survey(self) -> Floats:
        """The survey weights, ones if there are none."""
        return np.broadcast_to(1.0, len(self)) if self.weights is None else self.weights

    @property
    def unit_codes(self) -> Ints:
        """Each row's independent unit."""
        return np.arange(len(self)) if self.units is None else self.units

    def count_units(self, rows: Bools | None = None) -> int:
        """Count the independent units among ``rows``."""
        if self.units is None:
            return len(self) if rows is None else int(np.count_nonzero(rows))
        return int(np.count_nonzero(np.bincount(self.units, rows)))

    def effective_units(self, rows: Bools | None = None) -> float:
        """Count the units as Kish does, so that unequal weights or cluster sizes make fewer."""
        if self.weights is None and self.units is None:
            return self.count_units(rows)
        weights = self.survey if rows is None else self.survey * rows
        return max(round(float(effective_size(totals(weights[:, None], self.units))[0]), 6), 2)

    def take(self, rows: Ints | slice) -> Self:
        """Select rows."""
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        arrays: Any = {name: v[rows] for name, v in parts.items() if isinstance(v, np.ndarray)}
        return replace(self, covariates=self.covariates.take(rows), **arrays)


@dataclass(frozen=True, eq=False)
class Study(Sample):
    """A sample with an arm and, where it was observed, an outcome. Arm 0 is the control."""

    outcome: Floats = field(kw_only=True)
    arm: Ints = field(kw_only=True)
    arms: tuple[Any, ...] = field(kw_only=True)
    binary: bool = field(kw_only=True)
    span: float = field(kw_only=True)
    """The width of the outcome's range; one if it is binary."""
    outcome_name: str = ""
    treatment_name: str = ""
    ties: tuple[Tie, ...] = ()
    sites: Category | None = None
    """A category with many small levels."""
    spread: Ints | None = None
    """What the folds should spread evenly, besides the arms."""
    causes: tuple[Any, ...] = ()
    """The labels of the events, if the outcome is the time to one."""
    cause: Ints = field(kw_only=True)
    """How each row's follow-up ended: 0 if it was censored, and otherwise from 1 up."""
    timeline: Timeline = field(default=Timeline(np.empty(0), np.empty(0)))

    @cached_property
    def steps(self) -> Ints:
        """At how many steps of the timeline each row is at risk."""
        return self.timeline.steps(self.outcome, self.cause)

    @cached_property
    def observed(self) -> Bools:
        """Which rows have an outcome."""
        return ~np.isnan(self.outcome)

    @cached_property
    def seen(self) -> Bools:
        """For each row and arm, whether the row shows that arm's outcome."""
        return np.equal.outer(np.arange(len(self.arms)), np.where(self.observed, self.arm, -1)).T

    @property
    def members(self) -> Bools:
        """For each row and arm, whether the row is in it."""
        return np.equal.outer(self.arm, np.arange(len(self.arms)))

    @property
    def as_observed(self) -> "Study":
        """The study whose plain means are the unadjusted estimates."""
        return self

    @property
    def over_time(self) -> bool:
        """Whether its estimates are read off curves."""
        return bool(self.causes)

    @cached_property
    def arm_units(self) -> Ints:
        """How many independent units show each arm's outcome."""
        return np.array([self.count_units(rows) for rows in self.seen.T])

    @cached_property
    def effective_arm_units(self) -> Floats:
        """The effective number of those units."""
        return np.array([self.effective_units(rows) for rows in self.seen.T], dtype=float)

    @cached_property
    def constant_outcomes(self) -> Floats:
        """For each arm, the outcome that all its rows share; NaN if they differ."""
        by_arm = (self.outcome[rows] for rows in self.seen.T)
        return np.array([np.nan if np.ptp(outcomes) else outcomes[0] for outcomes in by_arm])

    def outcome_clues(self) -> list[Data]:
        """Give what imputation needs to know of the outcome, the chief part last.

        For a time to an event that is White and Royston's: the cause and the cumulative hazard.
        """
        if not self.causes:
            return [self.observed, self.outcome]
        leaving = np.bincount(self.steps, minlength=len(self.timeline) + 1)
        events = np.bincount(self.steps, self.cause > 0, len(leaving))
        hazard = np.cumsum(events / np.cumsum(leaving[::-1])[::-1].clip(1))[self.steps]
        return [*(self.cause == code + 1 for code in range(len(self.causes))), hazard]

    def count_distinct(self, seen: Bools) -> Ints:
        """Count the rows marked in each column; a cluster of exact copies counts once."""
        return np.array([np.count_nonzero(self._informative & rows) for rows in seen.T])

    @cached_property
    def _informative(self) -> Bools:
        """Mark every row, but only one of a cluster whose rows are all copies."""
        if self.clusters is None:
            return np.ones(len(self), dtype=bool)
        rows = np.column_stack([self.covariates.values, self.arm, self.outcome, self.survey])
        _, first, cluster = np.unique(self.clusters, return_index=True, return_inverse=True)
        copy = np.isclose(rows, rows[first[cluster]], rtol=0, atol=0, equal_nan=True).all(axis=1)
        informative = (np.bincount(cluster, ~copy) > 0)[cluster]
        informative[first] = True
        return np.asarray(informative)

    def parts(self) -> dict[str, Any]:
        """Give the fields that any study has, to make another kind from."""
        return {part.name: getattr(self, part.name) for part in fields(Study)}

    def describe_arm(self, arm: int) -> str:
        """Name an arm in a message."""
        return "the study" if len(self.arms) == 1 else f"arm {self.arms[arm]!r}"

    def check_arms(self, where: str = "") -> None:
        """Refuse an arm too small to give a mean and a variance."""
        for arm, units in enumerate(self.arm_units):
            if units < 2:
                unit = "row" if self.clusters is None else "cluster"
                raise InputError(
                    f"Too few outcomes{where}: {self.describe_arm(arm)} has {units} {unit}(s) with "
                    f"an observed outcome and a positive weight ({arg('n_samples=')}{len(self)}), "
                    "and needs at least 2. Merge or remove it."
                )
