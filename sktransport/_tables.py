"""Small tables that print as text and as HTML, and need no data frame library."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, Self

from sktransport._extras import require
from sktransport._numbers import decimals_for, format_number, format_p

_WIDTH = 100
# These reorder the rest of a line, numbers included.
_BIDI = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def plain_text(text: str) -> str:
    """Put text on one line, and show the characters that would drive a terminal as escapes."""
    line = " ".join(text.splitlines())
    return "".join(
        repr(c)[1:-1] if unicodedata.category(c) == "Cc" or c in _BIDI else c for c in line
    )


# A column's heading and format, where its key with spaces and four significant digits will not do.
_HEADINGS = {
    "std_error": "Std. error",
    "ci_low": "{level} CI low",
    "ci_high": "{level} CI high",
    "p_value": "p-value",
    "smd_before": "SMD before",
    "smd_after": "SMD after",
    "variance_ratio_before": "Var. ratio before",
    "variance_ratio_after": "Var. ratio after",
    "cv_risk": "CV risk",
    "sd": "SD",
    "c_y": "c_y",
    "c_d": "c_d",
    "n": "n",
}
_IN_UNITS_OF_THE_ESTIMATE = re.compile(
    r"estimate|std_error|(ci|band|interval)_(low|high)|\w+_bound"
)
_LABELS = ("arm", "subgroup", "value")
_DECIMALS = re.compile(r"[<-]?[\d,]+(\.\d+)?%?")
_THREE_DECIMALS = re.compile(r"(smd|variance_ratio)_(before|after)|weight|c_[yd]")


def _heading(column: str, level: float) -> str:
    heading = _HEADINGS.get(column, column.replace("_", " ").capitalize())
    return heading.replace("{level}", f"{100 * level:g}%")


def _format_cell(column: str, value: Any, decimals: int | None) -> str:
    if column in _LABELS or isinstance(value, bool) or not isinstance(value, int | float):
        return plain_text(str(value))
    if math.isnan(value):
        return "" if column == "p_value" else "-"
    if _THREE_DECIMALS.fullmatch(column):
        return format_number(value, 3)
    if isinstance(value, int):
        return f"{value:,}"
    if column == "outside_support":
        return f"{value:.1%}"
    if column == "p_value":
        return format_p(value)
    return format_number(value, decimals if _IN_UNITS_OF_THE_ESTIMATE.fullmatch(column) else None)


def _room_after(cells: Sequence[str]) -> list[int]:
    """Give the characters to leave after each number, so that the decimal points line up."""
    found = [_DECIMALS.fullmatch(cell) for cell in cells]
    tails = [len(match[1] or "") if match else 0 for match in found]
    most = max(tails)
    return [most - tail if match else 0 for match, tail in zip(found, tails, strict=True)]


@dataclass(frozen=True)
class Listing:
    """A table. ``table["name"]`` is a column, and iterating gives each row as a dictionary.

    Attributes
    ----------
    columns : tuple of str
        The columns' names.
    rows : tuple of tuple
        The cells.
    level : float
        The coverage of any intervals in them.
    """

    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]
    level: float = 0.95
    _decimals: tuple[int | None, ...] = field(default=(), kw_only=True, compare=False)

    @classmethod
    def of(cls, records: Iterable[Mapping[str, Any]], level: float = 0.95) -> Self:
        """Make a table from its rows.

        Parameters
        ----------
        records : iterable of mapping
            The rows, all with the same keys.
        level : float, default=0.95
            The coverage of any intervals in them.

        Returns
        -------
        Listing
        """
        rows = list(records)
        return cls._of(rows[0] if rows else (), (row.values() for row in rows), level)

    @classmethod
    def _of(cls, names: Iterable[str], rows: Iterable[Iterable[Any]], level: float = 0.95) -> Self:
        plain = (tuple(v.item() if hasattr(v, "item") else v for v in row) for row in rows)
        return cls(tuple(names), tuple(plain), level)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)

    def __getitem__(self, column: str) -> list[Any]:
        return [row[column] for row in self]

    def to_frame(self) -> Any:
        """Give the table as a pandas DataFrame."""
        return require("pandas", "pandas").DataFrame(list(self.rows), columns=list(self.columns))

    def _cells(self) -> tuple[list[list[str]], list[bool]]:
        """Give the headings and the rows as text, and which columns are set to the left."""
        decimals = self._decimals or (None,) * len(self)
        if not self._decimals and {"estimate", "std_error"} <= set(self.columns):
            errors = sorted(error for error in self["std_error"] if error > 0)
            decimals = (decimals_for(self["estimate"], errors[len(errors) // 2 :]),) * len(self)
        lines = [[_heading(column, self.level) for column in self.columns]] + [
            [_format_cell(*cell, own) for cell in zip(self.columns, row, strict=True)]
            for row, own in zip(self.rows, decimals, strict=True)
        ]
        shown = [j for j in range(len(self.columns)) if any(line[j] for line in lines[1:])]
        textual = [any(isinstance(row[j], str) for row in self.rows) for j in shown]
        return [[line[j] for j in shown] for line in lines], textual

    def _laid_out(self) -> list[list[tuple[str, bool, int]]]:
        """Give each line's cells: the text, whether it is set left, and the room after it."""
        cells, textual = self._cells()
        columns = zip(zip(*cells, strict=True), textual, strict=True)
        rooms = [[0] * len(own) if left else _room_after(own) for own, left in columns]
        return [
            list(zip(line, textual, (room[i] for room in rooms), strict=True))
            for i, line in enumerate(cells)
        ]

    def __repr__(self) -> str:
        lines = [[(v + " " * room, left) for v, left, room in line] for line in self._laid_out()]
        widths = [max(len(v) for v, _ in column) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(width) if left else cell.rjust(width)
                for (cell, left), width in zip(line, widths, strict=True)
            ).rstrip()
            for line in lines
        )

    def _repr_html_(self) -> str:
        def cell(tag: str, text: str, left: bool, room: int) -> str:
            width = room - 0.5 * ("." not in text)  # a point is half as wide as a digit
            gap = f'<span style="padding-right:{width:g}ch"></span>' if room else ""
            side = "left" if left else "right"
            return f'<{tag} style="text-align:{side}">{escape(text)}{gap}</{tag}>'

        head, *body = (
            f"<tr>{''.join(cell('td' if i else 'th', *own) for own in line)}</tr>"
            for i, line in enumerate(self._laid_out())
        )
        return f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"


Block = str | Listing | Sequence[str]
"""A paragraph, a table or a list of points."""


class Printable:
    """Prints its blocks as text, and in a notebook as HTML."""

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def summary(self) -> str:
        """Give the text that ``print`` shows."""
        return "\n".join(map(_as_text, self._blocks())).replace("\n\n\n", "\n\n").strip()

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        # The classes tell MathJax that a dollar sign in a label is not mathematics.
        body = "".join(map(_as_html, self._blocks()))
        return f'<div class="sktransport tex2jax_ignore mathjax_ignore">{body}</div>'


def _as_text(block: Block) -> str:
    if isinstance(block, Listing):
        return f"\n{block!r}\n"
    if isinstance(block, str):
        return textwrap.fill(plain_text(block), _WIDTH, subsequent_indent="  ")
    return "\n".join(
        textwrap.fill(plain_text(v), _WIDTH, initial_indent="- ", subsequent_indent="  ")
        for v in block
    )


def _as_html(block: Block) -> str:
    if isinstance(block, Listing):
        return block._repr_html_()
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    return f"<ul>{''.join(f'<li>{escape(point)}</li>' for point in block)}</ul>"
