"""Read ``by``: which subgroup each row of the study and of the target belongs to."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Data, Floats, Ints
from sktransport.samples.columns import Labels, as_labels
from sktransport.samples.population import Leverage, Population, Subgroups
from sktransport.samples.sample import Study
from sktransport.samples.table import Table
from sktransport.samples.vectors import check_indexes, read_labels

MAX_SUBGROUPS = 100

_MAX_TRAINING_ROWS = 50_000
# Labels count as determined when a rule learnt from the covariates makes, on other rows, at most
# this share of the mistakes of always guessing the commonest label.
_TOLERATED_MISTAKES = 0.2

Rule = Callable[[Table], Labels]


@dataclass(frozen=True, eq=False)
class Case:
    """The whole population, or one subgroup with its rows of both samples."""

    study: Study
    population: Population
    rows: Ints | slice
    target_rows: Ints | slice
    population_rows: Ints | slice
    level: Any = None

    @property
    def where(self) -> str:
        """Name the subgroup in a message."""
        return "" if self.level is None else f" in subgroup {self.level!r}"

    @cached_property
    def leverage(self) -> Leverage | None:
        """The tied units that weigh more in the population than in the study.

        Such a unit pulls the estimate to itself, and its own error then hardly shows.
        """
        study, population = self.study, self.population
        if not study.ties or not population.shares_units or not len(study):
            return None
        units = population.units(study)
        weights = np.concatenate([w for _, w in population.parts(study)])
        assert units is not None
        size = 1 + max(units.max(initial=0), study.unit_codes.max())
        here = np.bincount(units, weights, size) / (weights.sum() or 1)
        there = np.bincount(study.unit_codes, study.survey, size) / study.survey.sum()
        factors = (1 - there) / np.maximum(1 - here, 1e-12)
        return Leverage(here, np.where(there > 0, factors, 1).clip(min=1))

    @classmethod
    def all_of(cls, study: Study, population: Population) -> list[Self]:
        """Split an analysis into its subgroups, if it has any."""
        if (groups := population.subgroups) is None:
            return [cls(study, population, slice(None), slice(None), slice(None))]
        cases = []
        for code, level in enumerate(groups.levels):
            mine, theirs, *_ = (np.flatnonzero(c == code) for c in (*groups.codes, np.empty(0)))
            rows = np.r_[mine, theirs + len(study)] if population.includes_study else theirs
            own = replace(population, subgroups=None).take(mine, theirs)
            cases.append(cls(study.take(mine), own, mine, theirs, rows, level))
        return cases

    def check(self) -> None:
        """Refuse a case that lacks the rows for an estimate and its variance."""
        study, population = self.study, self.population
        if population.complete_sites is not None:
            study = study.take(np.flatnonzero(population.admits(study, study)))
        study.check_arms(self.where)
        if population.kind == "target" and population.samples(study)[1].count_units() < 2:
            raise InputError(
                f"{arg('X_target')} needs at least 2 rows (or clusters) with a positive weight"
                f"{self.where}, since its sampling error is part of the interval."
            )


def with_subgroups(
    population: Population, by: Any, study: Study, X_target: Data, imputing: bool
) -> Population:
    """Label the rows from a column's name, a function of the covariates or an array of labels."""
    if by is None:
        return population
    samples, encoding = population.samples(study), study.covariates.encoding
    tables = [study.covariates.filled(sample.covariates) for sample in samples]
    by, given = encoding.name_of(by), None
    names = encoding.names
    if isinstance(by, list | tuple) and 0 < len(by) <= len(names) and all(v in names for v in by):
        raise InputError(
            f"by takes one covariate, not the list {by}. To cross several, pass a function "
            "that gives each row one label."
        )
    rule: Rule
    if callable(by):
        name, rule = "subgroup", partial(_call, by)
        _check_fixed_cuts(rule, tables)
    elif np.isscalar(by) and by in names:
        name, rule = str(by), partial(_column_labels, names.index(by))
    else:
        by = _target_column(by, X_target, names) if np.isscalar(by) else by
        check_indexes(X_target=X_target, by=by)
        name = str(getattr(by, "name", None) or "subgroup")
        incomplete = np.isnan(samples[-1].covariates.values.sum(axis=1))
        given = read_labels(by, "by", samples[-1].n_given, samples[-1].kept, incomplete)
        _check_count(given.levels, name)
        rule = _learn_rule(given, tables[-1], population.target is not None)
        if (given.codes < 0).any():  # the gaps of a covariate, which the rule will label
            given = None

    ruled = samples if given is None else samples[:-1]
    for sample in [] if imputing else ruled:
        _check_gaps_do_not_matter(rule, sample.covariates)
    labels = [*map(rule, tables[: len(ruled)]), *([] if given is None else [given])]
    shown = labels if population.includes_study else labels[1:]
    found = (part.levels[code] for part in shown for code in np.bincount(part.codes).nonzero()[0])
    levels = tuple(dict.fromkeys(found))
    _check_count(levels, name)
    rules = tuple(rule if s in ruled and s.covariates.gaps else None for s in samples)
    codes = tuple(part.among(levels) for part in labels)
    return replace(population, subgroups=Subgroups(name, levels, codes, rules))


def _call(function: Any, table: Table) -> Labels:
    return read_labels(function(table.encoding.restore(table.values.copy(), {})), "by", len(table))


def _column_labels(position: int, table: Table) -> Labels:
    column = table.encoding.columns[position]
    labels = as_labels(table.values[:, position])
    levels = (False, True) if column.dtype == "bool" else column.levels
    return Labels(labels.codes, tuple(levels[c] for c in labels.levels)) if levels else labels


def _target_column(name: Any, X_target: Data, covariates: list[Any]) -> Data:
    frame = nw.from_native(X_target, pass_through=True)
    if not isinstance(frame, nw.DataFrame) or name not in frame.columns:
        raise InputError(
            f"by={name!r} is not a covariate; they are {covariates}. "
            "Name one of them, or pass an array of labels."
        )
    return frame.get_column(name).to_native()


def _spelt(rule: Rule, values: Floats, like: Table) -> list[Any]:
    labels = rule(Table(values, like.encoding))
    return [labels.levels[code] for code in labels.codes]


def _check_fixed_cuts(rule: Rule, tables: list[Table]) -> None:
    parts = [table.values[:_MAX_TRAINING_ROWS] for table in tables]
    apart = [label for part in parts for label in _spelt(rule, part, tables[0])]
    if _spelt(rule, np.vstack(parts), tables[0]) != apart:
        raise InputError(
            "The function given as by depends on the other rows, as a median or a quantile "
            "does, so it would cut study and target at different places. Use a fixed cut."
        )


def _check_gaps_do_not_matter(rule: Rule, table: Table) -> None:
    for j, missing in table.gaps.items():
        values, gaps = table.filled(table).values, np.isnan(table.values[:, j])
        answers = []
        for value in np.nanquantile(table.values[:, j], [0, 0.5, 1], method="lower"):
            values[gaps, j] = value
            answers.append(_spelt(rule, values, table))
        if any(answer != answers[0] for answer in answers):
            raise InputError(
                f"{arg('by')} uses {table.encoding.names[j]!r}, which has {missing} missing "
                "value(s), so those rows belong to no subgroup. Give them their own category, or "
                "use missing_covariates='impute'."
            )


def _check_count(levels: tuple[Any, ...], name: str) -> None:
    if len(levels) > MAX_SUBGROUPS:
        raise InputError(
            f"{arg('by')} ({name}) has {len(levels)} levels and the limit is {MAX_SUBGROUPS}. "
            "Cut it into bands."
        )


def _learn_rule(labels: Labels, labelled: Table, for_another_sample: bool) -> Rule:
    """Learn how the covariates determine the labels, so as to label other rows the same way."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    rows = np.flatnonzero(labels.codes >= 0)
    rows = np.random.default_rng(0).permutation(rows)[:_MAX_TRAINING_ROWS]
    X, y = labelled.take(rows).matrix(every_level=True), labels.codes[rows]
    allowed = _TOLERATED_MISTAKES * (len(y) - np.bincount(y).max())
    if for_another_sample:
        # Mistakes here would mislabel the study, so they must vanish as the sample grows.
        allowed = min(allowed, 3 + np.sqrt(len(y)) / 2)
    models = [
        DecisionTreeClassifier(criterion="entropy", random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression(C=1e4, max_iter=500)),
    ]
    mistakes: list[int] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # separation is what is being looked for
        for model in models:
            if min(mistakes, default=1) > 0:
                guesses: Ints = cross_val_predict(model, X, y, cv=KFold(min(10, len(y))))
                mistakes.append(int((guesses != y).sum()))
        if min(mistakes) > allowed:
            raise InputError(
                "The labels in by are not determined by the covariates, so the models cannot tell "
                "the subgroups apart. Add the variable to X and name it in by, or pass a function "
                "of the covariates."
            )
        return partial(_predict, models[int(np.argmin(mistakes))].fit(X, y), labels.levels)


def _predict(model: Any, levels: tuple[Any, ...], table: Table) -> Labels:
    return Labels(model.predict(table.matrix(every_level=True)), levels)
