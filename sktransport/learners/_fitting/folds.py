"""Cross-validation splits for learners: of all the rows, or inside each of many subsets."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, check_cv

from sktransport._typing import Bools, Data, Ints
from sktransport.learners._fitting.seeds import seeded_clone
from sktransport.samples.columns import by_first_appearance, take_rows

Split: TypeAlias = tuple[Ints, Ints]
"""The positions of the training rows and of the held-out rows."""
DEFAULT_FOLDS = 5  # what scikit-learn means by cv=None
_MANY_ROWS = 2_000  # beyond this, two folds are enough to weigh a few learners


def unit_codes(groups: Data, n_rows: int) -> Ints:
    """Number the independent units in order of appearance, so that their labels do not matter."""
    return np.arange(n_rows) if groups is None else by_first_appearance(groups)


def training_masks(splits: list[Split], n_rows: int) -> Bools:
    """Mark each split's training rows, one split a row."""
    masks = np.zeros((len(splits), n_rows), dtype=bool)
    for mask, (train, _) in zip(masks, splits, strict=True):
        mask[train] = True
    return masks


def deal(strata: Ints | Bools, count: int, rng: np.random.Generator) -> Ints:
    """Deal units to folds like cards, one stratum (0, 1, ...) after another; give their folds."""
    label = np.zeros(len(strata), dtype=np.intp)
    if count > 1:
        order = rng.permutation(len(strata))
        narrow = strata.astype(np.min_scalar_type(int(strata.max(initial=0))))  # sorts by radix
        label[order[np.argsort(narrow[order], kind="stable")]] = np.arange(len(strata)) % count
    return label


def make_splits(cv: Any, X: Data, y: Data, groups: Data, seed: int, stratify: bool) -> list[Split]:
    """Split all the rows by a number of folds, a splitter or a list of splits.

    A number of folds deals whole groups at random, and shrinks to the number of groups.
    """
    n_folds = _n_folds(cv, groups)
    if n_folds is None:
        splitter = seeded_clone(cv, seed) if hasattr(cv, "split") else check_cv(cv)
        rows = np.arange(len(y))
        return [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
    places = _shuffle(unit_codes(groups, len(y)), [seed, 1], y if stratify else None)
    folds = _in_turn(places, n_folds)
    return [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(folds.max() + 1)
    ]


def nested_splits(
    cv: Any, X: Data, y: Data, subsets: Bools, groups: Data, seed: int, stratify: bool
) -> list[tuple[Bools, list[Ints]]]:
    """Split each subset, without looking at any outcome outside it.

    Returns
    -------
    list of tuple
        For each subset, its splits' training masks and held-out positions, over all the rows.
    """
    n_rows, n_folds = len(y), _n_folds(cv, groups)
    if _is_auto(cv) and _are_folds(subsets):
        return _reuse_folds(subsets)
    if n_folds is not None:
        # One fold a row for all the subsets makes every training set a union of few cells, which
        # is what lets learners share work. So folds can follow y only if no subset leaves any out.
        strata = y if stratify and subsets.all() else None
        places = _shuffle(unit_codes(groups, n_rows), [seed, 2], strata)
        return [_split_by_place(subset, places, n_folds) for subset in subsets]
    if isinstance(cv, PredefinedSplit) or not hasattr(cv, "split"):
        splits = make_splits(cv, X, y, None, seed, stratify)
        return [_restrict(splits, subset) for subset in subsets]
    nested = []
    for subset in subsets:
        rows = np.flatnonzero(subset)
        own = make_splits(cv, take_rows(X, rows), y[rows], take_rows(groups, rows), seed, stratify)
        nested.append(_restrict([(rows[train], rows[test]) for train, test in own], subset))
    return nested


def _is_auto(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "auto"


def _are_folds(subsets: Bools) -> bool:
    """Whether each subset leaves out rows of its own, as the training sets of cross-fitting do."""
    left_out = ~subsets
    apart = left_out.any(axis=1).all() and left_out.sum(axis=0).max() == 1
    return bool(len(subsets) >= DEFAULT_FOLDS and apart)


def _reuse_folds(subsets: Bools) -> list[tuple[Bools, list[Ints]]]:
    """Validate each training set on its neighbours' folds.

    The fit without folds j and k then serves both j and k, which halves the work.
    """
    steps = np.array([-1, 1] if subsets.shape[1] > _MANY_ROWS else [-2, -1, 1, 2])
    others = (subsets[(k + steps) % len(subsets)] for k in range(len(subsets)))
    return [
        (subset & own, [np.flatnonzero(~rows) for rows in own])
        for subset, own in zip(subsets, others, strict=True)
    ]


def _n_folds(cv: Any, groups: Data) -> int | None:
    """The number of folds to deal, or None if ``cv`` makes its own splits."""
    if groups is not None and type(cv) in (KFold, StratifiedKFold):
        return int(cv.n_splits)  # These two would ignore the groups.
    if cv is None or _is_auto(cv):
        return DEFAULT_FOLDS
    if not isinstance(cv, Integral):
        return None
    if int(cv) < 2:
        raise ValueError(f"cv={cv} leaves no rows to validate on. Use at least 2 folds.")
    return int(cv)


def _shuffle(units: Ints, seed: list[int], y: Data) -> Ints:
    """Give each row its unit's place in a random order, in which like classes are adjacent."""
    strata = np.zeros(units.max() + 1, dtype=np.intp)
    if y is not None:
        codes = np.unique(y, return_inverse=True)[1]
        strata = np.unique(np.bincount(units, codes) / np.bincount(units), return_inverse=True)[1]
    return deal(strata, len(strata), np.random.default_rng(seed))[units]


def _in_turn(places: Ints, n_folds: int) -> Ints:
    """Give units folds in the order of their places. A lone group is split by its rows."""
    ranks = np.unique(places, return_inverse=True)[1]
    if len(ranks) < 2:
        raise ValueError(f"Cross-validation needs at least 2 rows, but n_samples={len(ranks)}.")
    return (ranks if ranks.any() else np.arange(len(ranks))) % n_folds


def _split_by_place(subset: Bools, places: Ints, n_folds: int) -> tuple[Bools, list[Ints]]:
    folds = places % n_folds
    if not np.bincount(folds[subset], minlength=n_folds).all():
        folds[subset] = _in_turn(places[subset], n_folds)
    held_out = subset & (folds == np.arange(folds[subset].max() + 1)[:, None])
    return subset & ~held_out, [np.flatnonzero(fold) for fold in held_out]


def _restrict(splits: list[Split], subset: Bools) -> tuple[Bools, list[Ints]]:
    splits = [(train[subset[train]], test[subset[test]]) for train, test in splits]
    splits = [(train, test) for train, test in splits if len(train) and len(test)]
    if not splits:
        raise ValueError("cv gave no split with both training and held-out rows.")
    return training_masks(splits, len(subset)), [test for _, test in splits]
