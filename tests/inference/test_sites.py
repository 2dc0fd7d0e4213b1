"""Sites and blocks among the covariates."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GroupKFold

import sktransport as skt
from tests.simulated import OBSERVATIONAL, TRANSPORT, changed, run, with_glms

ALL = TRANSPORT + OBSERVATIONAL
pytestmark = pytest.mark.filterwarnings("ignore::sktransport.InputWarning")


def centres(n_sites, n, seed=0, spread=2):
    """Site and age confound an effect of 2. The target favours the sites with high outcomes."""
    rng = np.random.default_rng(seed)
    site, level, age = rng.integers(n_sites, size=n), rng.normal(size=n_sites), rng.normal(size=n)
    treatment = (rng.random(n) < expit(level[site] + age / 2)) * 1
    y = spread * level[site] + age + 2 * treatment + rng.normal(size=n)
    chosen = rng.choice(site, n, p=expit(level[site]) / expit(level[site]).sum())
    return SimpleNamespace(
        X=pd.DataFrame({"age": age, "site": pd.Categorical(site)}),
        X_target=pd.DataFrame({"age": rng.normal(size=n), "site": pd.Categorical(chosen)}),
        y=y,
        treatment=treatment,
        site=site,
    )


def confounded(cls, **options):
    modelled = {"propensity_learner": "glm"} if cls in TRANSPORT else {}
    return cls(n_repeats=1, n_bootstrap=30, **modelled | options)


@pytest.mark.parametrize(("n_sites", "n"), [(12, 900), (100, 700)])
@pytest.mark.parametrize("cls", ALL)
def test_every_estimator_adjusts_for_the_site_that_it_clusters_by(cls, n_sites, n):
    data = centres(n_sites, n)
    result = run(confounded(cls), data, {"clusters": data.site})
    assert result.unadjusted.estimate > 3
    assert abs(result.estimate - 2) < 3 * result.std_error < 0.75
    assert result.difference().df < n_sites


@pytest.mark.parametrize("form", ["indicators", "wards", "cross-fitted bootstrap"])
def test_sites_are_found_in_other_forms(form):
    data, model = centres(24, 1200), skt.TMLE(n_repeats=1)
    clusters = data.site // 3 if form == "wards" else data.site
    if form == "indicators":
        data = changed(data, X=pd.get_dummies(data.X, drop_first=True).to_numpy(float))
    elif form == "cross-fitted bootstrap":
        model = skt.GFormula(cv=5, n_repeats=1, n_bootstrap=20)
    result = run(model, data, {"clusters": clusters})
    assert abs(result.estimate - 2) < 3 * result.std_error < 0.4


def test_small_sites_leave_no_bias_however_much_the_outcome_model_shrinks_them():
    errors = []
    for seed in range(40):
        data = centres(60, 300, seed, spread=1)
        results = (
            run(confounded(skt.AIPW, outcome_learner=m, propensity_learner="glm"), data)
            for m in ("glm", DummyRegressor())
        )
        errors.append([result.estimate - 2 for result in results])
    assert (np.abs(np.mean(errors, axis=0)) < 3 * stats.sem(errors)).all()


def test_weights_give_each_small_site_its_share_and_incomplete_sites_are_named():
    data = centres(100, 700)
    with pytest.warns(skt.InputWarning, match="levels of 'site' in which an arm has no outcome"):
        result = run(with_glms(skt.IPTW, max_weight=None), data)
    complete = pd.Series(data.treatment).groupby(data.site).transform("nunique") == 2
    for weights in result.rows.weights.T:
        shares = np.bincount(data.site, complete) / complete.sum()
        assert np.bincount(data.site, weights) / 700 == pytest.approx(shares)
    assert f"{1 - complete.mean():.1%} of the population" in result.methods


@pytest.mark.parametrize("cls", ALL)
def test_a_pair_matched_cluster_trial_gives_the_paired_t_test(cls):
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    y = 2 * rng.normal(size=20)[cluster // 2] + rng.normal(size=40)[cluster] + rng.normal(size=400)
    X = pd.DataFrame({"pair": pd.Categorical(cluster // 2)})
    data = SimpleNamespace(X=X, X_target=X, y=y, treatment=cluster % 2)
    differences = np.diff(y.reshape(20, 2, 10).mean(axis=2))[:, 0]
    bootstrapped = cls().cv == 1
    result = run(cls(n_repeats=1, n_bootstrap=150), data, {"clusters": cluster})
    assert result.estimate == pytest.approx(differences.mean(), abs=0.02)
    monte_carlo = 3 / np.sqrt(2 * 150) if bootstrapped else 0.1
    assert result.std_error == pytest.approx(stats.sem(differences), rel=monte_carlo)


@pytest.mark.parametrize("cls", [skt.TMLE, skt.GFormula, skt.TransportImputation])
def test_sites_that_were_assigned_whole_cannot_be_adjusted_for(cls):
    data = centres(20, 600)
    with pytest.raises(skt.InputError, match="'site'"):
        run(with_glms(cls), changed(data, treatment=data.site % 2), {"clusters": data.site})


def test_a_site_s_number_is_not_taken_for_a_quantity():
    data = centres(20, 600)
    with pytest.raises(skt.InputError, match=r"'site'.*categorical"):
        skt.TMLE().fit(data.X.assign(site=data.site), data.y, data.treatment, data.site)


def test_folds_of_whole_sites_are_refused():
    data = centres(20, 600)
    with pytest.raises(skt.InputError, match=r"'site'.*number of folds"):
        skt.TMLE(cv=GroupKFold()).fit(data.X, data.y, data.treatment, data.site)
