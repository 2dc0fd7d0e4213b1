"""Refuse values that would be analysed as something that they are not."""

import re

import numpy as np

from sktransport._messages import InputError, InputWarning, arg, warn_caller
from sktransport._typing import Floats, Ints
from sktransport.samples.encoding import Column
from sktransport.samples.far_values import FarValues, find_far_values
from sktransport.samples.sample import Sample, Study

# Below this share of a column, or this many values where most are missing, imputation is guessing.
_SHARE_SEEN, _VALUES_SEEN = 0.1, 30
# Up to this share of gaps beside a single value are gaps, and not another answer left blank.
_SHARE_OF_STRAY_GAPS = 0.05
# Beside many blanks, a rare other answer does not show that "no" was recorded.
_YES = frozenset({"yes", "y", "true", "t", "1", "x", "checked", "present"})
_SHARE_OF_STRAY_ANSWERS, _SHARE_OF_MANY_BLANKS = 0.01, 0.2
# A copy may have been corrected here and there: steps against the order, for each step with it.
_STEPS_BACK, _STEPS_BACK_AMONG_FEW = 0.05, 0.3
# Chance cannot put this many different values, or rows of each kind, in the same order.
_VALUES_IN_ORDER, _ROWS_IN_ORDER = 10, 20
_ROWS_READ = 20_000
_FEW_CLUSTERS = 5


def check_study_values(study: Study, continuous: bool, keep_far_values: bool) -> None:
    """Refuse codes in the outcome, covariates that are no covariates, and far values."""
    # A censored time says only that the event came later, however late that is.
    outcome = study.outcome[study.cause > 0 if study.causes else study.observed]
    continuous = continuous or bool(study.causes)
    if not continuous:
        _check_outcome_codes(outcome)
    vouched = keep_far_values or (continuous and _has_few_values(outcome))
    if not vouched and (far := find_far_values(outcome)):
        raise _far_error(arg("y"), far, outcome)
    for j, name in enumerate(study.covariates.encoding.names):
        if role := _role_copied(study, j):
            raise InputError(f"Column {name!r} of {arg('X')} {role}")
    if not keep_far_values:
        check_far_values(study, "X")


def check_far_values(sample: Sample, argument: str, study: Study | None = None) -> None:
    """Refuse far values in a sample, judged alone and then together with the study."""
    table = sample.covariates
    for j in table.encoding.numeric_columns:
        values = table.values[:, j]
        if study is not None and len(table) < len(study):  # too few to show the tail themselves
            far = find_far_values(np.r_[values, study.covariates.values[:, j]], np.nansum(values))
        else:
            far = find_far_values(values)
        # If most of a target is far, it is in other units: a matter for the check of overlap.
        if far and 0 < len(far.among(values)) <= len(values) / 2:
            raise _far_error(f"Column {table.encoding.names[j]!r} of {arg(argument)}", far, values)


def check_gaps(sample: Sample, argument: str, study: Study) -> None:
    """Refuse to impute what an arm or a sample hardly shows, and warn of a sparse column."""
    table, parts = sample.covariates, {"": np.ones(len(sample), dtype=bool)}
    if sample is study and len(study.arms) > 1:
        parts |= {f" in {study.describe_arm(a)}": study.arm == a for a in range(len(study.arms))}
    for j, missing in table.gaps.items():
        column = table.encoding.columns[j]
        name = f"Column {column.name!r} of {arg(argument)}"
        everywhere = study.covariates.values[:, j]
        for where, rows in parts.items():
            values = table.values[rows, j]
            seen = values[~np.isnan(values)]
            share = len(seen) / len(values)
            if 0 < share < 1 and (value := _only_answer(column, seen, share, everywhere)):
                raise InputError(
                    f"{name} is either {value!r} or blank{where}, so every blank would be "
                    f"imputed as {value!r}. If a blank means 'no', fill it in; otherwise leave "
                    "the column out."
                )
            if share < _SHARE_SEEN or (share < 0.5 and len(seen) < _VALUES_SEEN):
                raise InputError(
                    f"{name} has only {len(seen):,} value(s) in {len(values):,} rows{where}, too "
                    "few to impute the rest from. Supply its values, or leave it out."
                )
        if missing > len(table) / 2:
            warn_caller(
                InputWarning(
                    f"{name} is missing in {missing / len(table):.0%} of the rows, and will be "
                    "imputed. If a gap means 'none' or 'not applicable', give it a value of its "
                    "own."
                )
            )


def _only_answer(column: Column, seen: Floats, share: float, everywhere: Floats) -> str:
    """Give the one answer that a column records, if its blanks seem to stand for the other."""
    values, counts = np.unique(seen, return_counts=True)
    if len(values) > len(_YES):
        return ""
    texts = [str(column.levels[int(v)]) if column.levels else f"{v:g}" for v in values]
    yes = np.array([text.strip().casefold() in _YES for text in texts])
    commonest = texts[counts.argmax()]
    if len(values) > 1:
        strays = counts[~yes].sum() <= _SHARE_OF_STRAY_ANSWERS * len(seen)
        return commonest if strays and share < 1 - _SHARE_OF_MANY_BLANKS else ""
    # A part may well show only the commonest value, or have few gaps beside it.
    usual = np.mean(everywhere[~np.isnan(everywhere)] == seen[0])
    if share >= 1 - _SHARE_OF_STRAY_GAPS:
        return commonest if usual == 1 and yes.all() else ""
    plausible = len(seen) < _VALUES_IN_ORDER or (usual > 0.5 and share > 0.5)
    return "" if plausible and usual < 1 else commonest


def few_clusters(sample: Sample, name: str) -> list[str]:
    """Point out a sample whose variance rests on hardly any clusters."""
    if sample.clusters is None or (count := len(np.unique(sample.clusters))) >= _FEW_CLUSTERS:
        return []
    return [
        f"the {name} has only {count} clusters, too few to show its variance well (if their "
        "numbers start afresh in each stratum, give the strata too)"
    ]


def _has_few_values(outcome: Floats) -> bool:
    return len(np.unique(outcome[:_ROWS_READ])) <= 5


def _check_outcome_codes(outcome: Floats) -> None:
    if not _has_few_values(outcome):
        return
    values, counts = np.unique(outcome, return_counts=True)
    if len(values) == 2 and values.tolist() != [0, 1]:
        found = f"{values[0]:g} and {values[1]:g}"
        remedy = f", {arg('recode it as 0/1')}"
    elif len(values) > 2 and _is_binary_with_codes(values, counts):
        found = ", ".join(f"{value:g}" for value in values)
        remedy = f" and the rest are codes for missing, {arg('mark them as missing')}"
    else:
        return
    raise InputError(
        f"{arg('y')} has only the values {found}. If it is binary{remedy}; if it really is a "
        f"quantity, pass {arg('outcome_type=' + repr('continuous'))}."
    )


def _is_binary_with_codes(values: Floats, counts: Ints) -> bool:
    order = np.argsort(-counts, kind="stable")
    commonest, others = sorted(values[order[:2]]), values[order[2:]]
    rare = counts[order[2:]].sum() / counts.sum() < 0.2
    if commonest in ([0, 1], [1, 2]) and rare and ((others < 0) | (others >= 7)).all():
        return True
    # A code can be commoner than the events, so the two commonest values are not the only clue.
    answers = (values >= -1) & (values < 7)
    return values[answers].tolist() in ([0, 1], [1, 2]) and not (values[~answers] % 1).any()


def _role_copied(study: Study, j: int) -> str:
    """Say how a covariate repeats the treatment, the outcome or the clusters, if it does."""
    values = study.covariates.values[:, j]
    if study.causes and _is_status(values, study.cause):
        return f"is a copy of {arg('event')}. Leave it out."
    # A few rows rule out nearly every column cheaply.
    for rows, slack in ((slice(50), _STEPS_BACK_AMONG_FEW), (slice(None), _STEPS_BACK)):
        x, arm, y = values[rows], study.arm[rows], study.outcome[rows]
        both = ~np.isnan(x + y)
        first = np.zeros(len(study.arms))
        first[arm] = x
        treatment = (x == first[arm]).all()
        x, y = x[both], y[both]
        if study.covariates.encoding.columns[j].levels:  # which have no order but the outcome's
            codes = x.astype(np.intp)
            means = np.bincount(codes, y)[codes] / np.bincount(codes)[codes]
            x = np.unique(means.round(9), return_inverse=True)[1].astype(float)
        outcome = _in_order(x, y, slack)
        clusters = study.clusters is not None and _is_label(study, j, rows)
        if not (treatment or outcome or clusters):
            return ""
    if treatment and np.ptp(first) > 0:
        return "is a copy of the treatment, so the arms have no overlap. Leave it out."
    if outcome and _beyond_chance(x, y):
        return "is a copy of the outcome, perhaps in other units or cut in two. Leave it out."
    if clusters and len(study.cluster_labels) > 2:
        return (
            "holds the clusters' labels, and would be taken for a quantity. To adjust for the "
            f"clusters, give it {arg('a categorical type')}; otherwise leave it out."
        )
    return ""


def _is_status(values: Floats, cause: Ints) -> bool:
    """Whether the column is the same for all who ended alike, and not for all."""
    by_cause = np.zeros(cause.max() + 1)
    by_cause[cause] = values
    return bool(
        len(values) >= _ROWS_IN_ORDER and (values == by_cause[cause]).all() and np.ptp(values)
    )


def _in_order(x: Floats, y: Floats, slack: float) -> bool:
    """Whether y hardly ever falls from one value of x to the next, or hardly ever rises."""
    for signed in (x, -x):
        order = np.lexsort((y, signed))
        steps = np.diff(y[order])[np.diff(x[order]) != 0]
        if (steps < 0).sum() <= slack * (steps > 0).sum():
            return True
    return False


def _beyond_chance(x: Floats, y: Floats) -> bool:
    of_x, of_y = (np.unique(values, return_counts=True)[1] for values in (x, y))
    if len(of_y) < 2 or len(of_x) < 2:
        return False
    # The outcome is a function of the column, or the column a fine enough record of the outcome.
    cells = len(np.unique(np.column_stack([x, y]), axis=0))
    decided = cells == len(of_x) and len(y) - of_y.max() >= _ROWS_IN_ORDER
    return (x == y).all() or decided or min(len(of_x), len(of_y)) >= _VALUES_IN_ORDER


def _is_label(study: Study, j: int, rows: slice) -> bool:
    assert study.clusters is not None
    if study.covariates.encoding.columns[j].levels is not None:
        return False
    values, clusters = study.covariates.values[rows, j], study.clusters[rows]
    numbers = np.full(len(study.cluster_labels), np.nan)
    numbers[clusters] = values
    if not (values == numbers[clusters]).all():
        return False
    shown = np.unique(clusters)
    labels, numbers = [study.cluster_labels[code] for code in shown], numbers[shown]
    digits = [re.sub(r"^\D*0*(?=\d)", "", str(label)) for label in labels]
    whole = (numbers % 1 == 0).all() and len(set(numbers)) == len(numbers)
    counted = whole and np.ptp(numbers) < len(study.cluster_labels) >= _VALUES_IN_ORDER
    return bool(labels == numbers.tolist() or digits == [f"{n:.0f}" for n in numbers] or counted)


def _far_error(name: str, far: FarValues, values: Floats) -> InputError:
    return InputError(
        f"{name} has {len(far.among(values)):,} far value(s), such as {far.nearest:g}, where the "
        f"rest end at {far.edge:g}. Where they are codes, {arg('mark them as missing')}; correct "
        "typing errors and remove rows of totals; if the values are real, pass "
        f"{arg('far_values=' + repr('keep'))}."
    )
