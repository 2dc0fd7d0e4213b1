"""Fit a model on each training fold, and read each row from the fit that never saw it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
from sklearn.linear_model import LogisticRegression

from sktransport._parallel import Workers
from sktransport._typing import Bools, Floats, Ints, Learner
from sktransport.learners import GLMClassifier
from sktransport.learners._fitting.parts import final_step
from sktransport.learners._fitting.subsets import fit_subsets, shares_work
from sktransport.learners.models.density_ratio import EntropyBalancing
from sktransport.nuisance.models import Model
from sktransport.samples.recording import Rounding
from sktransport.samples.sample import Sample
from sktransport.samples.table import Table

_LINEAR = (GLMClassifier, LogisticRegression, EntropyBalancing)


@dataclass(frozen=True, eq=False)
class Job:
    """One model to fit on several training sets of a sample."""

    model: Model
    sample: Sample
    response: Floats | Ints
    training: Bools
    rows: Bools | None = None
    """The rows that can be learnt from, such as one arm's; all by default."""
    arm: Ints | None = None
    weights: Floats | None = None
    """Weights in place of the sample's own."""
    rounding: Rounding = field(default_factory=Rounding)

    def comparing_groups(self) -> "Job":
        """Round the covariates alike in all classes, unless the learner can only draw lines."""
        if isinstance(final_step(self.model.learner), _LINEAR):
            return self
        rounding = Rounding.learn(self.sample.covariates, self.response.astype(np.intp))
        sample = replace(self.sample, covariates=rounding(self.sample.covariates))
        return replace(self, sample=sample, rounding=rounding)


def run_jobs(jobs: Sequence[Job], workers: Workers) -> list[tuple[Learner, ...]]:
    """Fit every job's folds, as one task where they share work and as one each otherwise."""
    pieces = [
        [slice(None)]
        if shares_work(job.model.learner)
        else [slice(fold, fold + 1) for fold in range(len(job.training))]
        for job in jobs
    ]
    # Arrays are separate arguments so that joblib and Dask can share them between tasks.
    tasks = [
        (job.model, job.sample, job.response, job.training[piece], job.rows, job.arm, job.weights)
        for job, folds in zip(jobs, pieces, strict=True)
        for piece in folds
    ]
    done = iter(workers.map(_fit, tasks, "Fitting models"))
    return [tuple(fit for task in islice(done, len(folds)) for fit in task) for folds in pieces]


def _fit(
    model: Model,
    sample: Sample,
    response: Floats | Ints,
    training: Bools,
    usable: Bools | None,
    arm: Ints | None,
    weights: Floats | None,
) -> list[Learner]:
    weights = sample.survey if weights is None else weights
    usable = weights > 0 if usable is None else usable & (weights > 0)
    rows = slice(None) if usable.all() else np.flatnonzero(usable)
    weights = weights[rows]
    design = model.design(sample.covariates.take(rows), 0 if arm is None else arm[rows])
    try:
        fits = fit_subsets(
            model.learner,
            design,
            response[rows].astype(np.intp if model.n_classes else float),
            training[:, rows],
            sample_weight=weights / weights.mean() if np.ptp(weights) > 0 else None,
            groups=None if sample.groups is None else sample.groups[rows],
            n_jobs=1,
        )
    except Exception as error:
        error.add_note(f"This happened while fitting {model.argument}.")
        if not (model.library or sample.covariates.encoding.all_numeric):
            error.add_note(
                "Your own learner gets text columns as they are. To encode them, use "
                "make_pipeline(sktransport.learners.ColumnEncoder(), learner)."
            )
        raise
    return [fits.model(fold) for fold in range(len(training))]


@dataclass(frozen=True, eq=False)
class CrossFit:
    """A model's fits by fold. ``parts`` has one entry, or one an arm for separate arm models."""

    model: Model
    parts: tuple[tuple[Learner, ...], ...]
    every_class: bool = False
    """Whether to read each class's probability, rather than the mean of the response."""
    rounding: Rounding = field(default_factory=Rounding)

    def in_fold(self, table: Table, fold: int) -> Floats:
        """Predict with one fold's fits: a column for each arm, or for each class."""
        table = self.rounding(table)
        designs = [self.model.design(table, arm) for arm in range(len(self.model.arms) or 1)]
        predicted = [self.model.predict(part[fold], X) for part in self.parts for X in designs]
        return predicted[0] if self.every_class else np.column_stack([p[:, -1] for p in predicted])

    def predict(self, table: Table, label: Ints) -> Floats:
        """Predict each row with the fits of the fold in ``label``."""
        width = len(self.parts) * (len(self.model.arms) or 1)
        predicted = np.empty((self.model.n_classes if self.every_class else width, len(table))).T
        for fold in range(n_folds := len(self.parts[0])):
            for rows, chunk in table.chunks(np.flatnonzero(label == fold) if n_folds > 1 else None):
                predicted[rows] = self.in_fold(chunk, fold)
        return predicted

    def average(self, table: Table) -> Floats:
        """Predict new rows with the mean of all folds' fits."""
        folds = range(len(self.parts[0]))
        total = sum(self.predict(table, np.full(len(table), fold)) for fold in folds)
        return np.asarray(total / len(folds))
