"""Sites and blocks among the covariates."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import scale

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


@pytest.mark.parametrize("form", ["indicators", "scaled", "wards", "cross-fitted bootstrap"])
def test_sites_are_found_in_other_forms(form):
    data, model = centres(24, 1200), skt.TMLE(n_repeats=1)
    clusters = data.site // 3 if form == "wards" else data.site
    if form == "indicators":
        data = changed(data, X=pd.get_dummies(data.X, drop_first=True).to_numpy(float))
    elif form == "scaled":
        data = changed(data, X=scale(pd.get_dummies(data.X).to_numpy(float)))
    elif form == "cross-fitted bootstrap":
        model = skt.GFormula(cv=5, n_repeats=1, n_bootstrap=20)
    result = run(model, data, {"clusters": clusters})
    assert abs(result.estimate - 2) < 3 * result.std_error < 0.4


@pytest.mark.monte_carlo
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


@pytest.mark.parametrize("cls", ALL)
def test_sites_that_were_assigned_whole_cannot_be_adjusted_for(cls):
    data = centres(20, 600)
    with pytest.raises(skt.InputError, match="'site'"):
        run(with_glms(cls), changed(data, treatment=data.site % 2), {"clusters": data.site})


@pytest.mark.parametrize("label", [int, "H{:02}".format, lambda site: chr(65 + site)])
def test_a_site_s_number_is_not_taken_for_a_quantity(label):
    data = centres(20, 600)
    clusters = [label(site) for site in data.site]
    with pytest.raises(skt.InputError, match=r"'site'.*categorical"):
        skt.TMLE().fit(data.X.assign(site=data.site), data.y, data.treatment, clusters)


def test_folds_of_whole_sites_are_refused():
    data = centres(20, 600)
    with pytest.raises(skt.InputError, match=r"'site'.*number of folds"):
        skt.TMLE(cv=GroupKFold()).fit(data.X, data.y, data.treatment, data.site)


def test_outcome_regression_gets_back_what_its_model_shrank():
    data = centres(100, 700)
    data = changed(data, X=data.X[["site"]])
    result = run(skt.GFormula(DummyRegressor(), n_bootstrap=2), data)
    within = pd.DataFrame({"y": data.y, "a": data.treatment})
    within -= within.groupby(data.site).transform("mean")
    assert result.estimate == pytest.approx(within.y @ within.a / (within.a @ within.a))


def test_weights_that_are_not_normalised_are_still_raked():
    data = centres(60, 600)
    result = run(with_glms(skt.AIPW, normalize_weights=False), data, {"clusters": data.site})
    assert abs(result.estimate - 2) < 3 * result.std_error < 0.5


def mostly_at_one_site(share, seed):
    rng = np.random.default_rng(seed)
    site, arm = rng.integers(12, size=600), rng.integers(2, size=600)
    y = rng.normal(size=12)[site] + arm + rng.normal(size=600)
    chosen = np.where(rng.random(1000) < share, 0, rng.integers(1, 12, size=1000))
    X, X_target = (pd.DataFrame({"site": pd.Categorical(codes)}) for codes in (site, chosen))
    return with_glms(skt.TransportDR).fit(X, y, arm, site).estimate(X_target)


@pytest.mark.monte_carlo
def test_a_site_that_weighs_much_in_the_target_does_not_hide_its_error():
    results = [mostly_at_one_site(0.45, seed) for seed in range(150)]
    spread = np.std([result.estimate for result in results], ddof=1)
    typical = np.sqrt(np.mean([result.std_error**2 for result in results]))
    assert typical == pytest.approx(spread, rel=3 / np.sqrt(150))
    assert results[0].difference().df < 5


@pytest.mark.parametrize("share", [0.8, 1])
def test_a_target_that_is_mostly_one_unit_is_refused(share):
    with pytest.raises(skt.InputError, match="at one level of 'site'"):
        mostly_at_one_site(share, 0)


def blocked(n_blocks, clusters_a_block):
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(n_blocks * clusters_a_block), 20)
    block, n = cluster // clusters_a_block, len(cluster)
    y = rng.normal(size=n)[block] + rng.normal(size=n)[cluster] / 3 + rng.normal(size=n)
    X = pd.DataFrame({"age": rng.normal(size=n), "block": pd.Categorical(block)})
    return X, y + cluster % 2, cluster % 2, cluster


@pytest.mark.parametrize("n_blocks", [5, 9])
def test_a_few_blocks_are_the_units_and_no_arm_looks_rare(n_blocks):
    result = skt.TMLE(n_repeats=1).fit(*blocked(n_blocks, 4)).estimate()
    assert result.difference().df <= n_blocks - 1
    assert result.rows.weights.max() < 3


def test_the_few_rural_clusters_of_a_trial_stay_separate_units():
    X, y, arm, cluster = blocked(20, 2)
    X = X[["age"]].assign(area=np.where(cluster < 4, "rural", "urban"))
    result = with_glms(skt.TMLE).fit(X, y, arm, cluster).estimate(by="area")
    assert result["rural"].difference().std_error > 0.2


def test_the_default_library_cannot_learn_matched_clusters_by_their_size():
    X, *rest = blocked(20, 2)
    X["size"] = np.random.default_rng(1).lognormal(size=40)[rest[-1]]
    default, glms = (skt.TMLE(m, m).fit(X, *rest).estimate() for m in ("auto", "glm"))
    assert (default.estimate, default.methods) == (glms.estimate, glms.methods)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_sites_keep_their_shares_where_raking_cannot_reach_the_targets_mean():
    data = centres(30, 600)
    X_target = data.X_target.assign(age=data.X_target.age + 2.2)
    model = skt.TransportWeighting(max_weight=None, n_bootstrap=5).fit(data.X, data.y)
    result = model.estimate(X_target)
    shares = np.bincount(data.X.site, result.rows.weights[:, 0]) / 600
    np.testing.assert_allclose(shares, np.bincount(X_target.site) / 600)
    assert np.isfinite(result.std_error)
    assert result.diagnostics.concerns


@pytest.mark.parametrize("cls", [skt.TMLE, skt.AIPW, skt.IPTW, skt.IPTWRA])
def test_the_overlap_population_of_many_small_sites_is_not_confounded(cls):
    data = centres(100, 700)
    result = run(confounded(cls), data, estimand="ATO")
    assert result.unadjusted.estimate > 3
    assert abs(result.estimate - 2) < 3 * result.std_error < 0.5
