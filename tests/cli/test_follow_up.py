"""Times to an event on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import sktransport as skt
from sktransport.cli.commands import program
from tests.simulated import censored_trial, with_glms

DATA = censored_trial(causes=2)


def invoke(line):
    ended = DATA.event
    DATA.X.assign(
        days=DATA.y,
        arm=DATA.treatment,
        cause=ended,
        dead=1 * (ended > 0),
        CNSR=np.where(ended, 0, 1 + np.arange(400) % 2),
        surv=1 + (ended > 0),
        how=np.array(["alive", "relapse", "death"])[ended],
        gaps=np.where(np.arange(400) == 5, np.nan, ended),
        early=DATA.y - 1,
        date="2020-01-31",
    ).to_csv("study.csv", index=False)
    usual = "tmle study.csv --treatment arm --covariates age,score,female --library glm --quiet"
    return CliRunner().invoke(program, [*usual.split(), *line.split()], catch_exceptions=False)


@pytest.mark.parametrize(
    ("status", "composite"),
    [
        ("--status dead", True),
        ("--censored CNSR", True),
        ("--status surv --event 2", True),
        ("--status surv --non-event 1", True),
        ("--status CNSR --event 0 --non-event 1 --non-event 2", True),
        ("--status how --event relapse --event death", True),
        ("--status cause", False),
        ("--status how --non-event alive", False),
    ],
)
def test_any_coding_gives_the_library_s_answer(status, composite):
    found = json.loads(invoke(f"--time days {status} --horizon 3 --json").stdout)
    model = with_glms(skt.TMLE).fit(
        DATA.X, DATA.y, DATA.treatment, event=DATA.event.clip(max=2 - composite)
    )
    expected = model.estimate().risk(3)
    assert found["horizon"] == 3
    assert found["conf_int"] == pytest.approx(expected.conf_int())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Give --outcome or"),
        ("--time days", "one of --status and --censored"),
        ("--outcome days --status dead", "one of --status and --censored"),
        ("--time days --status dead --censored CNSR", "one of --status and --censored"),
        ("--outcome days --horizon 3", "needs --time"),
        ("--time days --status CNSR", "pass the column as --censored"),
        ("--time days --status surv", "Name the event with --event"),
        ("--time days --censored how", "--censored needs 0 for the event"),
        ("--time days --status gaps", "line 7, column 'gaps': every row needs a status"),
        ("--time early --status dead", "a number from 0 up"),
        ("--time date --status dead", "column 'date'"),
        ("--time days --status dead --horizon 9", "support a horizon of up to 8"),
    ],
)
def test_a_mistake_names_its_cause(line, words):
    done = invoke(line)
    assert done.exit_code == 1
    assert words in done.stderr


def test_a_trial_goes_to_a_registry_and_a_report(shared_path, read_follow_up):
    read_follow_up("rotterdam").query("nodes > 0").to_csv("registry.csv", index=False)
    line = "registry.csv --time rfstime --status status --treatment hormon --horizon 1825 "
    line += "--covariates age,meno,size_group,nodes,pgr,er --report out.html --diagnostics"
    trial = str(shared_path("follow_up/data/gbsg.csv"))
    done = CliRunner().invoke(program, ["transport", trial, *line.split()], catch_exceptions=False)
    assert "Survival at 1825 (1)" in done.stdout
    assert "Warning" not in done.stderr
    assert 'alt="Curves"' in Path("out.html").read_text(encoding="utf-8")
