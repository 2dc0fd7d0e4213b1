import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, special, stats

from sktransport.datasets import make_observational, make_transport


def assert_recovers(model, coefficients):
    fit = model.fit()
    assert np.all(np.abs(fit.params - coefficients) < 4 * fit.bse)
    assert fit.bse.max() < 0.1


def logistic(y, *columns):
    return sm.GLM(y, sm.add_constant(np.column_stack(columns)), family=sm.families.Binomial())


@pytest.mark.parametrize(
    ("outcome_model", "selection_model", "mean", "effect"),
    [
        ("OR0", "PS0", 0.157, 0.836),
        ("OR0", "PS1", 0.143, 0.839),
        ("OR1", "PS0", 0.082, 1.086),
        ("OR1", "PS1", 0.078, 1.086),
    ],
)
def test_transport_truths_match_the_reference(outcome_model, selection_model, mean, effect):
    models = {"outcome_model": outcome_model, "selection_model": selection_model}
    # The reference is itself simulated, with a standard error near 0.001.
    assert make_transport(**models).truth == pytest.approx(mean, abs=0.002)
    assert make_transport(**models, trial=True).truth == pytest.approx(effect, abs=0.002)


def test_linear_truths_match_steins_lemma():
    slope, _ = integrate.quad(
        lambda z: stats.logistic.pdf(np.sqrt(3) * z) * stats.norm.pdf(z), -10, 10
    )
    shift = 2 * slope
    assert make_transport().truth == pytest.approx(-0.5 + 2 * shift, abs=1e-7)
    assert make_transport(trial=True).truth == pytest.approx(1 - shift / 2, abs=1e-7)


@pytest.mark.parametrize(("selection_model", "interaction"), [("PS0", 0), ("PS1", 0.25)])
def test_samples_differ_by_the_selection_model(selection_model, interaction):
    data = make_transport(30_000, 30_000, selection_model=selection_model, random_state=0)
    x1, x2, x3 = np.vstack([data.X, data.X_target]).T
    model = logistic(np.repeat([0, 1], 30_000), x1, x2, x3, x1 * np.sign(x2))
    assert_recovers(model, [0, 1, -1, 1, interaction])


@pytest.mark.parametrize(
    ("outcome_model", "coefficients"),
    [("OR0", [-0.5, 1, 0, 1, 1, -0.5, 0]), ("OR1", [-1, 0, 1, 1, 1, -0.5, 0.25])],
)
def test_trial_outcomes_follow_the_outcome_model(outcome_model, coefficients):
    data = make_transport(30_000, 1, outcome_model=outcome_model, trial=True, random_state=0)
    (x1, _, x3), arm = data.X.T, data.treatment
    terms = np.column_stack([x1, np.maximum(x1, 0) ** 2, x3, arm, arm * x3, arm * x3**2])
    assert_recovers(sm.OLS(data.y, sm.add_constant(terms)), coefficients)
    assert arm.mean() == pytest.approx(0.5, abs=0.01)


def test_a_single_arm_study_has_the_sizes_asked_for_and_no_treatment():
    data = make_transport(1, 7, random_state=0)
    assert (data.X.shape, data.y.shape, data.X_target.shape) == ((1, 3), (1,), (7, 3))
    assert data.treatment is None


@pytest.mark.parametrize(("design", "truth"), [("tutorial", 0.192913), ("cancer", 0.181336)])
def test_observational_truths_match_the_reference(design, truth):
    assert make_observational(design=design).truth == pytest.approx(truth, abs=1e-6)


@pytest.mark.parametrize(
    ("design", "treatment", "outcome"),
    [
        ("tutorial", [-5, 0, 0.05, 0.25, 0.6, 0.4], [-1, -0.1, 0.35, 0.25, 0.2, 0.15, 1]),
        ("cancer", [-1, 0.25, 1.5, 0.75, -0.15, 0.8], [-3, 0.05, 0, 0.75, 0.25, 0.8, 1]),
    ],
)
def test_observational_samples_follow_the_published_models(design, treatment, outcome):
    data = make_observational(400_000, design=design, random_state=0)
    product = data.X[:, 1] * data.X[:, 3]
    for model, coefficients in [
        (logistic(data.treatment, data.X, product), treatment),
        (logistic(data.y, data.X, product, data.treatment), outcome),
    ]:
        assert_recovers(model, coefficients)


def test_the_tutorial_truth_is_the_effect_in_a_large_sample():
    data = make_observational(200_000, random_state=0)
    w1, w2, w3, w4 = data.X.T
    logit = -1 - 0.1 * w1 + 0.35 * w2 + 0.25 * w3 + 0.2 * w4 + 0.15 * w2 * w4
    effect = special.expit(logit + 1) - special.expit(logit)
    assert effect.mean() == pytest.approx(data.truth, abs=4 * stats.sem(effect))


@pytest.mark.parametrize("make", [make_transport, make_observational])
@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_the_seed_decides_the_draw(make, seed):
    first, again, other = (make(random_state=seed(value)).y for value in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (make_transport, "n_study", 0),
        (make_transport, "n_target", 2.5),
        (make_transport, "outcome_model", "or1"),
        (make_transport, "selection_model", "PS2"),
        (make_observational, "n", -1),
        (make_observational, "design", ["cancer"]),
    ],
)
def test_a_bad_argument_is_named(make, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        make(**{name: value})
