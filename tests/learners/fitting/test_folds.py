import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sktransport.learners._fitting.folds import deal, make_splits, nested_splits

ROWS = np.arange(200)
SUBSETS = np.arange(5)[:, None] != ROWS % 5


def test_inner_training_sets_are_unions_of_few_cells():
    nested = nested_splits(10, None, ROWS, SUBSETS, None, 0, stratify=False)
    masks = np.vstack([train for train, _ in nested])
    assert len(np.unique(masks, axis=1).T) <= 50
    for subset, (train, tests) in zip(SUBSETS, nested, strict=True):
        assert_array_equal(np.sort(np.concatenate(tests)), ROWS[subset])
        for mask, test in zip(train, tests, strict=True):
            assert_array_equal(ROWS[mask], np.setdiff1d(ROWS[subset], test))


@pytest.mark.parametrize("seed", range(10))
def test_four_rows_make_four_folds(seed):
    ((_, tests),) = nested_splits(10, None, ROWS, (ROWS % 50 == 0)[None], None, seed, False)
    assert sorted(np.concatenate(tests)) == [0, 50, 100, 150]
    assert len(tests) == 4


def test_a_rare_class_is_spread_over_the_folds():
    y = ROWS < 5
    assert [y[test].sum() for _, test in make_splits(5, None, y, None, 0, True)] == [1] * 5


def test_dealing_spreads_every_stratum_evenly():
    strata = np.random.default_rng(0).integers(300, size=5_000)
    folds = deal(strata, 7, np.random.default_rng(1))
    table = np.bincount(strata * 7 + folds, minlength=2_100).reshape(300, 7)
    assert np.ptp(table, axis=1).max() == 1
    assert np.ptp(table.sum(axis=0)) == 1
    assert not np.array_equal(folds, deal(strata, 7, np.random.default_rng(2)))


@pytest.mark.parametrize(("n_rows", "n_inner", "n_fits"), [(200, 4, 10), (2005, 2, 5)])
def test_reused_folds_stay_inside_their_subset_and_serve_two(n_rows, n_inner, n_fits):
    rows = np.arange(n_rows)
    subsets = np.arange(5)[:, None] != rows % 5
    nested = nested_splits("auto", None, rows, subsets, None, 0, stratify=False)
    for subset, (training, tests) in zip(subsets, nested, strict=True):
        assert len(tests) == n_inner
        for train, test in zip(training, tests, strict=True):
            assert_array_equal(np.sort(np.r_[rows[train], test]), rows[subset])
    assert len(np.unique(np.vstack([train for train, _ in nested]), axis=0)) == n_fits


def test_auto_is_five_folds_where_the_subsets_are_not_folds():
    for subsets in (np.ones((1, 200), dtype=bool), SUBSETS[:3], SUBSETS[[0, 0, 1, 2, 3]]):
        auto, five = (nested_splits(cv, None, ROWS, subsets, None, 0, False) for cv in ("auto", 5))
        assert_array_equal([train for train, _ in auto], [train for train, _ in five])
