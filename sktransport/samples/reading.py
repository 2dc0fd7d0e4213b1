"""Turn the arguments of ``fit`` and ``estimate`` into samples.

A row of weight zero is left out first, so that nothing in it matters.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sktransport._messages import InputError, arg
from sktransport._typing import Data
from sktransport.samples.columns import as_array, by_first_appearance, take_rows
from sktransport.samples.follow_up import Timeline, read_causes, read_times, split_structured
from sktransport.samples.rounding import unify_precision
from sktransport.samples.sample import Sample, Study
from sktransport.samples.sites import categories_of, find_small_sites, find_ties
from sktransport.samples.table import Table
from sktransport.samples.vectors import (
    check_indexes,
    read_labels,
    read_outcome,
    read_treatment,
    read_weights,
)


def read_study(
    X: Data,
    y: Data,
    treatment: Data,
    control: Any,
    sample_weight: Data,
    clusters: Data,
    continuous: bool = False,
    event: Data = None,
    censored: Any = None,
) -> Study:
    """Check and copy the arguments of ``fit``."""
    y, event = split_structured(y, event)
    check_indexes(
        X=X, y=y, treatment=treatment, sample_weight=sample_weight, clusters=clusters, event=event
    )
    if event is None and censored is not None:
        raise InputError(
            f"censored={censored!r} names a code of event, but fit was given no event."
        )
    sample = _read_sample(X, sample_weight, clusters, None)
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
    sample_weight: Data = None,
    clusters: Data = None,
    size: int | None = None,
) -> Study:
    """Read a study of times to an event that has no covariates."""
    time, event = split_structured(time, event)
    if event is None:
        raise InputError("event is needed: 0 or False where a time is censored, else the cause.")
    X = np.zeros((len(time) if size is None else size, 1))
    return read_study(X, time, treatment, control, sample_weight, clusters, True, event, censored)


def read_target(
    X_target: Data, study: Study, sample_weight: Data, clusters: Data, new_levels: bool = False
) -> Sample:
    """Check the arguments of ``estimate``; ``new_levels`` allows those that the study lacks."""
    check_indexes(X_target=X_target, sample_weight=sample_weight, clusters=clusters)
    return _read_sample(X_target, sample_weight, clusters, study.covariates, new_levels)


def _read_sample(
    X: Data, sample_weight: Data, clusters: Data, known: Table | None, new_levels: bool = False
) -> Sample:
    argument = "X" if known is None else "X_target"
    weights, kept, n_given = None, None, 0
    if sample_weight is not None:
        X = X.tocsr() if issparse(X) else X if hasattr(X, "shape") else as_array(X)
        weights = read_weights(sample_weight, n_given := X.shape[0])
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
    if clusters is None:
        return sample
    labels = read_labels(clusters, "clusters", sample.n_given, kept)
    codes = by_first_appearance(labels.codes)
    first = labels.codes[np.unique(codes, return_index=True)[1]]
    names = tuple(labels.levels[code] for code in first)
    return replace(sample, clusters=codes, cluster_labels=names, units=codes, groups=codes)


def _with_sites(study: Study) -> Study:
    """Split a tied level's rows over the folds, and make its clusters one independent unit."""
    table, clusters = study.covariates, study.clusters
    categories = categories_of(table)
    if clusters is not None:
        ties, units, tied, strata = find_ties(table, categories, clusters, study.arm)
        rows = len(units) + np.arange(len(study))
        study = replace(
            study,
            ties=tuple(ties),
            units=units[clusters],
            groups=np.where(tied[clusters], rows, clusters),
            strata=np.where(tied, strata.max() + 1 + units, strata)[clusters],
        )
    sites = find_small_sites(table, categories, list(study.ties), study.seen)
    if sites is not None and not study.ties:
        study = replace(study, strata=sites.codes(table))
    return replace(study, sites=sites)
