"""From one row a person and period to one row a person."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sktransport._messages import InputError, InputWarning, warn_caller
from sktransport._typing import Bools, Data, Floats, Ints
from sktransport.samples.columns import Labels, as_labels, by_first_appearance, read_column
from sktransport.samples.periods import MAX_PERIODS, Period, as_frame, as_names
from sktransport.samples.vectors import read_labels, read_numbers


def from_long(
    frame: Data,
    *,
    id: Any,
    period: Any,
    treatment: Any,
    covariates: Any = None,
    followed: Any = None,
    event: Any = None,
    baseline: Any = None,
) -> tuple[Data, list[Period]]:
    """Reshape a row for each visit into a row for each person, and list its periods.

    Everyone's rows must run from the first period on, without a gap. Someone whose rows stop
    early, with no event, has dropped out: after their last row's period if its event is known to
    be 0, and otherwise during it.

    Parameters
    ----------
    frame : pandas or polars DataFrame
        One row for each person and period, in any order.
    id, period : name
        Who, and when: a number or an ordered categorical.
    treatment : name
        The treatment in that period.
    covariates : list of names, optional
        What was measured at the start of that period, before the treatment.
    followed, event : name, optional
        As in :class:`Period`.
    baseline : list of names, optional
        Columns with one value for each person, such as sex, a weight or a final outcome; the
        person's other rows may be blank. By default, all the other columns that are so.

    Returns
    -------
    wide : DataFrame
        People are in the order of their first rows. Column ``"cd4"`` in period 2 is ``"cd4_2"``.
    periods : list of Period

    Examples
    --------
    >>> import pandas as pd
    >>> visits = pd.DataFrame({"id": [1, 1, 2], "year": [1, 2, 1], "drug": [0, 1, 1]})
    >>> wide, periods = from_long(visits, id="id", period="year", treatment="drug")
    >>> list(wide.columns)
    ['id', 'drug_1', 'followed_1', 'drug_2', 'followed_2']
    """
    varying = [*as_names(covariates), treatment, *as_names(event)]
    roles = [id, period, *varying, *as_names(followed)]
    data = as_frame(frame, "frame", [*roles, *as_names(baseline)])
    if len(set(roles)) < len(roles):
        raise InputError(f"Each column has one role, but these are {roles}.")
    people = read_labels(data.get_column(id).to_native(), f"Column {id!r}", len(data))
    times = read_labels(data.get_column(period).to_native(), f"Column {period!r}", len(data))
    person = by_first_appearance(people.codes)
    rows = _place(person, people, times, period)
    if event is not None and times.numeric and len(set(np.diff(times.levels).round(9))) > 1:
        warn_caller(
            InputWarning(
                f"Column {period!r} has uneven steps, {list(times.levels)}. Check that none is "
                "skipped: horizons and restricted means will count periods, from 1."
            )
        )

    def spread(name: Any) -> Floats:
        flags = read_numbers(
            data.get_column(name).to_native(), f"Column {name!r}", len(data), "Use 0/1."
        )
        return np.append(flags, np.nan)[rows]

    here, returns = rows >= 0, np.c_[rows[:, 1:] >= 0, np.ones(len(rows), dtype=bool)]
    known = returns if event is None else ~np.isnan(spread(event))
    stays = known * 1.0 if followed is None else spread(followed) * (returns | (event is not None))
    flags = {"followed": np.where(here, stays, np.nan)}
    if event is not None:
        free = np.c_[here[:, :1], ((stays == 1) & (spread(event) == 0))[:, :-1]]
        flags["present"] = np.where(free | here, here, np.nan)

    columns = {id: _gather(data, id, rows[:, 0])}
    for name in as_names(baseline) if baseline is not None else data.columns:
        if (
            name not in roles
            and (first := _first_known(data, name, person, baseline is not None)) is not None
        ):
            columns[name] = _gather(data, name, first)
    periods = []
    for k, time in enumerate(times.levels):
        new = {f"{name}_{time}": _gather(data, name, rows[:, k]) for name in varying}
        names = {role: f"{role}_{time}" for role in flags if (flags[role] == 0).any()}
        backend = data.implementation
        new |= {
            name: nw.new_series(name, flags[role][:, k], backend=backend)
            for role, name in names.items()
        }
        if clashes := sorted(new.keys() & columns.keys()):
            raise InputError(
                f"The wide frame would have two columns named {clashes[0]!r}. Rename one."
            )
        columns |= new
        own = [f"{name}_{time}" for name in as_names(covariates)], f"{treatment}_{time}"
        periods.append(Period(*own, event=None if event is None else f"{event}_{time}", **names))
    return nw.from_dict(columns, backend=data.implementation).to_native(), periods


def _place(person: Ints, people: Labels, times: Labels, period: Any) -> Ints:
    """Give each person's row in each period, or -1."""
    if not (times.numeric or times.ordered) or len(times.levels) > MAX_PERIODS:
        raise InputError(
            f"Column {period!r} must number up to {MAX_PERIODS} periods that everyone shares, or "
            f"be an ordered categorical. It has {len(times.levels)} values, such as "
            f"{times.levels[0]!r}."
        )
    rows = np.full((person.max() + 1, len(times.levels)), -1)
    rows[person, times.codes] = np.arange(len(person))

    def refuse(wrong: Bools, what: str, when: Ints) -> None:
        if wrong.any():
            who, time = (
                people.levels[people.codes[wrong.argmax()]],
                times.levels[when[wrong.argmax()]],
            )
            raise InputError(f"Person {who!r} {what.format(f'{period} {time!r}')}")

    repeated = rows[person, times.codes] != np.arange(len(person))
    refuse(repeated, "has repeated rows for {}. Keep one.", times.codes)
    refuse(
        (times.codes > 0) & (rows[person, times.codes - 1] < 0),
        "has skipped {}. Add that row or, to treat it as drop-out, remove their later ones.",
        times.codes - 1,
    )
    return rows


def _first_known(data: Any, name: Any, person: Ints, asked: bool) -> Ints | None:
    """Give a row with each person's one value of a column; None if it varies."""
    series = data.get_column(name)
    series = series.cast(nw.String) if series.dtype.is_temporal() else series
    try:
        codes = as_labels(read_column(series.to_native(), f"Column {name!r}")).codes
    except TypeError:
        if asked:
            raise InputError(f"Column {name!r} holds lists or records, not one value.") from None
        return None
    first, known = np.full(person.max() + 1, -1), np.flatnonzero(codes >= 0)
    first[person[known]] = known
    if (codes[known] == codes[first[person[known]]]).all():
        return first
    if asked:
        raise InputError(
            f"Column {name!r} changes within a person, so it is not a baseline column."
        )
    return None


def _gather(data: Any, name: Any, rows: Ints) -> Any:
    """Take these rows of a column, with a gap for -1."""
    taken = nw.maybe_reset_index(data.select(name)[rows.clip(0)]).rename({name: "value"})
    taken = taken.with_columns(nw.new_series("here", rows >= 0, backend=data.implementation))
    return taken.select(nw.when(nw.col("here")).then(nw.col("value"))).get_column("value")
