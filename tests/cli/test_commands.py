import json
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import sktransport
from sktransport.cli import main
from sktransport.cli.commands import program
from sktransport.cli.output import spell

ELTMLE = "--arms pooled --folds 1 --max-weight 40 --raw-weights --inference influence"
ELTMLE += " --fluctuation covariate"
BIRTHS = (
    "--outcome bweight --treatment mbsmoke --covariates mage,medu,prenatal,mmarried "
    "--library glm-step-interaction --json"
)


@pytest.fixture(autouse=True)
def files(in_empty_folder, study, target):
    for name, frame in (("s.csv", study), ("t.csv", target)):
        frame.assign(w=1 + frame.index % 3, site=frame.index % 30).to_csv(name, index=False)


@pytest.mark.parametrize("options", [ELTMLE, ""])
def test_cattaneo2_gives_eltmles_estimate_within_a_tenth_of_a_standard_error(shared_path, options):
    path = str(shared_path("data/cattaneo2.dta"))
    done = CliRunner().invoke(program, ["tmle", path, *BIRTHS.split(), *options.split()])
    result = json.loads(done.stdout)
    assert result["arms"] == ["nonsmoker", "smoker"]
    if options:
        assert result["estimate"] == pytest.approx(-229.70, abs=0.1 * 600.9**0.5)
        assert result["std_error"] == pytest.approx(600.9**0.5, rel=0.02)
    assert -277.75 < result["estimate"] < -181.66


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("tmle", "TMLE"),
        ("aipw", "AIPW"),
        ("gformula", "GFormula"),
        ("iptw", "IPTW"),
        ("iptwra", "IPTWRA"),
    ],
)
def test_each_observational_method_gives_the_librarys_result(cli, study, method, name):
    model = getattr(sktransport, name)(cv=1, n_bootstrap=5, random_state=3)
    model.set_params(**{key: "glm" for key in model.get_params() if key.endswith("_learner")})
    model.fit(
        study[["age", "sex"]],
        study.y,
        study.arm,
        study.index % 30,
        sample_weight=1 + study.index % 3,
    )
    result = model.estimate(estimand="ATT")
    options = "--bootstrap 5 --seed 3 --estimand att --weights w --cluster site"
    assert cli.figures(f"tmle s.csv --method {method} {options}") == pytest.approx(
        (result.estimate, result.std_error)
    )


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("method", ["DR", "TMLE", "Imputation", "Weighting"])
def test_each_transport_method_gives_the_librarys_result(cli, study, target, method, nested):
    model = getattr(sktransport, f"Transport{method}")(cv=1, n_bootstrap=5)
    model.set_params(
        **{
            key: "glm"
            for key, value in model.get_params().items()
            if key.endswith("_learner") and value
        }
    )
    model.fit(study[["age", "sex"]], study.y, study.arm, study.index % 30)
    result = model.estimate(
        target, sample_weight=1 + target.index % 3, clusters=target.index % 30, nested=nested
    )
    options = "--bootstrap 5 --cluster site --target-cluster site --target-weights w"
    line = f"transport s.csv t.csv --method {method} {options} {'--nested' * nested}"
    assert cli.figures(line) == pytest.approx((result.estimate, result.std_error))


def test_defaults_are_the_librarys_and_no_treatment_gives_a_mean(study, target):
    line = "transport s.csv t.csv --outcome y --covariates age,sex --repeats 1 --json"
    done = CliRunner().invoke(program, line)
    result = (
        sktransport.TransportDR(n_repeats=1).fit(study[["age", "sex"]], study.y).estimate(target)
    )
    assert json.loads(done.stdout)["estimate"] == pytest.approx(result.estimate)
    assert "Fitting TransportDR to the 120 rows" in done.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "and normalised"),
        ("--raw-weights", "not normalised"),
        ("--max-weight none", "unbounded"),
        ("--max-weight 40", "bounded at 40,"),
        ("--folds 3 --repeats 2 --jobs 1", "3 folds, repeated 2 times"),
        ("--arms pooled", "pooled over the arms"),
        ("--not-randomised", "The propensity model"),
    ],
)
def test_model_options_reach_the_estimator(cli, options, words):
    assert words in cli.json(f"transport s.csv t.csv {options}")["methods"]


def test_by_gives_a_result_for_each_level_and_a_report(cli):
    result = cli.json("tmle s.csv --by sex --diagnostics --report out.html")
    assert [part["level"] for part in result["subgroups"]] == [0, 1]
    assert "<h1>Effect of arm on y</h1>" in Path("out.html").read_text("utf-8")


def test_a_warning_goes_to_standard_error_and_leaves_the_json_alone(cli, target):
    target.assign(age=target.age + 20).to_csv("t.csv", index=False)
    done = cli.run("transport s.csv t.csv --json")
    assert json.loads(done.stdout)["overlap_concerns"]
    assert done.stderr.startswith("Warning: Poor overlap")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("tmle s.csv --report s.csv", "overwrite an input"),
        ("transport s.csv t.csv --report ./t.csv", "overwrite an input"),
        ("tmle s.csv --report t.csv", "must end in .html"),
        ("tmle s.csv --report nowhere/r.html", "no folder"),
        ("tmle s.csv --folds 500 --report r.html", "too few for --folds 500"),
        ("tmle s.csv --method iptw --arms pooled", "--arms has no part"),
        ("tmle s.csv --method iptw --inference influence", "--inference influence holds only"),
        ("tmle s.csv --max-weight 0.025", "above 1"),
        ("tmle s.csv --sep §", "punctuation"),
        ("tmle s.csv --jobs 0", "--jobs"),
        ("tmle s.csv --by site", "Add it to --covariates"),
        ("tmle s.csv --categorical site", "Add it to --covariates"),
        ("tmle s.csv --covariates y", "one role"),
        ("tmle s.csv --control 2", "--control '2' is not a value"),
        ("tmle s.csv --covariates agee", "Did you mean 'age'?"),
        ("tmle s.csv --method aipw --fluctuation covariate", "--fluctuation has no part"),
        ("tmle s.csv --level 95", "--level"),
        ("tmle s.csv --thousands .", "--decimal"),
        ("tmle s.csv --encoding klingon", "unknown"),
        ("tmle absent.csv", "does not exist"),
        ("transport s.csv s.csv --nested", "same rows"),
        ("transport s.csv t.csv --nested --cluster site", "--target-cluster) for both"),
        ("transport s.csv t.csv --not-randomised --treatment-probability 0.5", "only one"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_no_file(cli, line, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in cli.refusal(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_message_names_options_and_leaves_the_users_words_alone(cli, study):
    study.assign(cv=study.arm).to_csv("s.csv")
    assert "Column 'cv' of the study is a copy" in cli.refusal("tmle s.csv", covariates="age,cv")


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("na_values=['?']", "--na"),
        ("decimal=','", "--decimal ,"),
        ("thousands=','", "--thousands ,"),
        ("n_samples=", ""),
        ("far_values='keep'", "--keep-far-values"),
    ],
)
def test_the_librarys_remedies_are_spelt_as_options(argument, words):
    with click.Context(program.commands["tmle"]):
        assert spell(argument) == words


def test_an_internal_error_is_not_given_as_the_users_mistake(cli, monkeypatch):
    def fit(*_, **__):
        raise ValueError("shapes do not match")

    monkeypatch.setattr(sktransport.TMLE, "fit", fit)
    with pytest.raises(ValueError, match="shapes do not match"):
        cli.run("tmle s.csv")


def test_fluctuation_reaches_the_estimator(cli, study):
    model = sktransport.TMLE("glm", "glm", cv=1, fluctuation="covariate")
    result = model.fit(study[["age", "sex"]], study.y, study.arm).estimate()
    found = cli.json("tmle s.csv --fluctuation covariate")["estimate"]
    assert found == pytest.approx(result.estimate, rel=1e-10)
    assert found != pytest.approx(cli.json("tmle s.csv")["estimate"], rel=1e-10)


def test_level_sets_the_interval(cli, study):
    model = sktransport.TMLE("glm", "glm", cv=1).fit(study[["age", "sex"]], study.y, study.arm)
    result = cli.json("tmle s.csv --level 0.9 --report r.html")
    assert result["conf_int"] == pytest.approx(list(model.estimate().conf_int(0.9)))
    assert "90%" in Path("r.html").read_text("utf-8")


def test_an_outcome_of_ones_and_twos_needs_its_kind_named(cli, study):
    study.assign(y=1 + study.id % 2).to_csv("s.csv")
    message = cli.refusal("tmle s.csv")
    assert "--continuous" in message
    assert "--event" in message
    assert cli.run("tmle s.csv --continuous").exit_code == 0


def test_far_values_can_be_kept(cli, study):
    study.assign(y=study.y.mask(study.id == 3, 999999)).to_csv("s.csv")
    assert "--keep-far-values" in cli.refusal("tmle s.csv")
    assert cli.run("tmle s.csv --keep-far-values").exit_code == 0


def test_a_cluster_that_is_also_a_covariate_is_categorical(cli, study):
    study.assign(site=study.id % 7).to_csv("s.csv")
    line = "tmle s.csv --cluster site --covariates site"
    assert cli.figures(line) == cli.figures(f"{line} --categorical site")


def test_nothing_in_a_row_of_no_weight_is_checked(cli, study, expected):
    spoilt = study.astype(object).assign(w=(study.id > 1) * 1)
    spoilt.loc[0, ["arm", "age"]] = None, "withdrew"
    spoilt.to_csv("s.csv")
    assert cli.figures("tmle s.csv --weights w") == expected(study[1:])


def test_the_module_runs_as_a_program():
    done = subprocess.run(
        [sys.executable, "-m", "sktransport", "--version"],
        capture_output=True,
        text=True,
        cwd=Path(sktransport.__file__).parents[1],
    )
    assert done.stdout.split() == ["sktransport,", "version", sktransport.__version__]


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "click", None)
    with pytest.raises(SystemExit, match=r'pip install "sktransport\[cli\]"'):
        main()
