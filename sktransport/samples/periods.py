"""Read one row a person, with columns for each period, into a cohort."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Bools, Data, Floats, Ints
from sktransport.samples.cohort import Cohort, Stage
from sktransport.samples.columns import Labels, as_labels, read_column
from sktransport.samples.encoding import Column, ColumnEncoding
from sktransport.samples.reading import Design, read_study
from sktransport.samples.table import Table
from sktransport.samples.vectors import (
    MAX_ARMS,
    check_indexes,
    first_row,
    read_numbers,
    read_outcome,
    read_weights,
)

MAX_PERIODS = 100


@dataclass(frozen=True)
class Period:
    """The columns of one period, in the order in which they happen.

    After drop-out or an event a person's later columns are blank, but for a ``followed`` or
    ``present`` of 0, an ``event`` that stays 1, and a treatment column that periods share.

    Parameters
    ----------
    covariates : list of names, optional
        What was measured at its start, before the treatment.
    treatment : name
        The treatment then given. For one that never changes, name the same column each time.
    followed : name, optional
        1 if the person was still followed at its end, and 0 if they dropped out in it.
    event : name, optional
        1 if the event had come by its end. Every period has one, or none does.
    present : name, optional
        0 if someone who saw the last period out did not come back for this one.

    Examples
    --------
    >>> periods = [Period([f"cd4_{k}"], f"drug_{k}", event=f"dead_{k}") for k in (1, 2, 3)]
    """

    covariates: Sequence[Any] = ()
    treatment: Any = None
    followed: Any = None
    event: Any = None
    _: KW_ONLY
    present: Any = None

    def __post_init__(self) -> None:
        if self.treatment is None:
            raise InputError("A Period needs the name of its treatment column.")
        object.__setattr__(self, "covariates", tuple(as_names(self.covariates)))


def as_names(names: Any) -> list[Any]:
    """Take None, one name or several."""
    return [] if names is None else [names] if np.isscalar(names) else list(names)


def as_frame(data: Data, argument: str, names: Sequence[Any]) -> Any:
    """Refuse what is not a frame with these columns."""
    if not isinstance(frame := nw.from_native(data, pass_through=True), nw.DataFrame):
        raise TypeError(f"{argument} must be a pandas or polars DataFrame, with named columns.")
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError(f"{argument} lacks the column(s) {absent}. Add or rename them.")
    return frame


def read_cohort(
    X: Data,
    y: Data,
    baseline: Any,
    periods: Any,
    design: Design,
    continuous: bool,
) -> Cohort:
    """Check and copy the arguments of ``fit``. The regimes are yet to be set."""
    baseline = as_names(baseline)
    frame = as_frame(X, "X", _check_names(baseline, periods, y is not None))
    check_indexes(X=X, y=y, **design._asdict())
    weights = read_weights(design.sample_weight, len(frame))
    kept = np.arange(len(frame)) if weights is None else np.flatnonzero(weights)
    reader = _Reader(frame[kept], kept, periods)
    for k, period in enumerate(periods):
        reader.read(k, period)

    outcome = np.full(len(frame), np.nan)
    if y is None:
        outcome[kept] = np.where(reader.lost, np.nan, reader.ended)
    else:
        outcome[kept] = reader.read_final(read_outcome(y, len(frame), kept), periods[-1])
    covariates = frame.select(baseline) if baseline else frame.select(periods[0].treatment)
    if not baseline:
        covariates = covariates.with_columns(constant=nw.lit(0.0)).select("constant")
    weighted = None, None, design, continuous and y is not None
    study = read_study(covariates.to_native(), outcome, *weighted)
    arrays = [np.column_stack(part) for part in zip(*reader.rows, strict=True)]
    # Folds spread the first treatment, as they do a study's arms.
    spread = np.where(study.observed, arrays[0][:, 0], len(reader.levels))
    study = replace(
        study,
        sites=None,
        spread=study.spread if study.ties else spread,
        outcome_name=str(getattr(y, "name", None) or ""),
    )
    return Cohort(
        **study.parts(),
        history=np.column_stack(reader.values),
        history_encoding=ColumnEncoding(tuple(reader.columns)),
        stages=tuple(reader.stages),
        levels=reader.levels,
        treatments=arrays[0],
        at_risk=arrays[1],
        stays=arrays[2],
        has_had_event=arrays[3],
        has_baseline=bool(baseline),
        has_events=y is None,
    )


def _check_names(baseline: list[Any], periods: Any, final: bool) -> list[Any]:
    """Give the columns that are read, once each has a single role."""
    if not isinstance(periods, Sequence) or not all(isinstance(p, Period) for p in periods):
        raise TypeError(f"periods must be a list of Period; got {periods!r}.")
    if len(periods) > MAX_PERIODS:
        raise InputError(f"There are {len(periods)} periods and the limit is {MAX_PERIODS}.")
    if {period.event is None for period in periods} != {final}:
        raise InputError(
            "Give either a final outcome, as fit(X, y), or an event column in every period."
        )
    names = [*baseline, *dict.fromkeys(period.treatment for period in periods)]
    for period in periods:
        others = period.followed, period.event, period.present
        names += [*period.covariates, *(name for name in others if name is not None)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"Column {repeated[0]!r} is named twice. Each has one role in one period, and a "
            "covariate that never changes belongs in baseline alone."
        )
    return names


class _Reader:
    """Goes through the periods, keeping track of who is lost and who has had the event."""

    def __init__(self, frame: Any, kept: Ints, periods: Sequence[Period]) -> None:
        self.frame, self.kept = frame, kept
        self.lost, self.ended = np.zeros((2, len(kept)), dtype=bool)
        self.stages: list[Stage] = []
        self.rows: list[tuple[Ints, Bools, Bools, Bools]] = []
        self.columns: list[Column] = []
        self.values: list[Floats] = []
        self.treatments = {period.treatment: self._labels(period.treatment) for period in periods}
        levels = {level for labels in self.treatments.values() for level in labels.levels}
        self.levels = tuple(sorted(levels, key=lambda level: (isinstance(level, str), level)))
        if len(levels) > MAX_ARMS or len({isinstance(level, str) for level in levels}) > 1:
            raise InputError(
                f"The treatments have {len(levels)} values, such as {self.levels[0]!r} and "
                f"{self.levels[-1]!r}. Code them alike in every period, in at most "
                f"{MAX_ARMS} groups."
            )

    def read(self, k: int, period: Period) -> None:
        """Add a period's stages."""
        if period.present is not None:
            at_risk, absent = self._at_risk, self._drop_out(period.present)
            if not k:
                self._refuse(absent, period.present, "is 0 in the first period", "Leave them out.")
            if absent.any():
                self.stages.append(Stage(k, self.stages[-1].width, None, False, "censoring"))
                self.rows.append((self.rows[-1][0], at_risk, self._at_risk, self.ended))
        if not (at_risk := self._at_risk).any():
            raise InputError(f"No one is left in period {k + 1}. Use fewer {arg('periods')}.")
        if period.covariates:
            table = Table.read(self.frame.select(list(period.covariates)).to_native())
            for column, values in zip(table.encoding.columns, table.values.T, strict=True):
                advice = "Fill it in yourself, as by carrying the last value forward with a flag"
                advice += "; only the baseline is imputed" if k else ", or move it to the baseline"
                self._add(column, values, advice)

        codes, width = self.treatments[period.treatment].among(self.levels), len(self.columns)
        if new := all(column.name != period.treatment for column in self.columns):
            column = self._treatment_column(period.treatment)
            self._add(column, np.where(codes < 0, np.nan, codes), "Say what they were given")
        if period.followed is not None:
            self._drop_out(period.followed)
        stays = self._at_risk
        if period.event is not None:
            event = self._flag(period.event, stays)
            self._refuse(self.lost & ~np.isnan(event), period.event, *_AFTER_DROP_OUT)
            self._refuse(
                self.ended & (event == 0), period.event, "is 0 after the event", "Keep it 1."
            )
            self.ended = self.ended | (event == 1)
        self.stages.append(Stage(k, width, width if new else None, True, "censoring"))
        self.rows.append((codes.clip(0), at_risk, stays, self.ended))

    def read_final(self, outcome: Floats, last: Period) -> Floats:
        """Count a gap in the final outcome as drop-out in the last period."""
        self._refuse(self.lost & ~np.isnan(outcome), "y", *_AFTER_DROP_OUT)
        codes, at_risk, stays, ended = self.rows[-1]
        self.rows[-1] = codes, at_risk, stays & ~np.isnan(outcome), ended
        if last.followed is None:
            self.stages[-1] = self.stages[-1]._replace(loss="missingness")
        return outcome

    @property
    def _at_risk(self) -> Bools:
        return np.asarray(~(self.lost | self.ended))

    def _labels(self, name: Any) -> Labels:
        return as_labels(read_column(self.frame.get_column(name).to_native(), f"Column {name!r}"))

    def _treatment_column(self, name: Any) -> Column:
        """Give it every period's treatments, in a type that a rule can read as the user's own."""
        series = self.frame.get_column(name)
        dtype = series.to_native().dtype
        if not self.treatments[name].ordered:
            dtype = None if hasattr(dtype, "categories") else dtype
        elif absent := [level for level in self.levels if level not in list(dtype.categories)]:
            raise InputError(
                f"Column {name!r} is ordered, but lacks the category {absent[0]!r} of another "
                "period. Give the treatments the same categories."
            )
        levels = tuple(map(bool, self.levels)) if series.dtype == nw.Boolean else self.levels
        return Column(name, levels, 0, dtype)

    def _add(self, column: Column, values: Floats, advice: str) -> None:
        gaps, name = np.isnan(values), column.name
        advice += ". If they had left, say so with followed= or present=."
        self._refuse(gaps & self._at_risk, name, "is missing for someone still followed", advice)
        self._refuse(~gaps & self.lost, name, *_AFTER_DROP_OUT)
        self._refuse(~gaps & self.ended, name, "has a value after the event", "Leave it blank.")
        self.columns.append(column)
        self.values.append(values)

    def _drop_out(self, name: Any) -> Bools:
        flag = self._flag(name, self._at_risk)
        advice = "Someone who returns must be treated as lost from their first absence."
        self._refuse(self.lost & (flag == 1), name, "shows a return after drop-out", advice)
        leaving = self._at_risk & (flag == 0)
        self.lost = self.lost | leaving
        return np.asarray(leaving)

    def _flag(self, name: Any, needed: Bools) -> Floats:
        column = self.frame.get_column(name).to_native()
        flag = read_numbers(column, f"Column {name!r}", len(needed), "Code it as 0 and 1.")
        self._refuse(needed & np.isnan(flag), name, "is missing for someone still followed", _FLAG)
        self._refuse(~np.isin(flag, (0, 1)) & ~np.isnan(flag), name, "is neither 0 nor 1", _FLAG)
        return flag

    def _refuse(self, wrong: Bools, name: Any, what: str, advice: str) -> None:
        if wrong.any():
            raise InputError(
                f"Column {name!r} {what}, in {wrong.sum():,} row(s), the first at row "
                f"{first_row(wrong, self.kept)}. {advice}"
            )


_FLAG = "followed and present are 1 for yes and 0 for drop-out; an event is 1 once it has come."
_AFTER_DROP_OUT = (
    "has a value after drop-out",
    "Leave it blank, or check that 1 means still followed, and not censored.",
)
