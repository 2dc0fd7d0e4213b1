"""The default estimate, standard error and degrees of freedom, recomputed from docs/methods.md.

Only the learners' cross-fitted predictions are taken from the package.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import sktransport as skt
from sktransport.datasets import make_observational, make_transport
from sktransport.nuisance.density_ratio import fit_classifiers, fold_labels
from sktransport.samples.population import Population
from sktransport.samples.reading import Design, read_target
from tests.simulated import run, trial, with_glms

pytestmark = pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
CONTRAST = np.array([-1, 1])


def predictions(model, X_target, clusters):
    """For each split: m and W on the study's rows, and on the population's."""
    fits = model._fitted.fits
    if X_target is None:
        return [(f.held_out.predictions, 1 / f.held_out.propensity) * 2 for f in fits]
    population = Population(
        "target", read_target(X_target, fits[0].study, Design(clusters=clusters))
    )
    classifiers = fit_classifiers(fits, population, "auto", model._fitted.settings.workers)
    shares, splits = np.bincount(fits[0].study.arm) / len(fits[0].study), []
    for fit, classifier in zip(fits, classifiers, strict=True):
        there = fit.at(population.target.covariates, fold_labels(fit, population)[1])
        own, theirs = (ratio[:, None] / shares for ratio in classifier.ratios)
        splits.append((fit.held_out.predictions, own, there.predictions, theirs))
    return splits


def by_unit(values, units):
    return np.array([values[units == unit].sum(axis=0) for unit in np.unique(units)])


def kish(units):
    sizes = np.unique(units, return_counts=True)[1]
    return sizes.sum() ** 2 / (sizes**2).sum()


def one_arm(y, own, m, W, m_all, W_all, targeted):
    """One split of one arm: the mean, both samples' contributions, and their expected powers."""
    n, n_arm, binary = len(y), own.sum(), set(y) == {0, 1}
    mean_weight, median = n / n_arm, np.sort(W_all)[(len(W_all) - 1) // 2]
    bound = max(
        max(np.sqrt(n_arm) * np.log(n_arm) / 15, 3) * mean_weight,
        min(2 * median, n_arm / 5 * mean_weight),
    )
    bounded, doubled = (np.minimum(W, k * bound) * own for k in (1, 2))
    w, w2 = bounded / bounded.mean(), doubled / doubled.mean()

    if targeted:
        m, m_all = (logit(np.clip(p, 1e-6, 1 - 1e-6)) for p in (m, m_all))
        shift = brentq(lambda e: w @ (y - expit(m + e)), -9, 9, xtol=1e-14)
        m, m_all = expit(m + shift), expit(m_all + shift)
    b, b2 = np.mean(w * (y - m)), np.mean(w2 * (y - m))

    variance = m_all * (1 - m_all) if binary else np.average((y - m - b) ** 2, weights=w)
    fourth = variance * (1 - 3 * variance) if binary else 3 * variance**2
    counted = np.minimum(W_all, bound) / max(1, bounded.mean() / 2)
    return (
        m_all.mean() + b,
        w * (y - m - b) / n,
        (m_all - m_all.mean()) / len(m_all),
        np.mean(counted * variance) / n,
        np.mean(counted**3 * fourth) / n**3,
        w2 * (y - m - b2) / n,
        2 * (b - b2),
        bound,
    )


def by_hand(splits, y, arm, units, target_units, targeted):
    figures = [
        [one_arm(y, arm == a, *(v[:, a] for v in split), targeted) for a in (0, 1)]
        for split in splits
    ]
    means, of_study, of_all, second, fourth, looser, bias, bounds = (
        np.array([[own[k] for own in split] for split in figures]) for k in range(8)
    )
    of_study, of_all, second, fourth, looser, bias = (
        v.mean(axis=0).T for v in (of_study, of_all, second, fourth, looser, bias)
    )
    found, looser = (of_study**2).sum(axis=0), (looser**2).sum(axis=0)
    inflation = np.sqrt(np.max([found, second, looser], axis=0) / found)
    sizes = np.array([kish(units[arm == a]) for a in (0, 1)])
    if target_units is None:
        samples = [(of_study * inflation + of_all, units, sizes)]
    else:
        theirs = np.full(2, kish(target_units))
        samples = [(of_study * inflation, units, sizes), (of_all, target_units, theirs)]
    parts = [
        (((by_unit(rows, codes) * np.sqrt(G / (G - 1)) @ CONTRAST) ** 2).sum(), G.min() - 1)
        for rows, codes, G in samples
    ]
    total = sum(part for part, _ in parts) + (means @ CONTRAST).var(ddof=1) / len(splits)
    total += (bias @ CONTRAST) ** 2
    satterthwaite = total**2 / sum(part**2 / df for part, df in parts)
    guarded = 3 * max(total, second.sum()) ** 2 / fourth.sum()
    return SimpleNamespace(
        estimate=(means @ CONTRAST).mean(),
        std_error=np.sqrt(total),
        df=min(satterthwaite, guarded),
        bounds=bounds,
        inflation=inflation,
        used={"predicted": (inflation**2 * found > looser * 1.001).any(), "bias": bias.any()}
        | {"doubled": (looser > np.maximum(found, second)).any()}
        | {"tails": guarded < satterthwaite, "units": satterthwaite < guarded},
    )


def case(name, seed):
    if name == "observational":
        data = make_observational(random_state=seed)
        return skt.TMLE(), data, None, None, None
    data = make_transport(600, 900, outcome_model="OR1", trial=True, random_state=seed)
    sites = np.random.default_rng(seed).geometric(0.1, 1500).clip(max=25)
    clusters = (sites[:600], sites[600:]) if name == "clustered" else (None, None)
    return skt.TransportDR(), data, data.X_target, *clusters


@pytest.mark.parametrize(
    ("name", "limit"), [("transport", "tails"), ("observational", "tails"), ("clustered", "units")]
)
def test_the_default_interval_follows_the_methods_page(name, limit):
    used = set()
    for seed in range(6):
        model, data, target, clusters, theirs = case(name, seed)
        model.fit(data.X, data.y, data.treatment, clusters)
        result = model.estimate() if target is None else model.estimate(target, clusters=theirs)
        expected = by_hand(
            predictions(model, target, theirs),
            data.y,
            data.treatment,
            np.arange(len(data.y)) if clusters is None else clusters,
            np.arange(900) if theirs is None and target is not None else theirs,
            targeted=target is None,
        )
        found, df = result.difference(), expected.df if expected.df < 200 else np.inf
        assert (found.estimate, found.std_error, found.df) == pytest.approx(
            (expected.estimate, expected.std_error, df), rel=1e-6
        )
        half = stats.t.ppf(0.975, df) * expected.std_error
        assert found.conf_int() == pytest.approx((found.estimate - half, found.estimate + half))
        assert result.workings.bounds == pytest.approx(expected.bounds)
        assert result.workings.inflation == pytest.approx(expected.inflation)
        used |= {guard for guard, active in expected.used.items() if active and df < 200}
    assert used >= {"predicted", "doubled", "bias", limit}


@pytest.mark.parametrize("form", ["plain", "clustered", "nested", "effect", "published"])
def test_the_workings_add_up_to_the_standard_error(form):
    data = trial()
    if form == "published":
        result = skt.TransportWeighting().fit(data.X, data.y, data.treatment)
        result = result.estimate(skt.TargetSummary(90, {"age": 0.5}))
    else:
        model = with_glms(skt.TransportDR, effect_learner="glm" if form == "effect" else None)
        fit = {"clusters": np.arange(400) // 20} if form == "clustered" else {}
        result = run(model, data, fit, nested=form == "nested")
    workings = result.workings
    signs = np.array([CONTRAST[column.arm] for column in workings.columns])
    estimates = workings.estimates @ signs
    variance = estimates.var() / max(len(estimates) - 1, 1)
    variance += CONTRAST @ workings.components["bound"].covariance @ CONTRAST
    for sample in workings.contributions.values():
        sums = sample.rows if sample.units is None else by_unit(sample.rows, sample.units)
        variance += ((sums * np.sqrt(sample.correction) @ signs) ** 2).sum()
    assert (estimates.mean(), np.sqrt(variance)) == pytest.approx(
        (result.estimate, result.std_error)
    )


def test_the_components_add_up_after_imputation_and_the_bootstrap():
    data = trial()
    data.X.loc[:40, "age"] = np.nan
    result = run(with_glms(skt.IPTW, n_imputations=3), data)
    components = result.workings.components
    assert sum(c.covariance for c in components.values()) == pytest.approx(result.covariance)
    assert components["imputations"].df == pytest.approx([2, 2])
    assert components["bootstrap"].covariance.trace() > 0
    components["bootstrap"].covariance[:] = 0
    assert result.workings.components["bootstrap"].covariance.trace() > 0


@pytest.mark.parametrize(("n_gaps", "n_ratios"), [(20, 1), (21, 400)])
def test_a_target_with_few_gaps_has_one_density_ratio_and_all_its_uncertainty(n_gaps, n_ratios):
    rng, fitted = np.random.default_rng(0), []

    class Counted(LogisticRegression):
        def fit(self, X, y):
            fitted.append(len(X))
            return super().fit(X, y)

    X, X_target = rng.normal(size=(2, 400, 1))
    X_target[:n_gaps] = np.nan
    model = skt.TransportDR("glm", Counted(), cv=1, n_imputations=400)
    result = model.fit(X, 3 * X[:, 0] + 0.2 * rng.normal(size=400)).estimate(X_target)
    assert len(fitted) == n_ratios
    known = 3 * X_target[n_gaps:, 0]
    assert result.estimate == pytest.approx(known.mean(), abs=0.04)
    # What the gaps add to the variance of a mean, within three standard errors of 400 draws.
    between = result.workings.components["imputations"].covariance.item()
    assert between == pytest.approx(known.var() * (1 / len(known) - 1 / 400), rel=0.21)
