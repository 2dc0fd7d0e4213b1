"""The study and the target, checked."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Bools, Data, Floats, Ints
from sktransport.samples.columns import by_first_appearance
from sktransport.samples.table import Table
from sktransport.samples.vectors import (
    check_indexes,
    read_labels,
    read_outcome,
    read_treatment,
    read_weights,
)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of covariates with their survey weights and clusters."""

    covariates: Table
    weights: Floats | None = None
    clusters: Ints | None = None
    cluster_labels: tuple[Any, ...] = ()
    origin: Ints | None = None
    """In a bootstrap draw, the unit that each row is a copy of."""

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
    def groups(self) -> Ints | None:
        """Labels of the rows that must stay together in one fold."""
        return self.clusters if self.origin is None else self.origin

    @property
    def unit_codes(self) -> Ints:
        """Each row's independent unit: its cluster, or else the row itself."""
        return np.arange(len(self)) if self.clusters is None else self.clusters

    def count_units(self, rows: Bools | None = None) -> int:
        """Count the independent units, rows or clusters, that carry weight among ``rows``."""
        counted = self.survey > 0 if rows is None else rows & (self.survey > 0)
        if self.clusters is None:
            return int(np.count_nonzero(counted))
        return int(np.count_nonzero(np.bincount(self.clusters[counted])))

    def effective_units(self, rows: Bools | None = None) -> float:
        """Count the units as Kish does, so that unequal weights or cluster sizes make fewer."""
        if self.weights is None and self.clusters is None:
            return self.count_units(rows)
        weights = self.survey if rows is None else self.survey * rows
        totals = weights if self.clusters is None else np.bincount(self.clusters, weights)
        return max(round(float(totals.sum() ** 2 / (totals @ totals)), 6), 2)

    def take(self, rows: Ints) -> Self:
        """Select rows."""
        arrays = {
            name: getattr(self, name)[rows]
            for name in self.__dataclass_fields__
            if isinstance(getattr(self, name), np.ndarray)
        }
        return replace(self, covariates=self.covariates.take(rows), **arrays)


@dataclass(frozen=True, eq=False)
class Study(Sample):
    """A sample with an arm and, where it was observed, an outcome. Arm 0 is the control."""

    outcome: Floats = field(kw_only=True)
    arm: Ints = field(kw_only=True)
    arms: tuple[Any, ...] = field(kw_only=True)
    binary: bool = field(kw_only=True)
    outcome_name: str = ""
    treatment_name: str = ""

    @cached_property
    def observed(self) -> Bools:
        """Which rows have an outcome."""
        return ~np.isnan(self.outcome)

    @cached_property
    def seen(self) -> Bools:
        """For each row and arm, whether the row shows that arm's outcome."""
        return np.equal.outer(np.arange(len(self.arms)), np.where(self.observed, self.arm, -1)).T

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
        """For each arm of a binary outcome, 0 if it has no events, 1 if only events, else NaN."""
        if not self.binary:
            return np.full(len(self.arms), np.nan)
        counted = [self.outcome[rows & (self.survey > 0)] for rows in self.seen.T]
        return np.array([np.nan if np.ptp(outcomes) else outcomes[0] for outcomes in counted])

    def column_rows(self, width: int) -> Ints:
        """Count the rows that show each arm's outcome, and all rows for any further column."""
        counts = [np.count_nonzero(self._informative & rows) for rows in self.seen.T]
        return np.array(counts + [np.count_nonzero(self._informative)] * (width - len(counts)))

    @cached_property
    def _informative(self) -> Bools:
        """Mark the rows that carry weight, and only one of a cluster whose rows are all copies."""
        if self.clusters is None:
            return self.survey > 0
        rows = np.column_stack([self.covariates.values, self.arm, self.outcome, self.survey])
        _, first, cluster = np.unique(self.clusters, return_index=True, return_inverse=True)
        copy = np.isclose(rows, rows[first[cluster]], rtol=0, atol=0, equal_nan=True).all(axis=1)
        informative = (np.bincount(cluster, ~copy) > 0)[cluster]
        informative[first] = True
        return np.asarray(informative & (self.survey > 0))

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


def read_study(
    X: Data, y: Data, treatment: Data, control: Any, sample_weight: Data, clusters: Data
) -> Study:
    """Check and copy the arguments of ``fit``."""
    check_indexes(X=X, y=y, treatment=treatment, sample_weight=sample_weight, clusters=clusters)
    covariates = Table.read(X)
    outcome = read_outcome(y, len(covariates))
    arm, arms = read_treatment(treatment, control, len(covariates))
    study = Study(
        *_sample_fields(covariates, "X", sample_weight, clusters),
        outcome=outcome,
        arm=arm,
        arms=arms,
        outcome_name=str(getattr(y, "name", None) or ""),
        treatment_name=str(getattr(treatment, "name", None) or ""),
        binary=bool(((outcome == 0) | (outcome == 1) | np.isnan(outcome)).all()),
    )
    study.check_arms()
    # scikit-learn's own checks fit an array whose first column is y.
    if len(arms) > 1 or covariates.encoding.library is not None:
        _check_no_copies(study)
    return study


def read_target(
    X_target: Data,
    study: Study,
    sample_weight: Data,
    clusters: Data,
    refuse_new_levels: bool = True,
) -> Sample:
    """Check the arguments of ``estimate``."""
    check_indexes(X_target=X_target, sample_weight=sample_weight, clusters=clusters)
    known = study.covariates
    covariates = known.like(X_target, "X_target", refuse_new_levels and sample_weight is None)
    target = Sample(*_sample_fields(covariates, "X_target", sample_weight, clusters))
    if refuse_new_levels and sample_weight is not None and not known.encoding.all_numeric:
        known.like(X_target, "X_target", target.survey > 0)  # rows of no weight are no concern
    if target.count_units() < 2:
        raise InputError(
            f"{arg('X_target')} needs at least 2 rows (or clusters) with a positive weight, "
            "since its sampling error is part of the interval."
        )
    return target


def _sample_fields(
    covariates: Table, argument: str, sample_weight: Data, clusters: Data
) -> tuple[Table, Floats | None, Ints | None, tuple[Any, ...], None]:
    for j, missing in covariates.gaps.items():
        if missing == len(covariates):
            raise InputError(
                f"Column {covariates.encoding.names[j]!r} of {arg(argument)} is wholly empty "
                "(missing in every row). Supply its values, or leave it out."
            )
    weights = read_weights(sample_weight, len(covariates))
    if clusters is None:
        return covariates, weights, None, (), None
    labels = read_labels(clusters, "clusters", len(covariates))
    codes = by_first_appearance(labels.codes)
    first = labels.codes[np.unique(codes, return_index=True)[1]]
    return covariates, weights, codes, tuple(labels.levels[code] for code in first), None


def _check_no_copies(study: Study) -> None:
    """Refuse a covariate that is the outcome, or the treatment under any coding."""
    values, names = study.covariates.values, study.covariates.encoding.names
    # Each row beside the first row of its arm; a few rows rule out nearly every column cheaply.
    first = np.array([np.argmax(study.arm == arm) for arm in range(len(study.arms))])
    for rows in (slice(50), slice(None)):
        copies = (values[rows] == values[first[study.arm[rows]]]).all(axis=0)
        copies &= np.ptp(values[first], axis=0) > 0
        outcomes = (values[rows] == study.outcome[rows, None]) | ~study.observed[rows, None]
        outcomes = outcomes.all(axis=0) & (
            np.nanstd(study.outcome) > 0 if outcomes.any() else False
        )
        if not (copies.any() or outcomes.any()):
            return
    if copies.any():
        raise InputError(
            f"Column {names[copies.argmax()]!r} of {arg('X')} is a copy of the treatment, so the "
            "arms have no overlap. Leave it out of the covariates."
        )
    raise InputError(
        f"Column {names[outcomes.argmax()]!r} of {arg('X')} is a copy of the outcome. "
        "Leave it out of the covariates."
    )
