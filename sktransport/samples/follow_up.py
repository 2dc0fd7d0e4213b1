"""Follow-up times and how they ended, and the grid of times that curves step on."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Data, Floats, Ints
from sktransport.samples.vectors import first_row, read_labels, read_numbers

MAX_CAUSES = 10
# Modelled curves cost rows times steps.
_ROWS_TIMES_STEPS, _FEWEST_STEPS = 5_000_000, 200
_STEPS_OF_CENSORING = 200


@dataclass(frozen=True, eq=False)
class Timeline:
    """The steps of a curve. Each is one event time or, in a large study, a short run of them."""

    first: Floats
    last: Floats

    @classmethod
    def of(cls, time: Floats, cause: Ints) -> Self:
        """Give each event time a step."""
        times = np.unique(time[cause > 0])
        return cls(times, times)

    @classmethod
    def for_models(cls, time: Floats, cause: Ints) -> Self:
        """Pool a large study's event times, and add steps where many are censored between two."""
        most = max(_FEWEST_STEPS, _ROWS_TIMES_STEPS // len(time))
        first, counts = np.unique(events := time[cause > 0], return_counts=True)
        last, levels = first, np.linspace(0, 1, most // 3)
        if len(first) > most:
            # A run is short in time, in rows and in events, and a heap of ties is one of its own.
            heaps = first[counts > len(events) / most]
            edges = np.r_[levels * last[-1], heaps, np.nextafter(heaps, -1)]
            early = np.quantile(events, levels**2)  # as fine as the standard error is small
            edges = np.unique(np.r_[edges, np.quantile(time, levels), early])
            starts = np.unique(np.searchsorted(edges, first), return_index=True)[1]
            first, last = first[starts], last[np.r_[starts[1:], 0] - 1]
        # One jump for a long stretch of censoring would say that some rows cannot outlast it.
        censored = np.sort(time[(cause == 0) & (time < last[-1])])
        gap = np.searchsorted(last, censored)
        rank = np.arange(len(gap)) - np.searchsorted(gap, gap)
        stride = max(1, len(time) // _STEPS_OF_CENSORING)
        added = np.unique(censored[(rank % stride == stride - 1) & (censored < first[gap])])
        return cls(np.sort(np.r_[first, added]), np.sort(np.r_[last, added]))

    def __len__(self) -> int:
        return len(self.last)

    def steps(self, time: Floats, cause: Ints) -> Ints:
        """Count the steps at which each row is at risk; censoring follows a tied event."""
        censored = np.searchsorted((self.first + self.last) / 2, time, side="right")
        return np.where(cause > 0, np.searchsorted(self.last, time) + 1, censored)

    def passed(self, horizons: Floats) -> Floats:
        """Give the share (horizons, steps) of each step's events that came by each horizon."""
        width = np.where(self.last > self.first, self.last - self.first, np.inf)
        within = np.maximum(horizons[:, None] - self.first, 0) / width
        return np.where(horizons[:, None] >= self.last, 1.0, within)

    def time_since(self, horizons: Floats) -> Floats:
        """Give the integral of `passed`: the time that each step's events lose."""
        reached = np.minimum(horizons[:, None], self.last)
        return self.passed(horizons) * (horizons[:, None] - (self.first + reached) / 2)


def split_structured(y: Data, event: Data) -> tuple[Data, Data]:
    """Take the time and the event out of scikit-survival's ``y``; leave any other as it is."""
    if (names := getattr(getattr(y, "dtype", None), "names", None)) is None:
        return y, event
    if event is not None or len(names) != 2 or y.dtype[0].kind != "b":
        raise InputError(
            "A structured y must have two fields, a boolean event and then the time, and takes "
            f"the place of event=; its fields are {list(names)}."
        )
    return y[names[1]], y[names[0]]


def read_times(y: Data, n_rows: int, kept: Ints | None = None) -> Floats:
    """Read follow-up times."""
    remedy = "A follow-up time is a number, such as the days from the start to a date."
    time = read_numbers(y, "y", n_rows, remedy, kept)
    for wrong, what, advice in (
        (np.isnan(time), "missing", "Someone who was never followed is censored at time 0."),
        (time < 0, "negative", "Check the dates that they were computed from."),
    ):
        if wrong.any():
            raise InputError(
                f"{arg('y')} has {wrong.sum()} {what} follow-up time(s), the first at row "
                f"{first_row(wrong, kept)}. {advice}"
            )
    return time


def read_causes(
    event: Data, censored: Any, n_rows: int, kept: Ints | None = None
) -> tuple[Ints, tuple[Any, ...]]:
    """Give each row's cause, from 1 up or 0 if it was censored, and the causes' labels."""
    labels = read_labels(event, "event", n_rows, kept)
    levels = list(labels.levels)
    fractions = any(isinstance(level, float) for level in levels)
    if fractions or len(levels) > MAX_CAUSES + 1:
        raise InputError(
            f"{arg('event')} has values such as {levels[-1]!r} ({len(levels)} in all), so it looks "
            f"like a time. It says how follow-up ended, with up to {MAX_CAUSES} causes."
        )
    if censored is None and 0 not in levels and levels != [1]:
        raise InputError(
            f"{arg('event')} has the codes {levels}, none of which is the number 0. Name that of "
            f"the censored, as {arg(f'censored={levels[0]!r}')}."
            + f" If no one was censored, pass {arg('censored=0')}."
            * labels.numeric
        )
    if (censored := 0 if censored is None else censored) not in levels and not (
        censored == 0 and labels.numeric
    ):
        raise InputError(f"{arg('censored=')}{censored!r} is not among the codes, {levels}.")
    causes = tuple(level for level in levels if level != censored)
    if codes := [cause for cause in causes if isinstance(cause, Real) and cause < 0]:
        raise InputError(
            f"{arg('event')} has the code {codes[0]}, which looks like a missing status. Censor "
            "those rows at the last time that they were known to be free of the event."
        )
    return labels.among(causes) + 1, causes
