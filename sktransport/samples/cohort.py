"""People followed through several periods, and the treatments that regimes give them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Bools, Data, Floats, Ints
from sktransport.samples.encoding import ColumnEncoding
from sktransport.samples.sample import Study
from sktransport.samples.table import Table
from sktransport.samples.vectors import check_indexes, read_labels

_FEW_LEFT = 10


class NoFollowersError(InputError):
    """No one follows a regime to the end."""


class Stage(NamedTuple):
    """A period, or the wait for one at whose start some people were absent."""

    period: int
    """From 0."""
    width: int
    """How many columns of the history came before its treatment."""
    column: int | None
    """Where its treatment is in the history, unless an earlier period has the same column."""
    closes: bool
    """Whether it is the period itself."""
    loss: str
    """The role of the model of who is still followed at its end."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohort(Study):
    """A study of one arm whose covariates are the baseline. Arrays have a column for each stage."""

    history: Floats
    history_encoding: ColumnEncoding
    stages: tuple[Stage, ...]
    levels: tuple[Any, ...]
    treatments: Ints
    at_risk: Bools
    stays: Bools
    """At risk at the start, and still followed at the end."""
    has_had_event: Bools
    has_baseline: bool
    has_events: bool
    whole_curves: bool = False
    """Whether the event's risk is estimated in every period."""
    regimes: tuple[Any, ...] = ()

    @property
    def over_time(self) -> bool:
        """Whether its estimates are read off curves."""
        return True

    @property
    def n_periods(self) -> int:
        """The number of periods."""
        return self.stages[-1].period + 1

    @property
    def ends(self) -> list[int]:
        """The stages at whose ends the outcome is estimated."""
        ends = [place for place, stage in enumerate(self.stages) if stage.closes]
        return ends if self.whole_curves else ends[-1:]

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The outcome's range."""
        return (0, 1) if self.binary else (np.nanmin(self.outcome), np.nanmax(self.outcome))

    def outcome_by(self, stage: int) -> Floats:
        """Give the event by the end of a stage, or the final outcome; zero where it is unknown."""
        return (
            self.has_had_event[:, stage].astype(float)
            if self.has_events
            else np.nan_to_num(self.outcome)
        )

    def outcome_clues(self) -> list[Data]:
        """Give imputation the whole history, beside the outcome."""
        later = Table(self.history, self.history_encoding)
        return [*self.at_risk.T[1:], *later.filled(later).matrix().T, *super().outcome_clues()]

    def past(
        self, stage: int, rows: Ints, assigned: Ints | None = None, treated: bool = True
    ) -> Table:
        """Give what came before a stage's treatment, as it was or with these treatments instead."""
        width, encoding = self.stages[stage].width, self.covariates.encoding
        values, kept = self.history[rows, :width], np.ones(width, dtype=bool)
        for earlier, column in enumerate(own.column for own in self.stages):
            if column is not None and column < width:
                values[:, column] = (
                    values[:, column] if assigned is None else assigned[earlier, rows]
                )
                kept[column] = treated
        columns = tuple(self.history_encoding.columns[j] for j in np.flatnonzero(kept))
        if not self.has_baseline and columns:
            return Table(values[:, kept], replace(encoding, columns=columns))
        both = np.hstack([self.covariates.values[rows], values[:, kept]])
        return Table(both, replace(encoding, columns=encoding.columns + columns))

    def assign(self, name: Any, regime: Any) -> Ints:
        """Give the treatments (stages, rows) of a regime, to everyone at risk."""
        listed = isinstance(regime, Sequence | np.ndarray) and len(regime) == self.n_periods
        if not (callable(regime) or np.isscalar(regime) or listed):
            raise InputError(
                f"Regime {name!r} must be a treatment, a function, or a list with a treatment for "
                f"each of the {self.n_periods} periods; got {regime!r}."
            )
        assigned = np.zeros(self.treatments.T.shape, dtype=np.intp)
        for place, stage in enumerate(self.stages):
            if not stage.closes:
                assigned[place] = assigned[place - 1]
                continue
            rows, k = np.flatnonzero(self.at_risk[:, place]), stage.period
            given = regime if np.isscalar(regime) or callable(regime) else regime[k]
            if callable(given):
                given = _apply(given, name, self.past(place, rows, assigned), k)
            where = f"regime {name!r} in period {k + 1}"
            labels = read_labels(
                [given] * len(rows) if np.isscalar(given) else given, where, len(rows)
            )
            if unseen := [level for level in labels.levels if level not in self.levels]:
                raise InputError(
                    f"The {where} gives the treatment {unseen[0]!r}, which no one had. The "
                    f"treatments are {list(self.levels)}."
                )
            assigned[place, rows] = labels.among(self.levels)
            absent = np.setdiff1d(assigned[place, rows], self.treatments[rows, place])
            if callable(regime) and len(absent) and len(rows) >= _FEW_LEFT:
                raise NoFollowersError(
                    f"The {where} gives the treatment {self.levels[absent[0]]!r}, which no one had "
                    "in that period."
                )
        return assigned

    def following(self, assigned: Ints) -> Bools:
        """Mark (stages, rows) those who kept to a regime and stayed, up to there or to an event."""
        kept = ~self.at_risk.T | (self.stays.T & (assigned == self.treatments.T))
        return np.logical_and.accumulate(kept)

    def check_followers(self, name: Any, follows: Bools, where: str = "") -> None:
        """Refuse a regime that no one keeps to, unless its last few followers merely ran out."""
        before = np.vstack([np.ones(len(self), dtype=bool), follows[:-1]]) & self.at_risk.T
        for stage, waiting, own in zip(self.stages, before, follows, strict=True):
            if self.count_units(own) < 2 or (
                waiting.sum() >= _FEW_LEFT and not (waiting & own).any()
            ):
                count = "Only one person, or cluster," if (waiting & own).any() else "No one"
                raise NoFollowersError(
                    f"{count} follows the regime {name!r} through period {stage.period + 1}"
                    f"{where}, so the data say nothing of it from there. Use fewer "
                    f"{arg('periods')}, or a regime nearer to what people did."
                )


def _apply(rule: Callable[[Data, int], Data], name: Any, past: Table, period: int) -> Data:
    frame = past.encoding.restore(past.values, {})
    try:
        given = rule(frame, period)
        if type(given).__name__ == "Expr":  # of polars
            given = frame.with_columns(answer=given)["answer"]
    except Exception as error:
        error.add_note(f"This happened in the rule of regime {name!r}, in period {period + 1}.")
        kinds = "KeyError", "AttributeError", "ColumnNotFoundError", "UndefinedVariableError"
        if type(error).__name__ not in kinds:
            raise
        raise InputError(
            f"The rule of regime {name!r} failed in period {period + 1}, where its index is "
            f"{period}: {str(error).partition(chr(10))[0]}. It cannot read a later column, only "
            f"those measured before that treatment: {past.encoding.names}."
        ) from error
    check_indexes(**{"past": frame, f"the answer of regime {name!r}": given})
    return given


@dataclass(frozen=True, eq=False, kw_only=True)
class Followers(Study):
    """A cohort as a result sees it: the arms are regimes, and a row may have followed several."""

    follows: Bools
    clones: Study = field(repr=False)
    """A copy of each row for each regime, with an outcome only as far as it followed."""

    @cached_property
    def seen(self) -> Bools:
        """For each row and regime, whether the row kept to it."""
        return self.follows

    @property
    def members(self) -> Bools:
        """For each row and regime, whether the row kept to it."""
        return self.follows

    @property
    def as_observed(self) -> Study:
        """The study whose plain means are the unadjusted estimates."""
        return self.clones

    def describe_arm(self, arm: int) -> str:
        """Name a regime in a message."""
        return f"regime {self.arms[arm]!r}"


def name_regimes(regimes: Any, levels: tuple[Any, ...], control: Any) -> dict[Any, Any]:
    """Put the control first. By default each treatment, kept throughout, is a regime."""
    if regimes is None:
        if control is None and levels != tuple(range(len(levels))):
            raise InputError(
                f"The treatments are {list(levels)}, and their order would decide the sign of the "
                f"effect. Give {arg('regimes')}, or name the reference with {arg('control=')}."
            )
        regimes = {level: level for level in levels}
    if not isinstance(regimes, Mapping) or not regimes:
        raise InputError(
            f"regimes must map each name to its treatments, as {{'never': 0, 'always': 1}}; "
            f"got {regimes!r}."
        )
    if control is not None and control not in regimes:
        raise InputError(f"control={control!r} is not one of the regimes, {list(regimes)}.")
    return dict(
        sorted(regimes.items(), key=lambda item: control is not None and item[0] != control)
    )
