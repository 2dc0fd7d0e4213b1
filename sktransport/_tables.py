"""Small tables that print as text and as HTML, and need no data frame library."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Self

from sktransport._extras import require

_WIDTH = 100
# These reorder the rest of a line, numbers included.
_BIDI = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def format_number(value: float) -> str:
    """Write four significant digits, and all the digits of a large number."""
    if math.isnan(value):
        return "-"
    if value == 0 or not 1e-5 <= abs(value) < 1e12:
        return f"{value + 0:.4g}"
    return f"{value:.{max(0, 3 - math.floor(math.log10(abs(value))))}f}"


def format_p(value: float) -> str:
    """Write a p-value."""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def format_interval(limits: tuple[float, float]) -> str:
    """Write an interval."""
    return " to ".join(map(format_number, limits))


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
}
_THREE_DECIMALS = re.compile(r"(smd|variance_ratio)_(before|after)|weight|c_[yd]")


def _heading(column: str, level: float) -> str:
    heading = _HEADINGS.get(column, column.replace("_", " ").capitalize())
    return heading.replace("{level}", f"{100 * level:g}%")


def _format_cell(column: str, value: Any) -> str:
    if isinstance(value, float) and math.isnan(value):
        return "-"
    if _THREE_DECIMALS.fullmatch(column) and not isinstance(value, str):
        return f"{round(value, 3) + 0:.3f}"
    if not isinstance(value, float):
        return plain_text(str(value))
    if column == "outside_support":
        return f"{value:.1%}"
    return format_p(value) if column == "p_value" else format_number(value)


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
        headings = [_heading(column, self.level) for column in self.columns]
        body = [list(map(_format_cell, self.columns, row)) for row in self.rows]
        textual = [any(isinstance(v, str) for v in self[column]) for column in self.columns]
        return [headings, *body], textual

    def __repr__(self) -> str:
        cells, textual = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(width) if left else cell.rjust(width)
                for cell, width, left in zip(row, widths, textual, strict=True)
            ).rstrip()
            for row in cells
        )

    def _repr_html_(self) -> str:
        cells, textual = self._cells()

        def line(row: list[str], tag: str) -> str:
            aligned = zip(row, ("left" if left else "right" for left in textual), strict=True)
            inner = (f'<{tag} style="text-align:{side}">{escape(v)}</{tag}>' for v, side in aligned)
            return f"<tr>{''.join(inner)}</tr>"

        body = "".join(line(row, "td") for row in cells[1:])
        return f"<table><thead>{line(cells[0], 'th')}</thead><tbody>{body}</tbody></table>"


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
