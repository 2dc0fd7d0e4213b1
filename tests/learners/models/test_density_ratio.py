import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import sktransport as skt
from tests.simulated import RAW, changed, run, trial


@pytest.mark.parametrize("degree", [1, 2])
def test_entropy_balancing_matches_the_weighted_target_exactly(degree):
    data, weights = changed(trial(), treatment=None), 1 + np.arange(600) % 3
    model = skt.TransportWeighting(skt.EntropyBalancing(degree), n_bootstrap=2, **RAW)
    ratio = run(model, data, sample_weight=weights).rows.weights
    for power in range(degree + 1):
        expected = np.average(data.X_target**power, axis=0, weights=weights)
        assert (data.X.to_numpy() ** power * ratio).mean(axis=0) == pytest.approx(
            expected, abs=1e-6
        )


def test_entropy_balancing_passes_scikit_learn_s_checks():
    assert all(check["status"] != "failed" for check in check_estimator(skt.EntropyBalancing()))


class NormalShift(skt.BaseDensityRatio):
    def fit_ratio(self, study, target, study_weight, target_weight):
        self.shift_ = target_weight @ target[:, 0]

    def density_ratio(self, X):
        return np.exp(self.shift_ * X[:, 0] - self.shift_**2 / 2)


def test_a_subclass_s_ratio_is_used_as_it_is():
    data = changed(trial(), treatment=None)
    result = run(skt.TransportWeighting(NormalShift(), n_bootstrap=2, **RAW), data)
    shift = data.X_target.age.mean()
    assert result.estimate == pytest.approx(
        np.mean(np.exp(shift * data.X.age - shift**2 / 2) * data.y)
    )
