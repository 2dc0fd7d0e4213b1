"""Split the study and the target into folds."""

import copy
import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import PredefinedSplit

from sktransport._messages import InputError, arg
from sktransport._typing import Bools, Ints
from sktransport.learners._fitting.folds import deal
from sktransport.samples.columns import by_first_appearance
from sktransport.samples.population import Population
from sktransport.samples.sample import Study
from sktransport.samples.subgroups import Case

# Any folds hide the odd row that is alone in its arm at its level.
_SHARE_HIDDEN = 0.25


@dataclass(frozen=True, eq=False)
class Folds:
    """Each row's fold, and for each fold the rows that train its models."""

    label: Ints
    training: Bools

    @classmethod
    def of(cls, label: Ints, count: int) -> Self:
        """Train each fold on the others, or a lone fold on itself."""
        return cls(label, np.not_equal.outer(np.arange(count), label) | (count == 1))

    def __len__(self) -> int:
        return len(self.training)

    def take(self, rows: Ints) -> Self:
        """Select rows; copies of a row stay in its fold."""
        return type(self)(self.label[rows], self.training[:, rows])

    def of_case(self, case: Case) -> Self:
        """Keep a subgroup's rows, to fit a model to them alone."""
        folds = self if isinstance(case.rows, slice) else self.take(case.rows)
        if untrained_arms(case.study, folds).any():
            raise InputError(
                f"There are too few rows{case.where} for the folds. Use {arg('cv=1')}."
            )
        return folds


def split_study(study: Study, cv: Any, rng: np.random.Generator) -> Folds:
    """Split by a number of folds, a splitter or a list of splits."""
    folds = (
        _deal_study(study, int(cv), rng) if isinstance(cv, Integral) else _follow(study, cv, rng)
    )
    if (untrained := untrained_arms(study, folds)).any():
        arm = int(untrained.argmax())
        raise InputError(
            f"One of the training sets that {arg('cv')} gives has no observed outcome of "
            f"{study.describe_arm(arm)}. Use {arg('cv=1')}, or merge small arms."
        )
    return folds


def untrained_arms(study: Study, folds: Folds) -> Bools:
    """Mark the arms that some training set cannot learn."""
    return np.array([not (folds.training & rows).any(axis=1).all() for rows in study.seen.T])


def split_target(
    population: Population, study: Study, folds: Folds, rng: np.random.Generator
) -> Ints:
    """Deal the target's units into the study's folds, and return each row's fold."""
    target = population.target
    assert target is not None
    if target.groups is None:
        return deal(np.zeros(len(target), dtype=np.intp), len(folds), rng)
    groups, group = np.unique(target.groups, return_inverse=True)
    label = deal(np.zeros(len(groups), dtype=np.intp), len(folds), rng)
    if population.shares_units and study.groups is not None:
        # A cluster with rows in both samples is held out of both at once.
        _, mine, theirs = np.intersect1d(groups, study.groups, return_indices=True)
        label[mine] = folds.label[theirs]
    return label[group]


def _deal_study(study: Study, count: int, rng: np.random.Generator) -> Folds:
    if count > len(study):
        raise InputError(
            f"The study has {arg('n_samples=')}{len(study)} rows, too few for "
            f"{arg(f'cv={count}')}. Use fewer folds; {arg('cv=1')} is no sample splitting."
        )
    # Never by the outcome's value, which would let it reach its own prediction.
    arm = np.where(study.observed, study.arm, len(study.arms))
    first: Ints | slice = slice(None)
    group: Ints | slice = slice(None)
    if study.groups is not None:
        # A cluster counts as the scarcest arm that it shows.
        order = np.argsort(np.r_[study.arm_units, len(study) + 1][arm], kind="stable")
        first = order[np.unique(study.groups[order], return_index=True)[1]]
        group = np.unique(study.groups, return_inverse=True)[1]
    strata = by_first_appearance(arm[first])
    if study.spread is not None:
        strata += by_first_appearance(study.spread[first]) * (len(study.arms) + 1)
    count = min(count, len(strata))
    return Folds.of(deal(strata, count, rng)[group], count)


def _follow(study: Study, cv: Any, rng: np.random.Generator) -> Folds:
    # Splits that were made beforehand index the input, rows of weight zero included.
    ready = isinstance(cv, PredefinedSplit) or not hasattr(cv, "split")
    if hasattr(cv, "split"):
        cv = copy.deepcopy(cv)
        if getattr(cv, "random_state", 0) is None:
            cv.random_state = int(rng.integers(2**31))
        with warnings.catch_warnings():
            # Whether a splitter kept the clusters whole is seen in its splits.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            cv = list(cv.split(study.covariates.values, study.arm, study.clusters))
    splits = list(cv)
    training, held_out = np.zeros((2, len(splits), study.n_given if ready else len(study)), bool)
    for fold, (train, test) in enumerate(splits):
        try:
            training[fold, train], held_out[fold, test] = True, True
        except IndexError:
            raise InputError(
                f"cv has splits that do not index the {training.shape[1]} rows of X."
            ) from None
    if ready and study.kept is not None:
        training, held_out = training[:, study.kept], held_out[:, study.kept]
    if (held_out.sum(axis=0) != 1).any():
        raise InputError(
            "The test sets of cv must hold every row exactly once, as those of KFold do. "
            "To repeat the cross-fitting, use n_repeats."
        )
    units = study.groups
    if len(splits) > 1 and any(
        (train & test if units is None else np.isin(units[test], units[train])).any()
        for train, test in zip(training, held_out, strict=True)
    ):
        raise InputError(
            "cv puts a row, or rows of one cluster, in both the training and the test set. "
            "Give a number of folds, or with clusters a splitter such as GroupKFold."
        )
    for tie in study.ties:
        codes = tie.category.codes(study.covariates)
        cells = np.where(tie.units[codes] >= 0, codes * len(study.arms) + study.arm, -1)
        hidden = sum(
            np.isin(cells[b], cells[a], invert=True).sum()
            for a, b in zip(training, held_out, strict=True)
        )
        if hidden > _SHARE_HIDDEN * len(study):
            raise InputError(
                f"cv holds out whole levels of {tie.category.name(study.covariates)!r}, which is "
                "tied to the clusters, so no model could adjust for it. Give a number of folds."
            )
    return Folds(held_out.argmax(axis=0), training)
