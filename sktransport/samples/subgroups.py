"""Read ``by``: which subgroup each row of the study and of the target belongs to."""

import warnings
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Data, Floats, Ints
from sktransport.samples.columns import Labels, as_labels
from sktransport.samples.population import Population, Subgroups
from sktransport.samples.sample import Sample, Study
from sktransport.samples.table import Table
from sktransport.samples.vectors import check_indexes, read_labels

MAX_SUBGROUPS = 100

_MAX_TRAINING_ROWS = 50_000
# Labels count as determined when a rule learnt from the covariates makes, on other rows, at most
# this share of the mistakes of always guessing the commonest label.
_TOLERATED_MISTAKES = 0.2


def with_subgroups(population: Population, by: Any, study: Study, X_target: Data) -> Population:
    """Label the rows from a column's name, a function of the covariates or an array of labels."""
    if by is None:
        return population
    samples: list[Sample] = [study] if population.target is None else [study, population.target]
    names = study.covariates.encoding.names
    frame = nw.from_native(X_target, pass_through=True)
    by = study.covariates.encoding.name_of(by)
    if isinstance(by, list | tuple) and 0 < len(by) <= len(names) and all(v in names for v in by):
        raise InputError(
            f"by takes one covariate, not the list {by}. To cross several, pass a function that "
            "gives each row one label."
        )
    if callable(by):
        name = "subgroup"
        labels = _call(by, [sample.covariates for sample in samples])
    elif np.isscalar(by) and by in names:
        name = str(by)
        labels = [_column_labels(sample.covariates, names.index(by)) for sample in samples]
    else:
        if np.isscalar(by):
            if not isinstance(frame, nw.DataFrame) or by not in frame.columns:
                raise InputError(
                    f"by={by!r} is not a covariate; they are {names}. "
                    "Name one of them, or pass an array of labels."
                )
            by = frame.get_column(by).to_native()  # type: ignore[arg-type]
        check_indexes(X_target=X_target, by=by)
        name = str(getattr(by, "name", None) or "subgroup")
        given = read_labels(by, "by", len(samples[-1]))
        _check_count(given.levels, name)
        inferred = _carry_over(given, samples[-1].covariates, study.covariates)
        labels = [given] if population.target is None else [inferred, given]
    wanted = list(zip(labels, samples, strict=True))
    if not population.includes_study:
        wanted = wanted[1:]
    levels = tuple(
        dict.fromkeys(
            part.levels[code]
            for part, sample in wanted
            for code in np.flatnonzero(np.bincount(part.codes, sample.survey))
        )
    )
    _check_count(levels, name)
    code = {level: code for code, level in enumerate(levels)}
    codes = [
        np.array([code.get(level, -1) for level in part.levels])[part.codes] for part in labels
    ]
    return replace(population, subgroups=Subgroups(name, levels, *codes))


def _call(function: Any, tables: list[Table]) -> list[Labels]:
    """Label each sample with the user's function, if a row's label depends on that row alone."""

    def label(values: Floats) -> Labels:
        return read_labels(function(tables[0].encoding.restore(values, {})), "by", len(values))

    def spelt(labels: Labels) -> list[Any]:
        return [labels.levels[code] for code in labels.codes]

    if len(tables) > 1:
        study, target = (table.values[:_MAX_TRAINING_ROWS] for table in tables)
        if spelt(label(np.vstack([study, target]))) != spelt(label(study)) + spelt(label(target)):
            raise InputError(
                "The function given as by depends on the other rows, as a median or a quantile "
                "does, so it would cut study and target at different places. Use a fixed cut."
            )
    for table in tables:
        for j in table.gaps:
            rows = table.values[:_MAX_TRAINING_ROWS]
            known = np.unique(table.values[~np.isnan(table.values[:, j]), j])
            answers = []
            for value in known[np.unique(np.linspace(0, len(known) - 1, 20).astype(int))]:
                filled = table.filled(Table(rows, table.encoding)).values
                filled[np.isnan(rows[:, j]), j] = value
                answers.append(spelt(label(filled)))
            if any(answer != answers[0] for answer in answers):
                raise _gap_error(table, j)
    return [label(table.values) for table in tables]


def _gap_error(table: Table, position: int) -> InputError:
    return InputError(
        f"{arg('by')} uses {table.encoding.names[position]!r}, which has {table.gaps[position]} "
        "missing value(s), so those rows belong to no subgroup. Fill them in, or give them their "
        "own category."
    )


def _check_count(levels: tuple[Any, ...], name: str) -> None:
    if len(levels) > MAX_SUBGROUPS:
        raise InputError(
            f"{arg('by')} ({name}) has {len(levels)} levels and the limit is {MAX_SUBGROUPS}. "
            "Cut it into bands."
        )


def _column_labels(table: Table, position: int) -> Labels:
    column = table.encoding.columns[position]
    if position in table.gaps:
        raise _gap_error(table, position)
    labels = as_labels(table.values[:, position])
    levels = (False, True) if column.dtype == "bool" else column.levels
    return Labels(labels.codes, tuple(levels[c] for c in labels.levels)) if levels else labels


def _carry_over(labels: Labels, labelled: Table, study: Table) -> Labels:
    """Learn how the covariates determine the labels, and label the study's rows the same way."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    def matrix(table: Table) -> Floats:
        return study.filled(table).matrix(every_level=True)

    rows = np.random.default_rng(0).permutation(len(labelled))[:_MAX_TRAINING_ROWS]
    X, y = matrix(labelled.take(rows)), labels.codes[rows]
    allowed = _TOLERATED_MISTAKES * (len(y) - np.bincount(y).max())
    if labelled is not study:
        # Mistakes here would mislabel the study, so they must vanish as the sample grows.
        allowed = min(allowed, 3 + np.sqrt(len(y)) / 2)
    rules = [
        DecisionTreeClassifier(criterion="entropy", random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression(C=1e4, max_iter=500)),
    ]
    mistakes: list[int] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # separation is what is being looked for
        for rule in rules:
            if min(mistakes, default=1) > 0:
                guesses: Ints = cross_val_predict(rule, X, y, cv=KFold(min(10, len(y))))
                mistakes.append(int((guesses != y).sum()))
        if min(mistakes) > allowed:
            raise InputError(
                "The labels in by are not determined by the covariates, so the models cannot tell "
                "the subgroups apart. Add the variable to X and name it in by, or pass a function "
                "of the covariates."
            )
        codes = rules[int(np.argmin(mistakes))].fit(X, y).predict(matrix(study))
    return Labels(codes, labels.levels)
