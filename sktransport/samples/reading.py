"""Turn the arguments of ``fit`` and ``estimate`` into samples.

A row of weight zero is left out first, so that nothing in it matters.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from sktransport._messages import InputError, arg
from sktransport._typing import Data
from sktransport.samples.columns import Labels, as_array, by_first_appearance, take_rows
from sktransport.samples.follow_up import Timeline, read_causes, read_times, split_structured
from sktransport.samples.rounding import unify_precision
from sktransport.samples.sample import Sample, Study
from sktransport.samples.sites import categories_of, find_small_sites, find_ties
from sktransport.samples.table import Table
from sktransport.samples.units import Strata
from sktransport.samples.vectors import (
    check_indexes,
    read_labels,
    read_outcome,
    read_treatment,
    read_weights,
)


class Design(NamedTuple):
    """How a sample was drawn, as the user gave it."""

    sample_weight: Data = None
    clusters: Data = None
    strata: Data = None


NO_DESIGN = Design()


def read_study(
    X: Data,
    y: Data,
    treatment: Data,
    control: Any,
    design: Design,
    continuous: bool = False,
    event: Data = None,
    censored: Any = None,
) -> Study:
    """Check and copy the arguments of ``fit``."""
    y, event = split_structured(y, event)
    check_indexes(X=X, y=y, treatment=treatment, **design._asdict(), event=event)
    if event is None and censored is not None:
        raise InputError(
            f"censored={censored!r} names a code of event, but fit was given no event."
        )
    sample = _read_sample(X, design, None)
    cause, causes = np.zeros(len(sample), dtype=np.intp), tuple[Any, ...]()
    if event is None:
        outcome = read_outcome(y, sample.n_given, sample.kept)
    else:
        outcome, continuous = read_times(y, sample.n_given, sample.kept), True
        cause, causes = read_causes(event, censored, sample.n_given, sample.kept)
    arm, arms = read_treatment(treatment, control, sample.n_given, sample.kept)
    binary = not continuous and bool(((outcome == 0) | (outcome == 1) | np.isnan(outcome)).all())
    study = Study(
        **vars(sample),
        outcome=outcome,
        arm=arm,
        arms=arms,
        binary=binary,
        span=1.0 if binary else float(np.nanmax(outcome) - np.nanmin(outcome)),
        outcome_name=str(getattr(y, "name", None) or ""),
        treatment_name=str(getattr(treatment, "name", None) or ""),
        causes=causes,
        cause=cause,
        timeline=Timeline.of(outcome, cause),
    )
    study.check_arms()
    if event is not None and not (events := np.bincount(arm, cause)).all():
        raise InputError(
            f"There are no events in {study.describe_arm(int(events.argmin()))}, so it has no "
            f"curve to estimate. Check {arg('event')}, or analyse the event as a 0/1 outcome."
        )
    return _with_sites(study)


def read_follow_up(
    time: Data,
    event: Data,
    treatment: Data = None,
    control: Any = None,
    censored: Any = None,
    design: Design = NO_DESIGN,
    size: int | None = None,
) -> Study:
    """Read a study of times to an event that has no covariates."""
    time, event = split_structured(time, event)
    if event is None:
        raise InputError("event is needed: 0 or False where a time is censored, else the cause.")
    X = np.zeros((len(time) if size is None else size, 1))
    return read_study(X, time, treatment, control, design, True, event, censored)


def read_target(X_target: Data, study: Study, design: Design, new_levels: bool = False) -> Sample:
    """Check the arguments of ``estimate``; ``new_levels`` allows those that the study lacks."""
    check_indexes(X_target=X_target, **design._asdict())
    return _read_sample(X_target, design, study.covariates, new_levels)


def _read_sample(X: Data, design: Design, known: Table | None, new_levels: bool = False) -> Sample:
    argument = "X" if known is None else "X_target"
    weights, kept, n_given = None, None, 0
    if design.sample_weight is not None:
        X = X.tocsr() if issparse(X) else X if hasattr(X, "shape") else as_array(X)
        weights = read_weights(design.sample_weight, n_given := X.shape[0])
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        X, weights = take_rows(X, kept), weights[kept]
    table = Table.read(X) if known is None else known.like(X, argument, not new_levels)
    for j, missing in table.gaps.items():
        if missing == len(table):
            raise InputError(
                f"Column {table.encoding.names[j]!r} of {arg(argument)} is wholly empty (missing "
                "in every row). Supply its values, or leave it out."
            )
    table = unify_precision(table, table if known is None else known)
    sample = Sample(table, weights, kept=kept, n_given=n_given or len(table))
    return _with_units(sample, design)


def _with_units(sample: Sample, design: Design) -> Sample:
    """Read the clusters within the strata."""
    strata, clusters = (
        None if given is None else _in_order(read_labels(given, name, sample.n_given, sample.kept))
        for name, given in (("strata", design.strata), ("clusters", design.clusters))
    )
    if clusters is not None:
        if strata is not None:
            pairs, codes = np.unique(
                np.c_[strata.codes, clusters.codes], axis=0, return_inverse=True
            )
            names = tuple((strata.levels[i], clusters.levels[j]) for i, j in pairs)
            clusters = _in_order(Labels(codes.ravel(), names))
        codes, names = clusters.codes, clusters.levels
        sample = replace(sample, clusters=codes, cluster_labels=names, units=codes, groups=codes)
    if strata is None:
        return sample
    units = sample.unit_codes
    if len(strata.levels) > units.max() > 0:
        raise InputError(
            f"Each of the {len(strata.levels):,} {arg('strata')} has a single row or cluster. A "
            f"stratum is a group of them; if these labels are the units, pass {arg('clusters')}."
        )
    return replace(sample, units=units, strata=Strata.of(units, strata.codes, strata.levels))


def _in_order(labels: Labels) -> Labels:
    """Number the levels by their first rows, so that nothing depends on their spelling."""
    codes = by_first_appearance(labels.codes)
    first = labels.codes[np.unique(codes, return_index=True)[1]]
    return Labels(codes, tuple(labels.levels[code] for code in first))


def _with_sites(study: Study) -> Study:
    """Split a tied level's rows over the folds, and make its clusters one independent unit."""
    table, clusters = study.covariates, study.clusters
    categories = categories_of(table)
    if clusters is not None:
        ties, units, tied, spread = find_ties(table, categories, clusters, study.arm)
        rows = len(units) + np.arange(len(study))
        study = replace(
            study,
            ties=tuple(ties),
            units=units[clusters],
            groups=np.where(tied[clusters], rows, clusters),
            spread=np.where(tied, spread.max() + 1 + units, spread)[clusters],
        )
        if (strata := study.strata) is not None:
            merged = Strata.of(units[clusters], strata.of_unit[clusters], strata.labels)
            study = replace(study, strata=merged)
    sites = find_small_sites(table, categories, list(study.ties), study.seen)
    if sites is not None and not study.ties:
        study = replace(study, spread=sites.codes(table))
    return replace(study, sites=sites)
