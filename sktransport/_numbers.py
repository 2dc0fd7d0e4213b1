"""Write numbers for people to read."""

import math
from collections.abc import Iterable

_MOST_DECIMALS, _MOST_DIGITS = 12, 8


def format_number(value: float, decimals: int | None = None) -> str:
    """Write so many decimals or, by default, four significant digits and all of a large number."""
    if math.isnan(value):
        return "-"
    if abs(value) >= 1e15 or (decimals is None and abs(value) < 1e-5):
        return f"{value + 0:.4g}"
    if decimals is None:
        decimals = max(0, 3 - _magnitude(value))
    return f"{round(value, decimals) + 0:,.{decimals}f}"


def decimals_for(values: Iterable[float], errors: Iterable[float]) -> int | None:
    """Give the decimals that show two digits of the smallest error; None if no number would."""
    smallest = min((error for error in errors if 0 < error < math.inf), default=0)
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if not smallest:
        return None
    decimals = min(1 - _magnitude(smallest), _MOST_DIGITS - 1 - _magnitude(largest or smallest))
    return max(decimals, 0) if decimals <= _MOST_DECIMALS else None


def format_p(value: float) -> str:
    """Write a p-value."""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def state_p(value: float) -> str:
    """Write a p-value as a sentence would."""
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def format_interval(limits: Iterable[float], decimals: int | None = None) -> str:
    """Write an interval."""
    return " to ".join(format_number(limit, decimals) for limit in limits)


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))
