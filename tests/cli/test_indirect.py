import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sktransport as skt
from sktransport import Estimate
from sktransport.cli.commands import program
from tests.simulated import censored_trial

TABLE = """n = 300
means = { age = 52.5 }
sds = { age = 8 }
proportions = { sex = { 1 = 0.6 } }
"""
SUMMARY = skt.TargetSummary(300, {"age": 52.5}, {"age": 8}, {"sex": 0.6})
DRUG, PLACEBO = (
    '[treatment]\nname = "Cé"\nevents = 60\nn = 150\n',
    "[control]\nevents = 45\nn = 150\n",
)
BINARY = "--outcome well --treatment arm"


@pytest.fixture
def study(study):
    study = study.assign(well=(study.id % 3 == 0) | (study.y > 2300))
    study.to_csv("study.csv", index=False)
    return study


def run(figures, options, encoding="utf-8", newline="\n"):
    Path("paper.toml").write_text(figures, encoding, newline=newline)
    line = f"indirect study.csv paper.toml --quiet {options}"
    return CliRunner().invoke(program, line.split(), catch_exceptions=False)


def figures(*given, **saving):
    done = run(given[0], f"{given[1]} --json", **saving)
    assert done.exit_code == 0, done.stderr
    return [json.loads(done.stdout)[key] for key in ("estimate", "std_error")]


def close_to(comparison):
    return pytest.approx([comparison.estimate, comparison.std_error])


def matched(study, y, treatment):
    return skt.TransportWeighting().fit(study[["age", "sex"]], y, treatment).estimate(SUMMARY)


def test_each_form_of_a_published_result_gives_the_library_s_comparison(study):
    risks, amounts = (matched(study, y, study.arm) for y in (study.well, study.y))
    drug, placebo = Estimate.from_counts(60, 150), Estimate.from_counts(45, 150)
    effect = '[effect]\nmeasure = "ratio"\nestimate = 1.3\nlow = 1\nhigh = 1.7'
    mean = "[treatment]\nmean = 2300\nsd = 200\nn = 100"
    for text, options, expected in (
        (DRUG + PLACEBO, BINARY, risks.odds_ratio().versus(drug.versus(placebo, "odds_ratio"))),
        (
            DRUG + PLACEBO,
            f"{BINARY} --measure difference",
            risks.difference().versus(drug.versus(placebo)),
        ),
        (effect, BINARY, risks.ratio().versus(Estimate.from_interval(1.3, 1, 1.7, "log"))),
        (DRUG, f"{BINARY} --arm 0 --measure ratio", risks.mean(0).versus(drug, "ratio")),
        (
            DRUG,
            "--outcome well",
            matched(study, study.well, None).mean().versus(drug, "odds_ratio"),
        ),
        (mean, "--outcome y --treatment arm", amounts.mean(1).versus(Estimate(2300, 20))),
    ):
        assert figures(TABLE + text, f"{options} --method maic") == close_to(expected)


@pytest.mark.parametrize(
    "method", ["", "--method stc --bootstrap 20 --library glm,mean", "--method maic"]
)
@pytest.mark.parametrize("text", [DRUG, DRUG + PLACEBO])
def test_files_go_to_a_report_in_one_command(study, method, text):
    done = run(TABLE + text, f"{BINARY} {method} --report out.html --level 0.9")
    title = f"{'Anchored' if PLACEBO in text else 'Unanchored'} indirect comparison: 1 vs Cé"
    for shown in (done.stdout, Path("out.html").read_text("utf-8")):
        assert title in shown
        assert "a published table of 300 people" in shown
        assert "95%" not in shown


def test_a_file_from_notepad_and_labelled_codes_give_the_same(study):
    line = f"{BINARY} --method maic"
    plain = figures(TABLE + DRUG, line)
    assert figures(TABLE + DRUG, line, encoding="utf-8-sig", newline="\r\n") == plain
    study.assign(sex=study.sex.map({0: "female", 1: "Male"})).to_csv("study.csv", index=False)
    assert (
        'sex = { "female" = 0.6 }' in run(TABLE.replace("{ 1 = 0.6 }", "0.6") + DRUG, line).stderr
    )
    assert figures(TABLE.replace("1 = 0.6", "male = 0.6, other = 0") + DRUG, line) == pytest.approx(
        plain
    )


def test_times_to_an_event_compare_by_hazard_ratio_survival_or_rows():
    data, other = censored_trial(), censored_trial(150, seed=1)
    data.X.assign(t=data.y, d=data.event, arm=data.treatment).to_csv("study.csv", index=False)
    pd.DataFrame({"t": other.y, "d": other.event}).to_csv("rows.csv", index=False)
    model = skt.TransportWeighting().fit(data.X, data.y, data.treatment, event=data.event)
    curves, table = (
        model.estimate(skt.TargetSummary(200, {"age": 0.3})),
        "n = 200\nmeans.age = 0.3\n",
    )
    rows = skt.kaplan_meier(other.y, other.event)
    effect = 'effect = { measure = "hazard_ratio", estimate = 0.8, std_error = 0.1 }'
    survival = "treatment = { survival = 0.5, std_error = 0.04 }"
    for text, options, expected in (
        (effect, "", curves.hazard_ratio().versus(Estimate(0.8, 0.1, "log"))),
        (survival, "--horizon 3", curves.survival(3).mean(1).versus(Estimate(0.5, 0.04))),
        ("", "--comparator rows.csv", curves.hazard_ratio(arm=1, versus=rows)),
    ):
        line = f"--time t --status d --treatment arm --method maic {options}"
        assert figures(table + text, line) == close_to(expected)
    assert "--horizon" in run(table + survival, "--time t --status d").stderr
    counts = "treatment = { events = 5, n = 50 }"
    assert (
        "not events" in run(table + counts, "--time t --status d --horizon 3 --method maic").stderr
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE, BINARY, "give the trial's result"),
        (TABLE + PLACEBO, BINARY, "as [treatment] alone"),
        (TABLE + DRUG + PLACEBO, "--outcome well", "pass --treatment"),
        (TABLE + DRUG, "--outcome y", "give mean, and not events"),
        (TABLE + DRUG, f"{BINARY} --measure hazard_ratio", "needs --time"),
        (TABLE + DRUG, f"{BINARY} --arm 7", "not a value of 'arm'"),
        (TABLE + DRUG, f"{BINARY} --report paper.toml", "overwrite an input"),
        (TABLE + DRUG.replace("60", "0.4"), BINARY, "counts of people"),
        (TABLE + DRUG.replace("60", '"60"'), BINARY, "must be a number"),
        (TABLE + DRUG.replace("events", "deaths"), BINARY, "has deaths, n, but needs"),
        (TABLE + "[treatment]\nrisk = 40\nstd_error = 3", BINARY, "not a percentage"),
        (TABLE + "[effect]\nestimate = 0.7\nstd_error = 0.1", BINARY, "measure must be one of"),
        (TABLE.replace("52.5", "52,5") + DRUG, BINARY, "decimal point"),
        (TABLE.replace("0.6", "60") + DRUG, BINARY, "not percentages"),
        (TABLE.replace("sds", "sd") + DRUG, BINARY, "has 'sd', which is none of"),
        (TABLE.replace("age", "agee") + DRUG, BINARY, "no column 'agee'"),
        (TABLE.replace("1 = 0.6", "men = 0.6") + DRUG, BINARY, "'men' is not a value of 'sex'"),
        (TABLE + DRUG + PLACEBO + 'name = "1"', BINARY, "same comparator"),
        (TABLE + DRUG.replace("60", "0"), BINARY, "--measure difference"),
        (TABLE.replace("n = 300", "") + DRUG, BINARY, "number of people"),
    ],
)
def test_a_mistake_gets_one_message_that_names_it(study, text, options, message):
    done = run(text, f"{options} --method maic")
    assert (done.exit_code, done.stdout) == (1, "")
    assert message in done.stderr


def test_trials_strata_the_ato_and_restriction_reach_the_library(study, target, cli):
    study.assign(psu=study.id % 2, region=study.id // 20).to_csv("study.csv", index=False)
    target.assign(age=target.age + 14, area=np.arange(90) % 9).to_csv("target.csv", index=False)
    X, plain = study[["age", "sex"]], {"outcome_learner": "glm", "cv": 1}
    design = {"clusters": study.id % 2, "strata": study.id // 20}
    trial = skt.TMLE(**plain, treatment_probability="observed").fit(X, study.y, study.arm, **design)
    found = cli.figures("tmle study.csv --randomised --cluster psu --strata region")
    assert list(found) == close_to(trial.estimate())
    cohort = skt.TMLE(**plain, propensity_learner="glm").fit(X, study.y, study.arm)
    assert list(cli.figures("tmle study.csv --estimand ato")) == close_to(
        cohort.estimate(estimand="ATO")
    )
    model = skt.TransportDR(**plain, density_ratio_learner="glm").fit(X, study.y, study.arm)
    result = model.estimate(pd.read_csv("target.csv"), strata=np.arange(90) % 9, restrict=True)
    found = cli.json("transport study.csv target.csv --restrict --target-strata area")
    assert [found["estimate"], found["std_error"]] == close_to(result)
    assert found["share_left_out"] == pytest.approx(result.left_out.share)
