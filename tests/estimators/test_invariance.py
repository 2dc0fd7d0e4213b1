"""What must not change the answer."""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import sktransport as skt
from tests.simulated import OBSERVATIONAL, TRANSPORT, changed, run, trial, with_glms

ALL = TRANSPORT + OBSERVATIONAL


def figures(result):
    return np.array([result.estimate, result.std_error])


def messy(seed, gaps):
    """A trial with text, categorical, boolean and nullable columns, and drop-out."""
    data, rng = trial(300, 200, seed), np.random.default_rng([1, seed])
    for X in (data.X, data.X_target):
        X["site"] = rng.choice(["north", "south", "east"], len(X), p=[0.5, 0.3, 0.2])
        X["stage"] = pd.Categorical(rng.choice(["I", "II"], len(X)))
        X["female"] = X.female.astype(bool)
        X["visits"] = pd.array(rng.poisson(3, len(X)), dtype="Int64")
        if gaps:
            X.loc[rng.random(len(X)) < 0.1, "visits"] = pd.NA
            X.loc[rng.random(len(X)) < 0.05, "site"] = None
    data.y[rng.random(300) < 0.15] = np.nan
    return data


def both(data, function):
    return changed(data, X=function(data.X), X_target=function(data.X_target))


CHANGES = {
    "column order": lambda d: changed(
        d, X=d.X.iloc[:, ::-1], X_target=d.X_target.assign(extra="x")
    ),
    "units": lambda d: both(
        d, lambda X: X.assign(age=X.age * 365.25 + 20_000, score=X.score / 1e6)
    ),
    "polars": lambda d: changed(both(d, pl.from_pandas), y=pl.Series(d.y, nan_to_null=True)),
    "two libraries": lambda d: changed(d, X_target=pl.from_pandas(d.X_target)),
    "object columns": lambda d: both(d, lambda X: X.astype(object)),
    "array": lambda d: both(d, lambda X: X.to_numpy()),
    "lists": lambda d: changed(both(d, lambda X: X.to_numpy().tolist()), y=list(d.y)),
    "boolean arms": lambda d: changed(d, treatment=d.treatment == 1),
    "ordered arms": lambda d: changed(
        d, treatment=pd.Categorical.from_codes(d.treatment, ["z", "a"], ordered=True)
    ),
}


@pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
@pytest.mark.parametrize(
    ("model", "gaps"),
    [(with_glms(cls), False) for cls in ALL]
    + [
        (skt.TransportDR(n_repeats=1), False),
        (with_glms(skt.TransportTMLE, n_imputations=2), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_form_of_the_data_does_not_matter(model, gaps):
    for seed in range(2):
        data = messy(seed, gaps)
        expected = figures(run(model, data))
        for name, change in CHANGES.items():
            assert figures(run(model, change(data))) == pytest.approx(expected, rel=1e-4), name


@pytest.mark.parametrize("model", [*map(with_glms, ALL), skt.TransportDR(), skt.TMLE()], ids=repr)
def test_the_outcome_s_units_and_the_control_arm_only_rescale_the_answer(model):
    data = trial()
    expected = figures(run(model, data))
    assert figures(run(model, changed(data, y=data.y * 1e6 + 3e7))) / 1e6 == pytest.approx(
        expected, rel=1e-4
    )
    labelled = changed(data, treatment=np.array(["usual", "drug"])[data.treatment])
    flipped = run(copy.copy(model).set_params(control="drug"), labelled)
    assert figures(flipped) == pytest.approx(expected * [-1, 1], rel=1e-4)


@pytest.mark.parametrize("model", [*map(with_glms, ALL), skt.TransportDR()], ids=repr)
def test_rescaling_a_sample_s_weights_changes_nothing(model):
    data, rng = trial(), np.random.default_rng(0)
    mine, theirs = rng.gamma(3, size=400), rng.gamma(3, size=600)

    def answer(first, second, **options):
        if type(model) in TRANSPORT:
            options["sample_weight"] = theirs * second
        return figures(run(model, data, {"sample_weight": mine * first}, **options))

    assert answer(1e4, 0.01) == pytest.approx(answer(1, 1), rel=1e-5)
    if type(model) in TRANSPORT:
        assert answer(7, 7, nested=True) == pytest.approx(answer(1, 1, nested=True), rel=1e-5)


@pytest.mark.parametrize("cls", ALL)
def test_five_copies_of_each_row_as_a_cluster_change_nothing(cls):
    data, mine, theirs = trial(), np.repeat(np.arange(400), 5), np.repeat(np.arange(600), 5)
    copies = changed(
        data,
        X=data.X.iloc[mine],
        y=data.y[mine],
        treatment=data.treatment[mine],
        X_target=data.X_target.iloc[theirs],
    )
    clustered = run(
        with_glms(cls),
        copies,
        {"clusters": mine},
        **{"clusters": theirs} if cls in TRANSPORT else {},
    )
    assert figures(clustered) == pytest.approx(figures(run(with_glms(cls), data)), rel=1e-5)


@pytest.mark.parametrize("cls", [skt.TransportDR, skt.TransportTMLE, skt.AIPW, skt.TMLE])
def test_whole_weights_equal_repeated_rows_on_fixed_folds(cls):
    data = trial(confounded=True)
    counts = np.random.default_rng(0).integers(0, 4, 400)
    rows = np.repeat(np.arange(400), counts)

    def model(fold):
        splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
        if cls in TRANSPORT:  # a classifier would also see the samples' sizes
            return cls("glm", skt.EntropyBalancing(), cv=1, max_weight=None)
        return with_glms(cls, cv=splits, max_weight=None)

    weighted = run(model(np.arange(400) % 3), data, {"sample_weight": counts})
    copies = changed(data, X=data.X.iloc[rows], y=data.y[rows], treatment=data.treatment[rows])
    assert weighted.estimate == pytest.approx(run(model(rows % 3), copies).estimate)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("library", ["auto", "glm-gam-tree", "glm-step-interaction"])
def test_a_row_s_outcome_never_reaches_its_own_prediction(library, binary):
    data = trial(200, binary=binary)
    y = data.y.copy()
    y[7] = 1 - y[7] if binary else 40
    before, after = (
        run(
            skt.AIPW(library, "glm", n_repeats=2, far_values="keep"), changed(data, y=outcome)
        ).rows.initial
        for outcome in (data.y, y)
    )
    assert after[7] == pytest.approx(before[7], abs=1e-6)
    assert np.abs(after - before).max() > 1e-3


@pytest.mark.parametrize(
    "model",
    [
        skt.TransportDR(),
        skt.TransportTMLE(
            RandomForestRegressor(5), LogisticRegression(), cv=KFold(3, shuffle=True)
        ),
        skt.TransportWeighting(n_bootstrap=12),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_answer_is_the_same_at_any_n_jobs_and_changes_with_the_seed(model):
    data = trial()
    data.X_target.loc[:20, "age"] = np.nan
    serial = figures(run(model.set_params(n_imputations=2), data))
    assert figures(run(model.set_params(n_jobs=2), data)) == pytest.approx(serial, rel=1e-9)
    assert figures(run(model.set_params(n_jobs=1, random_state=1), data)) != pytest.approx(serial)


def test_the_caller_s_data_and_learners_and_the_fitted_model_are_left_alone():
    data = trial()
    data.X.loc[:20, "age"] = np.nan
    data.X_target = data.X_target.astype(float)
    data.X_target.loc[:20, "age"] = np.nan
    learner, splitter = RandomForestRegressor(3), KFold(3, shuffle=True)
    given = (data, learner, splitter)
    before = joblib.hash(copy.deepcopy(given))
    model = skt.TransportDR(learner, "glm", splitter, n_imputations=2)
    first = run(model, data)
    assert joblib.hash(copy.deepcopy(given)) == before
    model.estimate(data.X_target.assign(score=data.X_target.score + 0.2))
    data.X.loc[:, "score"], data.y[:] = 0.0, 0
    assert model.estimate(data.X_target).estimate == first.estimate


@pytest.mark.parametrize("cls", ALL)
def test_estimators_and_results_survive_pickling(cls):
    data = trial()
    result = run(model := with_glms(cls), data)
    restored = pickle.loads(pickle.dumps(model))
    assert str(restored.estimate(*[data.X_target] * (cls in TRANSPORT))) == str(result)
    assert str(pickle.loads(stored := pickle.dumps(result))) == str(result)
    assert b"sktransport.learners" not in stored
