"""The learners of a hazard: what each kind is fitted to, and how its relative hazards are read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from sktransport._messages import InputError
from sktransport._typing import Bools, Data, Floats, Ints, Learner
from sktransport.learners._fitting.parts import is_search
from sktransport.learners.models.cox import CoxRegression
from sktransport.nuisance.borrowing import let_arms_borrow
from sktransport.nuisance.crossfit import Job
from sktransport.nuisance.default_library import is_default_library, prepare
from sktransport.nuisance.folds import Folds
from sktransport.nuisance.models import Model, as_one_learner, gives_curves, is_named
from sktransport.samples.encoding import Column
from sktransport.samples.sample import Sample, Study
from sktransport.samples.table import Table

# The intervals grow in number as the cube root of the events. A classifier sees each person once in
# each, so a very large study gets fewer again.
_INTERVALS_A_ROOT, _MOST_INTERVALS = 0.6, 8
_ROWS_TIMES_INTERVALS, _INTERVALS_OF_MANY_ROWS = 400_000, 4
_FEWEST_EVENTS, _LARGE_HAZARD = 2, 0.1
_PROBABILITY_RANGE = (1e-9, 1 - 1e-6)
_CURVES_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class Exposure:
    """Each row's steps at risk of one cause, or of censoring, and whether it met that end."""

    study: Study
    steps: Ints
    event: Bools

    @classmethod
    def of(cls, study: Study, code: int) -> Self:
        """Take a cause by its code, or by 0 censoring, which has a step before the first event."""
        event = study.cause == code
        if code:
            return cls(study, study.steps, event)
        # The end of an arm's follow-up takes everyone, and would flatten the covariates' effects.
        ends = np.array([study.outcome[rows].max() for rows in study.seen.T])
        return cls(study, study.steps + event, event & (study.outcome < ends[study.arm]))

    @cached_property
    def starts(self) -> Ints:
        """The first step of each interval. They hold about as many events each."""
        most = max(_ROWS_TIMES_INTERVALS // len(self.study), _INTERVALS_OF_MANY_ROWS)
        count = min(round(_INTERVALS_A_ROOT * len(self._ends) ** (1 / 3)), _MOST_INTERVALS, most)
        cuts = self._ends[np.arange(1, count) * len(self._ends) // max(count, 1)]
        return np.unique(np.r_[0, cuts[cuts > self._ends[:1].sum()]])

    @cached_property
    def interval(self) -> Ints:
        """Each step's interval."""
        steps = np.arange(len(self.study.timeline) + 1)
        return np.searchsorted(self.starts, steps, side="right") - 1

    @cached_property
    def middles(self) -> Ints:
        """The step of each interval's middle event."""
        places = np.searchsorted(self._ends, np.append(self.starts, len(self.interval)))
        return np.asarray(self._ends[(places[:-1] + places[1:] - 1) // 2])

    @cached_property
    def n_jumps(self) -> Floats:
        """Each interval's effective number of steps with events, which ties lower."""
        counts = np.bincount(self._ends, minlength=len(self.interval))
        return np.bincount(self.interval, counts) ** 2 / np.bincount(self.interval, counts**2)

    @property
    def usual_hazard(self) -> float:
        """The share of those at risk who end so at an event's step, on average over the events."""
        leaving, ends = np.bincount(self.steps, minlength=len(self.interval) + 1), self._ends
        at_risk, tied = np.cumsum(leaving[::-1])[::-1][ends + 1], np.bincount(ends)[ends]
        return float(((tied - 1) / at_risk).sum() / max(len(ends), 1))

    @cached_property
    def in_intervals(self) -> tuple[Bools, Bools]:
        """Mark (rows, intervals) those at risk, and those who end so.

        Someone who leaves for another reason counts if they saw over half of its events.
        """
        ends = self.interval[self.steps - 1, None] == np.arange(len(self.starts))
        ends &= self.event[:, None]
        return ends | (self.steps[:, None] > self.middles), ends

    @cached_property
    def _ends(self) -> Ints:
        return np.sort(self.steps[self.event] - 1)


@dataclass(frozen=True, eq=False)
class HazardLearner:
    """No covariates: the hazard is that of the arm's Kaplan-Meier curve."""

    exposure: Exposure
    model: Model | None = None

    @staticmethod
    def of(
        exposure: Exposure, argument: str, choice: Any, seed: int, pooled: bool, borrow: bool
    ) -> "HazardLearner":
        """Prepare a library's name, a classifier or a survival model."""
        arms = exposure.study.arms if pooled or borrow else ()
        if choice is None:
            return HazardLearner(exposure)
        # Where a step takes many at once, Cox's model for discrete times is the logistic one.
        if isinstance(choice, str) and choice == "glm" and exposure.usual_hazard < _LARGE_HAZARD:
            return _Proportional(exposure, Model(argument, CoxRegression(), True, 0, arms))
        if gives_curves(choice):
            return _FromCurves(exposure, Model.of(argument, choice, 0, seed, arms))
        if not (is_named(choice) or is_classifier(as_one_learner(choice, classifier=True))):
            raise InputError(
                f"For a time to an event, {argument} models a hazard, which "
                f"{type(choice).__name__} cannot. Give a library's name, a classifier, or a model "
                "that has predict_survival_function."
            )
        model = prepare(argument, choice, 2, seed, arms)
        if borrow and len(arms) > 1:
            model = replace(model, learner=let_arms_borrow(model.learner, len(arms)))
        return _ByInterval(exposure, model, is_default_library(choice) or choice == "glm")

    @property
    def width(self) -> int:
        """How many relative hazards a row has."""
        return 1

    @property
    def shares_baseline(self) -> bool:
        """Whether all the arms have one baseline."""
        return False

    @property
    def description(self) -> str:
        """How it is fitted, for the methods."""
        words = "of the hazard" + f" in each of {self.width} intervals" * (self.width > 1)
        if len(self.exposure.study.arms) == 1 or self.model is None:
            return words
        return words + (" with the arm as a feature" if self.model.arms else " in each arm")

    def jobs(self, folds: Folds, weights: Floats | None) -> list[Job | None]:
        """List what to fit, for each arm or for all; None where there is nothing to learn from."""
        study, exposure = self.exposure.study, self.exposure
        if self.model is None:
            return [None]

        def is_informative(rows: Bools) -> bool:
            enough = np.count_nonzero(exposure.event[rows]) >= _FEWEST_EVENTS
            return bool(enough and np.ptp(exposure.steps[rows] - exposure.event[rows]))

        study = study if weights is None else replace(study, weights=weights)
        parts = [study.observed] if self.model.arms else list(study.seen.T)
        return [
            self._job(self.model, study, folds, rows)
            if all(map(is_informative, folds.training & rows & (study.survey > 0)))
            else None
            for rows in parts
        ]

    def read(self, fitted: Learner, table: Table, rows: Ints, arm: int) -> Floats:
        """Give these rows' relative hazards (intervals, rows) under an arm."""
        raise NotImplementedError

    def levels(self, relative: Floats, rows: Ints, weights: Floats) -> Floats | None:
        """Give what each arm's baseline must add up to in each interval; None for Breslow's own.

        His is right unless a learner knows its training rows, whose survivors then seem too safe.
        """
        return None

    def _job(self, model: Model, study: Study, folds: Folds, rows: Bools) -> Job:
        y = np.empty(len(study), dtype=[("event", bool), ("time", float)])
        y["event"], y["time"] = self.exposure.event, study.outcome
        return Job(model, study, y, folds.training, rows, study.arm)


@dataclass(frozen=True, eq=False)
class _Proportional(HazardLearner):
    model: Model

    @property
    def shares_baseline(self) -> bool:
        return bool(self.model.arms)

    def read(self, fitted: Learner, table: Table, rows: Ints, arm: int) -> Floats:
        designs = (self.model.design(chunk, arm) for _, chunk in table.chunks(rows))
        return np.vstack([self.model.predict(fitted, design) for design in designs]).T


@dataclass(frozen=True, eq=False)
class _ByInterval(HazardLearner):
    """A classifier of the event in each interval, among those who are at risk in it."""

    model: Model
    smooth: bool = False

    @property
    def width(self) -> int:
        return len(self.exposure.starts)

    def read(self, fitted: Learner, table: Table, rows: Ints, arm: int) -> Floats:
        chunks = table.chunks(rows, copies=self.width)
        risks = np.hstack([self._risks(fitted, chunk, arm) for _, chunk in chunks])
        return self._as_hazards(risks)

    def levels(self, relative: Floats, rows: Ints, weights: Floats) -> Floats | None:
        """Scale the learner's own risks to the training rows' events, in each interval and arm."""
        if self.smooth:
            return None
        at_risk, ends = (own[rows].T * weights[rows] for own in self.exposure.in_intervals)
        jumps, arms = self.exposure.n_jumps[:, None], self.exposure.study.members[rows]
        sums = (own @ arms for own in (ends, at_risk * (1 - (1 - relative / jumps) ** jumps)))
        found, expected = (
            self._as_hazards(own / np.maximum(at_risk @ arms, 1e-300)) for own in sums
        )
        return found / expected

    def _as_hazards(self, risks: Floats) -> Floats:
        """Give the sum of the hazards that, in an interval's equal jumps, come to each risk."""
        jumps = self.exposure.n_jumps[:, None]
        return np.asarray(-jumps * np.expm1(np.log1p(-risks.clip(*_PROBABILITY_RANGE)) / jumps))

    def _risks(self, fitted: Learner, table: Table, arm: int) -> Floats:
        """Give the risk in each interval, of those who reach it."""
        interval, person = np.indices((self.width, len(table))).reshape(2, -1)
        design = self.model.design(_with_interval(table.take(person), interval), arm)
        return self.model.predict(fitted, design)[:, -1].reshape(self.width, -1)

    def _job(self, model: Model, study: Study, folds: Folds, rows: Bools) -> Job:
        at_risk, ends = self.exposure.in_intervals
        person, interval = np.nonzero(at_risk)
        table = _with_interval(study.covariates.take(person), interval)
        groups = person if study.groups is None else study.groups[person]
        sample = Sample(table, study.survey[person], groups=groups)
        training = folds.training[:, person]
        return Job(model, sample, ends[person, interval], training, rows[person], study.arm[person])


class _FromCurves(_ByInterval):
    """A model with ``predict_survival_function``, whose curves are read where the intervals end."""

    _job = HazardLearner._job

    def levels(self, relative: Floats, rows: Ints, weights: Floats) -> Floats | None:
        """Keep the model's own."""
        return np.ones((self.width, len(self.exposure.study.arms)))

    def _risks(self, fitted: Learner, table: Table, arm: int) -> Floats:
        exposure, times = self.exposure, np.zeros(self.width)
        intervals = exposure.interval[exposure.steps[exposure.event] - 1]
        np.maximum.at(times, intervals, exposure.study.outcome[exposure.event])
        survival = []
        for start in range(0, len(table), _CURVES_AT_ONCE):
            design = self.model.design(table.take(slice(start, start + _CURVES_AT_ONCE)), arm)
            for curve in _survival_functions(fitted, design):
                survival.append(np.r_[1, curve(times.clip(*getattr(curve, "domain", (0, None))))])
        logs = np.log(np.maximum(survival, _PROBABILITY_RANGE[0])).T
        if not np.isfinite(logs).all():
            raise InputError(
                f"{self.model.argument} predicted a curve with NaN. Check its settings."
            )
        return np.asarray(-np.expm1(np.diff(logs, axis=0)))


def _survival_functions(fitted: Learner, design: Data) -> Any:
    if is_search(fitted):
        return _survival_functions(fitted.best_estimator_, design)
    if isinstance(fitted, Pipeline):
        return _survival_functions(
            fitted[-1], fitted[:-1].transform(design) if fitted[1:] else design
        )
    return fitted.predict_survival_function(design)


def _with_interval(table: Table, interval: Ints) -> Table:
    column = Column(table.encoding.spare_name("interval"), dtype="float")
    encoding = replace(table.encoding, columns=(*table.encoding.columns, column))
    return Table(np.column_stack([table.values, interval]), encoding)
