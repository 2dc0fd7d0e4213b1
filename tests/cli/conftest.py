import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sktransport.cli.commands import program


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def study():
    rng = np.random.default_rng(0)
    age, sex = rng.normal(50, 10, 120).round(1), rng.integers(0, 2, 120)
    arm = rng.binomial(1, 0.35 + 0.3 * sex)
    y = (1500 + 10 * age + arm * (100 + 300 * sex) + rng.normal(0, 90, 120)).round(1)
    return pd.DataFrame({"id": range(1, 121), "y": y, "arm": arm, "age": age, "sex": sex})


@pytest.fixture
def target():
    rng = np.random.default_rng(1)
    return pd.DataFrame({"age": rng.normal(52, 7, 90).round(1), "sex": rng.binomial(1, 0.8, 90)})


class Commands:
    """Runs a command on the columns of the fixtures, with quick learners."""

    usual = "--outcome y --treatment arm --library glm --folds 1 --quiet"

    def run(self, line, *more, covariates="age,sex"):
        command, *rest = line.split()
        arguments = [command, *self.usual.split(), "--covariates", covariates, *rest, *more]
        return CliRunner().invoke(program, arguments, catch_exceptions=False)

    def json(self, line, *more, **named):
        done = self.run(line, *more, "--json", **named)
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    def figures(self, line, *more, **named):
        result = self.json(line, *more, **named)
        return result["estimate"], result["std_error"]

    def refusal(self, line, *more, **named):
        done = self.run(line, *more, **named)
        assert done.exit_code != 0
        assert done.stdout == ""
        assert done.stderr.count("Error: ") == 1
        return done.stderr


@pytest.fixture
def cli():
    return Commands()


@pytest.fixture
def expected():
    """The library's own answer for a frame."""
    from sktransport import TMLE, TransportDR

    def answer(study, target=None, covariates=("age", "sex"), control=None):
        model = (TMLE if target is None else TransportDR)(
            "glm", "glm", cv=1, missingness_learner="glm", control=control
        )
        model.fit(study[list(covariates)], study.y, study.arm)
        result = model.estimate() if target is None else model.estimate(target)
        return pytest.approx((result.estimate, result.std_error), rel=1e-8)

    return answer
