import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

import sktransport as skt
from tests.simulated import changed, run, trial, with_glms

pytestmark = pytest.mark.parametrize("fluctuation", ["weighted", "covariate"])


@pytest.mark.parametrize("estimand", ["ATE", "ATT", "ATC"])
@pytest.mark.parametrize("binary", [False, True])
def test_influence_values_average_zero_and_the_mean_is_the_plug_in(fluctuation, estimand, binary):
    data = trial(binary=binary, confounded=True)
    result = run(with_glms(skt.TMLE, fluctuation=fluctuation, n_repeats=1), data, estimand=estimand)
    rows = result.rows
    members = {"ATE": data.treatment >= 0, "ATT": data.treatment == 1, "ATC": data.treatment == 0}
    assert np.abs((rows.weights * (data.y[:, None] - rows.targeted)).mean(axis=0)).max() < 1e-10
    assert np.abs(rows.influence.mean(axis=0)).max() < 1e-10
    assert np.diff(rows.targeted[members[estimand]]).mean() == pytest.approx(result.estimate)
    if estimand == "ATT":
        assert result.mean(1).estimate == pytest.approx(data.y[data.treatment == 1].mean())


@pytest.mark.parametrize("cls", [skt.TMLE, skt.TransportTMLE])
@pytest.mark.parametrize("outcome", ["skewed", "proportion"])
@pytest.mark.parametrize("learner", ["glm", DummyRegressor(strategy="constant", constant=-1e4)])
def test_targeted_predictions_stay_within_the_outcome_s_range(fluctuation, cls, outcome, learner):
    data = trial(confounded=True)
    y = np.exp(data.y / 1.5) if outcome == "skewed" else np.clip(data.y / 6, 0, 1)
    result = run(cls(learner, "glm", fluctuation=fluctuation), changed(data, y=y))
    assert result.rows.initial.min() < y.min() <= result.rows.targeted.min()
    assert result.rows.targeted.max() <= y.max() * (1 + 1e-12)
    assert y.min() < result.mean(1).estimate < y.max()
    with pytest.raises(ValueError, match="binary"):
        result.odds_ratio()


def test_an_arm_with_no_events_has_risk_zero_and_no_ratio(fluctuation):
    data = trial(binary=True)
    result = run(skt.TMLE(fluctuation=fluctuation), changed(data, y=data.y * data.treatment))
    assert result.mean(0).estimate == 0
    assert result.estimate == result.mean(1).estimate > 0.3
    assert "ratio" not in " ".join(result.to_dict()["quantities"])
    with pytest.raises(ValueError, match="undefined"):
        result.ratio()


def test_historical_controls_as_an_att_count_the_correlation_of_the_two_means(fluctuation):
    rng = np.random.default_rng(0)
    in_trial = np.repeat([1, 0], [300, 3000])
    severity = rng.normal(0.5 * in_trial)
    y = 3 * severity + in_trial + rng.normal(size=3300)
    model = with_glms(skt.TMLE, fluctuation=fluctuation).fit(severity[:, None], y, in_trial)
    result = model.estimate(estimand="ATT")
    # The trial's case mix moves both means alike, so only the noise is left in the difference.
    assert result.std_error == pytest.approx(np.sqrt(1 / 300 + np.exp(0.25) / 3000), rel=0.15)
    assert result.mean(1).versus(result.mean(0)).std_error > 3 * result.std_error
    assert abs(result.estimate - 1) < 3 * result.std_error
