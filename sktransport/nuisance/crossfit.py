"""Fit a model on each training fold, and read each row from the fit that never saw it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np
from sklearn.linear_model import LogisticRegression

from sktransport._parallel import Workers
from sktransport._typing import Bools, Data, Floats, Ints, Learner
from sktransport.learners import GLMClassifier
from sktransport.learners._fitting.parts import final_step
from sktransport.learners._fitting.subsets import fit_subsets, shares_work
from sktransport.learners.models.density_ratio import EntropyBalancing
from sktransport.nuisance.models import Model
from sktransport.samples.rounding import Rounding
from sktransport.samples.sample import Sample
from sktransport.samples.table import Table

_LINEAR = (GLMClassifier, LogisticRegression, EntropyBalancing)


@dataclass(frozen=True, eq=False)
class Job:
    """One model to fit on several training sets of a sample."""

    model: Model
    sample: Sample
    response: Data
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
        rounding = Rounding.learn(
            self.sample.covariates, self.response.astype(np.intp), self.sample.groups
        )
        sample = replace(self.sample, covariates=rounding(self.sample.covariates))
        return replace(self, sample=sample, rounding=rounding)


def run_jobs(jobs: Sequence[Job], workers: Workers) -> list["CrossFit"]:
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
    done = iter(workers.map(_fit, tasks, "models"))
    return [
        CrossFit(job.model, (tuple(chain(*islice(done, len(folds)))),), job.rounding)
        for job, folds in zip(jobs, pieces, strict=True)
    ]


def _fit(
    model: Model,
    sample: Sample,
    response: Data,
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
    kind = response.dtype if response.dtype.names else np.intp if model.n_classes else float
    try:
        fits = fit_subsets(
            model.learner,
            design,
            response[rows].astype(kind),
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
    rounding: Rounding

    @classmethod
    def by_arm(cls, fits: Sequence["CrossFit"]) -> "CrossFit":
        """Join the arms' separate fits."""
        return replace(fits[0], parts=tuple(fit.parts[0] for fit in fits))

    def predict(self, table: Table, label: Ints, every_class: bool = False) -> Floats:
        """Predict each row from its fold's fits: each arm's mean, or each class's probability."""
        arms = range(len(self.model.arms) or 1)
        width = self.model.n_classes if every_class else len(self.parts) * len(arms)
        predicted = np.empty((width, len(table))).T
        for fold in range(n_folds := len(self.parts[0])):
            for rows, chunk in table.chunks(np.flatnonzero(label == fold) if n_folds > 1 else None):
                designs = [self.model.design(self.rounding(chunk), arm) for arm in arms]
                found = [self.model.predict(part[fold], X) for part in self.parts for X in designs]
                predicted[rows] = found[0] if every_class else np.hstack([p[:, -1:] for p in found])
        return predicted
