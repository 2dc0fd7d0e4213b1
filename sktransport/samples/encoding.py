"""One numeric encoding of the covariates, learnt from the study and applied to any rows."""

import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from sktransport._messages import InputError, arg
from sktransport._typing import Bools, Data, Floats, Ints
from sktransport.samples.columns import Labels, as_array, as_labels, read_column
from sktransport.samples.text import check_categories, check_not_numbers

MAX_FEATURES = 10_000
_LIBRARIES = ("pandas", "polars")


@dataclass(frozen=True)
class Column:
    """A covariate: numeric, or categorical with these levels."""

    name: Any
    levels: tuple[Any, ...] | None = None
    reference: int = 0
    """The most frequent level, which a model falls back on for a level that it has not seen."""
    dtype: Any = None
    """The type to give back to users' learners: the frame's own, or "int", "bool" or "float"."""

    def features(self, every_level: bool) -> list[int | None]:
        """List the level behind each of this column's features; None is the number itself."""
        if self.levels is None:
            return [None]
        alone = every_level or len(self.levels) == 1
        return [code for code in range(len(self.levels)) if alone or code != self.reference]


@dataclass(frozen=True)
class ColumnEncoding:
    """The covariates' names, kinds and levels.

    *Values* are one float a covariate, with categories as codes and gaps as NaN. The *matrix*
    has indicator columns in place of the codes.
    """

    columns: tuple[Column, ...]
    library: str | None = None
    """The frame library that the columns came from; None for an array."""

    @classmethod
    def learn(cls, X: Data) -> Self:
        """Learn the encoding of ``X``."""
        return cls.read(X)[0]

    @classmethod
    def read(cls, X: Data) -> tuple[Self, Floats]:
        """Learn the encoding of ``X`` and return it with a copy of the values."""
        data = _as_frame_or_array(X, "X")
        schema: dict[Any, Any]
        if isinstance(data, nw.DataFrame):
            library, schema = data.implementation.value, dict(data.schema)
        else:
            library, schema = None, {f"x{j}": None for j in range(data.shape[1])}
        if _is_plain(data):
            columns = [Column(name, dtype=_kind(dtype)) for name, dtype in schema.items()]
            values = np.array(_native(data), dtype=float, order="C")
        else:
            columns, values = [], np.empty(data.shape)
            for j, name in enumerate(schema):
                column, values[:, j] = _learn_column(name, data[:, j])
                columns.append(column)
        encoding = cls(tuple(columns), library)
        if (width := len(encoding.sources())) > MAX_FEATURES:
            raise InputError(
                f"The covariates expand to {width} columns and the limit is {MAX_FEATURES}. "
                "Leave out some covariates or merge categories."
            )
        return encoding, values

    def values(self, X: Data, argument: str = "X", refuse_new_levels: bool = False) -> Floats:
        """Encode other rows, matching columns by name; the result may be a view of ``X``."""
        if self.library and nw.dependencies.is_pandas_dataframe(X) and X.columns.has_duplicates:
            X = X.loc[:, X.columns.isin(self.names) | ~X.columns.duplicated()]
        data = self._select(_as_frame_or_array(X, argument), argument)
        if self.all_numeric and _is_plain(data):
            return np.asarray(_native(data), dtype=float)
        values = np.empty(data.shape)
        for j, column in enumerate(self.columns):
            name = f"Column {column.name!r} of {arg(argument)}"
            read = read_column(_native(data[:, j]), name)
            values[:, j] = _encode(column, read, name, refuse_new_levels)
        return values

    def new_levels(self, X: Data, rows: Ints | None) -> list[tuple[int, Any, Bools]]:
        """Find a target's levels that the study lacks: the column, the level and its rows.

        One that looks like another spelling of the study's is still refused.
        """
        data, found = self._select(_as_frame_or_array(X, "X_target"), "X_target"), []
        for j, column in enumerate(self.columns):
            if column.levels is None:
                continue
            name = f"Column {column.name!r} of {arg('X_target')}"
            labels = as_labels(read_column(_native(data[:, j]), name))
            codes = labels.codes if rows is None else labels.codes[rows]
            for code in np.unique(codes[codes >= 0]):
                if (level := labels.levels[code]) not in column.levels:
                    alone = Labels(np.zeros(1, dtype=np.intp), (level,))
                    _encode(column, alone, name, bool(_spelling_hint(level, column.levels)))
                    found.append((j, level, codes == code))
        return found

    def matrix(self, values: Floats, every_level: bool = False) -> Floats:
        """Replace category codes with indicators."""
        if self.all_numeric:
            return values
        blocks = []
        for column, codes in zip(self.columns, values.T[:, :, None], strict=True):
            if column.levels is None:
                blocks.append(codes)
            else:
                indicators = codes == np.array(column.features(every_level))
                blocks.append(np.where(np.isnan(codes), np.nan, indicators))
        return np.hstack(blocks)

    def transform(self, X: Data) -> Floats:
        """Encode rows as a matrix; a level that was not seen counts as the most frequent one."""
        return self.matrix(self.values(X))

    def restore(self, values: Floats, extra: dict[str, Floats]) -> Data:
        """Rebuild the kind of frame or array that was read, with ``extra`` columns at the end."""
        if self.library is None and self.all_numeric:
            return np.column_stack([values, *extra.values()]) if extra else values
        restored = [_decode(column, v) for column, v in zip(self.columns, values.T, strict=True)]
        if self.library is None:
            return np.column_stack([v.astype(object) for v in (*restored, *extra.values())])
        library = importlib.import_module(self.library)
        series = {
            column.name: v if column.levels is None else library.Series(list(v), dtype=column.dtype)
            for column, v in zip(self.columns, restored, strict=True)
        }
        return library.DataFrame(series | extra)

    @cached_property
    def all_numeric(self) -> bool:
        """Whether no covariate is categorical."""
        return all(column.levels is None for column in self.columns)

    @cached_property
    def numeric_columns(self) -> list[int]:
        """The positions of the covariates that are not categorical."""
        return [j for j, column in enumerate(self.columns) if column.levels is None]

    @property
    def names(self) -> list[Any]:
        """The covariates' names."""
        return [column.name for column in self.columns]

    @property
    def feature_names(self) -> list[str]:
        """The names of the matrix's columns."""
        return self.labels()

    def name_of(self, key: Any) -> Any:
        """Let the position of an array's column stand for its name."""
        position = self.library is None and isinstance(key, int | np.integer)
        return self.names[key] if position and 0 <= key < len(self.columns) else key

    def spare_name(self, wanted: str) -> Any:
        """Name a further column; scikit-learn refuses a frame in which only some names are text."""
        if not any(isinstance(name, str) for name in self.names):
            return (
                int(max((float(name) for name in self.names if isinstance(name, Real)), default=0))
                + 1
            )
        return self.spare_name(f"{wanted}_") if wanted in self.names else wanted

    def labels(self, every_level: bool = False) -> list[str]:
        """Name the matrix's columns."""
        return [
            str(column.name) if code is None else f"{column.name}={(column.levels or ())[code]}"
            for column in self.columns
            for code in column.features(every_level)
        ]

    def sources(self, every_level: bool = False) -> list[int]:
        """Give, for each column of the matrix, the position of its covariate."""
        return [j for j, column in enumerate(self.columns) for _ in column.features(every_level)]

    def _select(self, data: Any, argument: str) -> Any:
        if self.library is None or not isinstance(data, nw.DataFrame):
            if data.shape[1] != len(self.columns):
                raise InputError(
                    f"{arg(argument)} has {data.shape[1]} columns, but {len(self.columns)} were "
                    "fitted. Pass the same covariates in the same order, or use frames throughout."
                )
            return data
        if absent := [name for name in self.names if name not in data.columns]:
            raise InputError(
                f"{arg(argument)} lacks the column(s) {absent}"
                f"{_spelling_hint(absent[0], data.columns)}. "
                "Add or rename them, or leave them out of the covariates."
            )
        if data.columns == self.names:
            return data
        return data[:, [data.columns.index(name) for name in self.names]]


def _as_frame_or_array(X: Data, argument: str) -> Any:
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        if isinstance(frame, nw.LazyFrame) or frame.implementation.value not in _LIBRARIES:
            raise TypeError(f"{argument} must be a pandas or polars DataFrame, an array or a list.")
        if 0 in frame.shape:
            raise InputError(f"{arg(argument)} is empty: its shape is {frame.shape}.")
        return frame
    array = X.toarray() if issparse(X) else as_array(X)
    return check_array(array, dtype=None, ensure_all_finite=False, input_name=argument)


def _native(data: Any) -> Any:
    return data if isinstance(data, np.ndarray) else data.to_native()


def _is_plain(data: Any) -> bool:
    """Whether the whole table can become floats in one step."""
    if isinstance(data, np.ndarray):
        return data.dtype.kind in "biuf"
    return all(isinstance(d, np.dtype) and d.kind in "biuf" for d in data.to_native().dtypes)


def _kind(dtype: Any) -> str:
    if dtype is not None and dtype.is_integer():
        return "int"
    return "bool" if dtype == nw.Boolean else "float"


def _learn_column(name: Any, data: Any) -> tuple[Column, Floats]:
    native = _native(data)
    read = read_column(native, f"Column {name!r}")
    if not isinstance(read, Labels):
        return Column(name, dtype=_kind(None if native is data else data.dtype)), read
    if not read.levels:
        return Column(name, dtype="float"), read.lookup([])
    check_categories(read, f"Column {name!r}")
    present = read.codes[read.codes >= 0]
    counts = np.bincount(present)
    reference = int(present[np.argmax(counts[present])])  # ties go to the earliest row
    return Column(name, read.levels, reference, native.dtype), read.lookup(range(len(read.levels)))


def _encode(column: Column, read: Floats | Labels, name: str, refuse_new_levels: bool) -> Floats:
    if column.levels is None:
        if not isinstance(read, Labels):
            return read
        if read.numeric:
            return read.lookup(read.levels)
        check_not_numbers(read, name)
        raise InputError(
            f"{name} holds text, such as {read.levels[-1]!r}, but held numbers when fitted. "
            "Code it the same way in both."
        )
    labels = as_labels(read)
    codes = labels.among(column.levels)
    unknown = (codes < 0) & (labels.codes >= 0)
    if refuse_new_levels and unknown.any():
        new = labels.levels[labels.codes[unknown.argmax()]]
        raise InputError(
            f"{name} has the category {new!r}, which the study lacks"
            f"{_spelling_hint(new, column.levels)}. The study has {list(column.levels[:10])}. "
            f"Recode it or, to leave those people out, pass {arg('restrict=True')}."
        )
    return np.where(codes >= 0, codes, np.where(unknown, column.reference, np.nan))


def _decode(column: Column, values: Floats) -> Any:
    if column.levels is not None:
        levels = np.array([*column.levels, None], dtype=object)
        return levels[np.nan_to_num(values, nan=-1).astype(np.intp)]
    with np.errstate(invalid="ignore"):
        narrow = values.astype(column.dtype or "float")
    return narrow if np.array_equal(narrow, values) else values


def _spelling_hint(value: Any, known: Iterable[Any]) -> str:
    def fold(text: Any) -> str:
        return "".join(str(text).split()).casefold()

    for other in known:
        if fold(other) == fold(value):
            how = "type (number or text)" if str(other) == str(value) else "letter case or spaces"
            return f" ({value!r} differs from {other!r} only in {how})"
    return ""
