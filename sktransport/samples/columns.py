"""Read one column, from any container, as numbers or as labels."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Data, Floats, Ints

ALMOST_ZERO = 1e-70
"""pandas reads the zeros of a SAS transport file as 5e-79."""


@dataclass(frozen=True)
class Labels:
    """A column of labels: each row's position in ``levels``, or -1 where it is missing."""

    codes: Ints
    levels: tuple[Any, ...]
    declared: bool = False
    """The column had a categorical type, so even numbers in it are meant as labels."""
    ordered: bool = False

    @property
    def numeric(self) -> bool:
        """Whether every level is a number or a boolean."""
        return all(isinstance(level, Number) for level in self.levels)

    def lookup(self, values: Any) -> Floats:
        """Give each row the value of its level, and NaN where it has none."""
        return np.append(np.asarray(values, dtype=float), np.nan)[self.codes]

    def among(self, levels: Iterable[Any]) -> Ints:
        """Give each row's position in other levels; -1 where it is missing or not among them."""
        position = {level: code for code, level in enumerate(levels)}
        return np.array([*(position.get(level, -1) for level in self.levels), -1])[self.codes]


def read_column(column: Data, name: str) -> Floats | Labels:
    """Read a series, a one-dimensional array or a list; ``name`` is how errors refer to it."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        if hasattr(column, "categories"):  # a bare pandas.Categorical
            order = column.categories
            return _factorize(list(column), order, declared=True, ordered=column.ordered)
        array = as_array(column)
        if array.dtype.kind in "mM":
            raise date_error(name)
        if array.dtype.kind == "c":
            raise InputError(f"Complex data not supported, and {name} is complex.")
        return _floats(array) if array.dtype.kind in "biuf" else _read_objects(array.tolist())
    if series.dtype.is_temporal():
        raise date_error(name)
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return _floats(series.cast(nw.Float64).to_numpy())
    if isinstance(series.dtype, nw.Enum):
        return _factorize(series.to_list(), series.dtype.categories, declared=True, ordered=True)
    if series.dtype == nw.Categorical:
        return _factorize(series.to_list(), None, declared=True)
    return _read_objects(series.to_list())


def as_array(data: Data) -> np.ndarray[Any, Any]:
    """Make an array without turning the numbers in a mixed list into text."""
    if np.ma.isMaskedArray(data):
        return np.asarray(data.tolist(), dtype=object)
    array = np.asarray(data)
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" else array


def take_rows(data: Data, rows: Ints) -> Data:
    """Select rows by position, keeping a frame a frame. None stays None."""
    if data is None:
        return None
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def as_labels(column: Floats | Labels) -> Labels:
    """Treat numbers as labels too, whole ones as integers."""
    if isinstance(column, Labels):
        return column
    present = ~np.isnan(column)
    levels = np.unique(column[present])
    codes = np.where(present, np.searchsorted(levels, column), -1)
    return Labels(codes, tuple(int(v) if v.is_integer() else v for v in levels.tolist()))


def by_first_appearance(codes: Ints) -> Ints:
    """Renumber codes in the order of the rows, so that nothing depends on the labels' spelling."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def date_error(name: str) -> InputError:
    """Make the error for a column of dates."""
    return InputError(
        f"{name} holds dates or times. Turn it into a number, such as an age or the days since "
        "enrolment, or leave it out."
    )


def _floats(array: Data) -> Floats:
    values = np.array(array, dtype=float)
    values[np.abs(values) < ALMOST_ZERO] = 0
    return values


def _read_objects(values: list[Any]) -> Floats | Labels:
    labels = _factorize(values, None)
    return labels.lookup(labels.levels) if labels.numeric else labels


def _factorize(values: list[Any], order: Iterable[Any] | None, **kind: bool) -> Labels:
    try:
        position = dict.fromkeys(values, -1)
    except TypeError as error:
        raise TypeError(f"Each argument must be a string or a real number: {error}.") from None
    present = {value: None for value in position if not _is_missing(value)}
    if order is None:
        order = sorted(present, key=lambda v: (0, v) if isinstance(v, Number) else (1, str(v)))
    levels = [level for level in order if level in present]
    position.update({level: code for code, level in enumerate(levels)})
    codes = np.fromiter(map(position.__getitem__, values), np.intp, len(values))
    plain = tuple(v.item() if isinstance(v, np.generic) else v for v in levels)
    return Labels(codes, plain, **kind)


def _is_missing(value: Hashable) -> bool:
    if isinstance(value, str):
        return not value.strip()
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True
