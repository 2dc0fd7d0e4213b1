"""Encoded rows of covariates."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Data, Floats, Ints
from sktransport.samples.encoding import ColumnEncoding

_CELLS_IN_A_CHUNK = 2_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of covariates, as their encoding's values."""

    values: Floats
    encoding: ColumnEncoding

    @classmethod
    def read(cls, X: Data) -> Self:
        """Read the study's covariates, which define the encoding."""
        encoding, values = ColumnEncoding.read(X)
        return cls(values, encoding).checked("X")

    def like(self, X: Data, argument: str, refuse_new_levels: bool = True) -> Self:
        """Read other rows with this table's encoding."""
        values = self.encoding.values(X, argument, refuse_new_levels)
        return type(self)(values, self.encoding).checked(argument)

    def checked(self, argument: str) -> Self:
        """Refuse infinities."""
        for j in self._not_finite:
            if np.isinf(self.values[:, j]).any():
                raise InputError(
                    f"Column {self.encoding.names[j]!r} of {arg(argument)} contains infinity. "
                    "Correct those values or mark them as missing."
                )
        return self

    @cached_property
    def _not_finite(self) -> list[int]:
        with np.errstate(invalid="ignore", over="ignore"):
            totals = np.einsum("ij->j", self.values)
        return [int(j) for j in np.flatnonzero(~np.isfinite(totals))]

    @cached_property
    def gaps(self) -> dict[int, int]:
        """How many values each incomplete column lacks, by its position."""
        return {j: int(np.isnan(self.values[:, j]).sum()) for j in self._not_finite}

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints | slice) -> Self:
        """Select rows."""
        # np.take is faster than indexing, but would first copy a table stored by columns.
        if isinstance(rows, np.ndarray) and self.values.flags.c_contiguous:
            return type(self)(np.take(self.values, rows, axis=0), self.encoding)
        return type(self)(self.values[rows], self.encoding)

    def thinned(self, most: int) -> Self:
        """Keep at most this many rows, evenly spaced."""
        return self.take(slice(None, None, (len(self) - 1) // most + 1))

    def without(self, columns: Collection[int]) -> Self:
        """Leave out the columns at these positions."""
        kept = [j for j in range(self.values.shape[1]) if j not in columns]
        encoding = ColumnEncoding(tuple(self.encoding.columns[j] for j in kept))
        return type(self)(self.values[:, kept], encoding)

    def chunks(
        self, rows: Ints | None = None, copies: int = 1
    ) -> Iterator[tuple[Ints | slice, Self]]:
        """Go through the rows in pieces, so that a huge table is never expanded whole."""
        size = max(1, _CELLS_IN_A_CHUNK // max(1, copies * len(self.encoding.sources())))
        for start in range(0, len(self) if rows is None else len(rows), size):
            piece = slice(start, start + size) if rows is None else rows[start : start + size]
            yield piece, self.take(piece)

    def matrix(self, every_level: bool = False) -> Floats:
        """Give the numeric matrix, with indicators for categories."""
        return self.encoding.matrix(self.values, every_level)

    def indicators(self) -> list[bool]:
        """Mark the columns of the matrix, with every level, that are 0 or 1."""
        columns = zip(self.encoding.columns, self.values.T, strict=True)
        own = [bool(c.levels or np.isin(x[~np.isnan(x)], (0, 1)).all()) for c, x in columns]
        return [own[j] for j in self.encoding.sources(every_level=True)]

    def filled(self, X: Self) -> Self:
        """Fill the gaps of ``X`` with this table's medians and most frequent levels."""
        values = X.values.copy() if X.gaps else X.values
        for j in X.gaps:
            column = self.encoding.columns[j]
            median = np.nanquantile(self.values[:, j], 0.5, method="lower")
            values[np.isnan(values[:, j]), j] = column.reference if column.levels else median
        return type(self)(values, self.encoding)
