"""Split the study and the target into folds."""

import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Bools, Ints
from sktransport.samples.columns import by_first_appearance
from sktransport.samples.population import Population
from sktransport.samples.sample import Study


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
    usable = study.seen.T & (study.survey > 0)
    return np.array([not (folds.training & rows).any(axis=1).all() for rows in usable])


def split_target(
    population: Population, study: Study, folds: Folds, rng: np.random.Generator
) -> Ints:
    """Deal the target's units into the study's folds, and return each row's fold."""
    target = population.target
    assert target is not None
    if target.groups is None:
        if len(target) < len(folds):
            raise InputError(
                f"X_target has {len(target)} rows, too few for {len(folds)} folds. Lower cv."
            )
        return _deal(target.survey > 0, len(folds), rng)
    units, unit = np.unique(target.groups, return_inverse=True)
    label = _deal(np.bincount(unit, target.survey) > 0, len(folds), rng)
    if population.kind == "nested" and study.groups is not None:
        # A cluster with rows in both samples is held out of both at once.
        _, mine, theirs = np.intersect1d(units, study.groups, return_indices=True)
        label[mine] = folds.label[theirs]
    return label[unit]


def _deal(strata: Ints | Bools, count: int, rng: np.random.Generator) -> Ints:
    """Deal like cards, one stratum after another, so that each is spread evenly."""
    label = np.zeros(len(strata), dtype=np.intp)
    if count > 1:
        order = rng.permutation(len(strata))
        order = order[np.argsort(strata[order].astype(np.int8), kind="stable")]
        for fold in range(1, count):
            label[order[fold::count]] = fold
    return label


def _deal_study(study: Study, count: int, rng: np.random.Generator) -> Folds:
    if count > len(study):
        raise InputError(
            f"The study has {arg('n_samples=')}{len(study)} rows, too few for "
            f"{arg(f'cv={count}')}. Use fewer folds; {arg('cv=1')} is no sample splitting."
        )
    # Never by the outcome's value, which would let it reach its own prediction.
    strata = np.where(study.observed & (study.survey > 0), study.arm, len(study.arms))
    if study.clusters is None:
        first = [np.argmax(strata == code) for code in range(len(study.arms) + 1)]
        return Folds.of(_deal(np.argsort(np.argsort(first))[strata], count, rng), count)
    # A cluster counts as the scarcest arm that it shows.
    scarcity = np.r_[study.arm_units, len(study) + 1][strata]
    order = np.argsort(scarcity, kind="stable")
    scarcest = order[np.unique(study.clusters[order], return_index=True)[1]]
    count = min(count, len(scarcest))
    return Folds.of(_deal(by_first_appearance(strata[scarcest]), count, rng)[study.clusters], count)


def _follow(study: Study, cv: Any, rng: np.random.Generator) -> Folds:
    if hasattr(cv, "split"):
        cv = copy.deepcopy(cv)
        if getattr(cv, "random_state", 0) is None:
            cv.random_state = int(rng.integers(2**31))
        wanted = study.clusters is not None and cv.get_metadata_routing().consumes(
            "split", ["groups"]
        )
        cv = cv.split(study.covariates.values, study.arm, study.clusters if wanted else None)
    splits = list(cv)
    training, held_out = np.zeros((2, len(splits), len(study)), dtype=bool)
    for fold, (train, test) in enumerate(splits):
        try:
            training[fold, train], held_out[fold, test] = True, True
        except IndexError:
            raise InputError(
                f"cv has splits that do not index the {len(study)} rows of X."
            ) from None
    if (held_out.sum(axis=0) != 1).any():
        raise InputError(
            "The test sets of cv must hold every row exactly once, as those of KFold do. "
            "To repeat the cross-fitting, use n_repeats."
        )
    units = study.unit_codes
    if len(splits) > 1 and any(
        np.isin(units[test], units[train]).any()
        for train, test in zip(training, held_out, strict=True)
    ):
        raise InputError(
            "cv puts a row, or rows of one cluster, in both the training and the test set. "
            "Give a number of folds, or with clusters a splitter such as GroupKFold."
        )
    return Folds(held_out.argmax(axis=0), training)
