"""Check the arguments that have one value a row: outcome, treatment, weights and clusters."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import column_or_1d

from sktransport._messages import InputError, arg
from sktransport._typing import Bools, Data, Floats, Ints
from sktransport.samples.columns import Labels, as_array, as_labels, read_column, take_rows
from sktransport.samples.text import check_not_numbers

MAX_ARMS = 50


def check_indexes(**inputs: Data) -> None:
    """Refuse pandas inputs whose rows are labelled differently, since rows pair by position."""
    indexes = [
        (name, data.index)
        for name, data in inputs.items()
        if nw.dependencies.is_pandas_dataframe(data) or nw.dependencies.is_pandas_series(data)
    ]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) == len(first) and not index.equals(first):
            raise InputError(
                f"The pandas indexes of {first_name} and {name} disagree, so their rows may not be "
                f"the same people. Align them ({name}.loc[{first_name}.index]), or pass "
                f"{name}.to_numpy() if the order is already right."
            )


def _as_vector(data: Data, name: str, n_rows: int, kept: Ints | None) -> Data:
    """Take one value for each of ``n_rows`` rows, or for those of them that are ``kept``."""
    if isinstance(data, str):
        raise InputError(f"{name} takes the values themselves, such as data[{data!r}], not a name.")
    if not hasattr(data, "ndim") and not nw.dependencies.is_polars_series(data):
        data = data.to_numpy() if nw.dependencies.is_pyarrow_chunked_array(data) else as_array(data)
    if len(data.shape) != 1:
        if len(data.shape) != 2 or data.shape[1] != 1:
            raise InputError(f"{name} should be a 1d array, but its shape is {data.shape}.")
        data = column_or_1d(as_array(data), warn=name == "y")
    if len(data) != n_rows:
        raise InputError(
            f"{arg(name)} has {len(data)} values, but the covariates have {n_rows} rows: "
            "their lengths are inconsistent."
        )
    return data if kept is None else take_rows(data, kept)


def read_outcome(y: Data, n_rows: int, kept: Ints | None = None) -> Floats:
    """Read the outcome, with NaN where it was not observed."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    remedy = "Code the outcome as a number, or as 0/1 with y == {level!r} (keeping gaps)."
    outcome = read_numbers(y, "y", n_rows, remedy, kept)
    if np.isnan(outcome).all():
        raise InputError(f"Every value of {arg('y')} is missing (NaN), so there is no outcome.")
    return outcome


def read_weights(sample_weight: Data, n_rows: int) -> Floats | None:
    """Read survey weights."""
    if sample_weight is None:
        return None
    weights = read_numbers(sample_weight, "sample_weight", n_rows, "Convert it to numbers.")
    for wrong, what in ((np.isnan(weights), "missing"), (weights < 0, "negative")):
        if wrong.any():
            raise InputError(
                f"{arg('sample_weight')} has {wrong.sum()} {what} value(s), the first at row "
                f"{wrong.argmax()}. Every row needs a weight of zero or more."
            )
    if not weights.any():
        raise InputError(f"{arg('sample_weight')} is all zero. Some rows need a positive weight.")
    return weights


def read_labels(
    data: Data, name: str, n_rows: int, kept: Ints | None = None, excused: Bools | bool = False
) -> Labels:
    """Read labels that every row must have, but for those ``excused``, whose code may be -1."""
    data = _as_vector(data, name, n_rows, kept)
    column = read_column(data, arg(name))
    missing = column.codes < 0 if isinstance(column, Labels) else np.isnan(column)
    if (missing := missing & ~np.asarray(excused)).any():
        raise InputError(
            f"{arg(name)} has {missing.sum()} missing value(s), the first at row "
            f"{first_row(missing, kept)}. Fill them in, or remove those rows yourself."
        )
    if isinstance(column, Labels) or (original := as_array(data)).dtype.kind == "f":
        return as_labels(column)
    # As floats, booleans would lose their names and long identifiers their last digits.
    levels = np.unique(original)
    return Labels(np.searchsorted(levels, original.ravel()), tuple(levels.tolist()))


def read_treatment(
    treatment: Data, control: Any, n_rows: int, kept: Ints | None = None
) -> tuple[Ints, tuple[Any, ...]]:
    """Return each row's arm number and the arms' labels, with the control arm first."""
    if treatment is None:
        if control is not None:
            raise InputError(f"control={control!r} names an arm, but fit was given no treatment.")
        return np.zeros(n_rows if kept is None else len(kept), dtype=np.intp), (None,)
    labels = read_labels(treatment, "treatment", n_rows, kept)
    levels = labels.levels
    if len(levels) == 1:
        raise InputError(
            f"{arg('treatment')} has only one value, {levels[0]!r}, so the other arm is empty. "
            f"For the mean of a single-arm study, leave {arg('treatment')} out."
        )
    if len(levels) == len(labels.codes) or len(levels) > MAX_ARMS:
        raise InputError(
            f"{arg('treatment')} has {len(levels)} different values in {n_rows} rows, so it looks "
            f"like an identifier or a dose. Group it into arms; the limit is {MAX_ARMS}."
        )
    if control is None:
        if not (labels.ordered or levels == tuple(range(len(levels)))):
            raise InputError(
                f"{arg('treatment')} has the labels {list(levels)}, and their order would decide "
                f"the sign of the effect. Name the reference arm with {arg('control=')}."
            )
        control = levels[0]
    if control not in levels:
        raise InputError(
            f"The arm {arg('control=')}{control!r} is empty: {arg('treatment')} has the labels "
            f"{list(levels)}."
        )
    arms = tuple(sorted(levels, key=lambda level: level != control))
    return labels.among(arms), arms


def arm_position(arms: tuple[Any, ...], label: Any) -> int:
    """Find an arm by its label."""
    if label not in arms:
        known = "there was no treatment" if len(arms) == 1 else f"the arms are {list(arms)}"
        raise InputError(f"There is no arm {label!r}: {known}.")
    return arms.index(label)


def first_row(marked: Bools, kept: Ints | None) -> int:
    """Give the first marked row's position among all that the user passed."""
    return int(marked.argmax() if kept is None else kept[marked.argmax()])


def read_numbers(
    data: Data, name: str, n_rows: int, remedy: str, kept: Ints | None = None
) -> Floats:
    """Read numbers; ``remedy`` says what to do about a level of text."""
    values = read_column(_as_vector(data, name, n_rows, kept), arg(name))
    if isinstance(values, Labels):
        check_not_numbers(values, arg(name))
        if not values.numeric:
            level = values.levels[-1]
            raise InputError(
                f"{arg(name)} holds text, such as {level!r}. {remedy.format(level=level)}"
            )
        values = values.lookup(values.levels)
    if np.isinf(values).any():
        raise InputError(
            f"{arg(name)} contains infinity, first at row {first_row(np.isinf(values), kept)}."
        )
    return values
