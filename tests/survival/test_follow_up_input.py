"""Bad follow-up data name their cause, and odd ones just work."""

import numpy as np
import pandas as pd
import pytest

import sktransport as skt
from tests.simulated import censored_trial, changed, run, with_glms

DATA = censored_trial()
TIME, EVENT, ARM = DATA.y, DATA.event, DATA.treatment
FIRST = np.arange(400) == 7
MISTAKES = {
    "negative follow-up time.*row 7": {"y": np.where(FIRST, -2, TIME)},
    "missing follow-up time.*row 7": {"y": np.where(FIRST, np.nan, TIME)},
    "y holds dates": {"y": pd.Series(pd.to_datetime(TIME, unit="D"))},
    "holds text.*days from the start": {"y": np.full(400, "early")},
    "event has 1 missing value.*row 7": {"event": np.where(FIRST, np.nan, EVENT)},
    r"codes \[1, 2\].*censored=1": {"event": EVENT + 1},
    "codes.*'alive'.*censored=": {"event": np.where(EVENT, "dead", "alive")},
    "-9, which looks like a missing status": {"event": np.where(FIRST, -9, EVENT)},
    "looks like a time": {"y": EVENT, "event": TIME},
    "no events in arm 1": {"event": EVENT * (ARM == 0)},
    "no events in arm 0": {"event": 0 * EVENT},
    "'dead' of X is a copy of event": {"X": DATA.X.assign(dead=EVENT)},
    "'days' of X is a copy of the outcome": {"X": DATA.X.assign(days=365 * TIME)},
    "far value.*9999": {"y": np.where(EVENT * (TIME > 6), 9999, TIME)},
    "indexes of X and event disagree": {"event": pd.Series(EVENT, range(1, 401))},
}


@pytest.mark.parametrize(("message", "change"), MISTAKES.items())
def test_a_mistake_names_its_cause(message, change):
    with pytest.raises(skt.InputError, match=message):
        run(with_glms(skt.TransportDR), changed(DATA, **change))


def test_options_that_do_not_fit_the_outcome_are_refused():
    with pytest.raises(skt.InputError, match="no event"):
        run(skt.AIPW(censored=1), changed(DATA, event=None))
    with pytest.raises(skt.InputError, match="censored='lost' is not among"):
        run(skt.AIPW(censored="lost"), DATA)
    with pytest.raises(skt.InputError, match="censored=0 is not among"):
        run(skt.AIPW(censored=0), changed(DATA, event=EVENT.astype(str)))
    with pytest.raises(skt.InputError, match="effect_learner"):
        run(skt.TransportDR(effect_learner="glm"), DATA)


@pytest.mark.parametrize(
    ("event", "censored"),
    [
        (EVENT + 1, 1),
        (EVENT > 0, None),
        (1 - EVENT, 1),
        (np.where(EVENT, "dead", "alive"), "alive"),
    ],
)
def test_any_coding_of_the_status_gives_the_same(event, censored):
    coded = run(with_glms(skt.AIPW, censored=censored), changed(DATA, event=event))
    assert coded.risk(2).estimate == run(with_glms(skt.AIPW), DATA).risk(2).estimate


def test_a_horizon_must_be_supported_in_every_arm():
    end = np.where(ARM, 3, 8)
    curves = run(
        with_glms(skt.AIPW), changed(DATA, y=np.minimum(TIME, end), event=EVENT * (end > TIME))
    )
    assert curves.max_horizon == 3
    for ask in (curves.risk, curves.rmst, curves.hazard_ratio, curves.at_horizon):
        with pytest.raises(skt.InputError, match=r"beyond the follow-up of arm 1.*up to 3\."):
            ask(3.01)
    for horizon in (-1, "3 years", None, np.nan):
        with pytest.raises(skt.InputError, match="must be a time"):
            curves.risk(horizon)
    with pytest.raises(skt.InputError, match="no cause 2"):
        curves.risk(2, cause=2)


def test_a_horizon_where_nearly_all_are_censored_says_which_is_supported():
    time, event = np.arange(1.0, 201), np.arange(200) == 0
    with pytest.raises(skt.InputError, match=r"over 95% of the study.*up to 191"):
        skt.kaplan_meier(time, event).risk(195)


def test_the_limit_is_that_of_the_people_who_stand_for_the_target():
    end = np.where(DATA.X.female, np.linspace(0.5, 2, 400), 8)
    model = skt.TransportWeighting().fit(DATA.X, np.minimum(TIME, end), event=EVENT * (end > TIME))
    assert model.estimate(skt.TargetSummary(300, proportions={"female": 0.5})).max_horizon == 8
    assert model.estimate(skt.TargetSummary(300, proportions={"female": 1})).max_horizon < 2


def test_a_restricted_mean_s_limits_stay_within_the_horizon():
    curves = skt.kaplan_meier(np.r_[1, 1.5, np.full(98, 2)], np.arange(100) < 2)
    assert curves.rmst(2).conf_int()[1] == 2
    assert curves.time_lost(2).conf_int()[0] == 0


def test_a_group_that_is_never_followed_so_long_is_pointed_out():
    end = np.where(DATA.X.female, np.linspace(0.5, 2, 400), np.linspace(1, 8, 400))
    data = changed(DATA, y=np.minimum(TIME, end), event=EVENT * (end > TIME))
    curves = run(skt.AIPW("glm", "glm"), data)
    assert not curves.risk(1).diagnostics.concerns
    with pytest.warns(skt.OverlapWarning, match="chance of being followed that long"):
        assert curves.risk(5).diagnostics.concerns
    for ask in (curves.hazard_ratio, lambda time: curves.table(times=[time])):
        with pytest.warns(skt.OverlapWarning):
            ask(5)


ODD = {
    "events at zero": {"y": np.where(TIME < 0.5, 0, TIME)},
    "heavy ties": {"y": np.ceil(TIME / 4)},
    "one time": {"y": np.full(400, 2.0)},
    "no censoring": {"event": np.ones(400)},
    "one censored": {"event": 1 - FIRST},
    "one event an arm": {"event": np.isin(TIME, [TIME[ARM == 0].min(), TIME[ARM == 1].min()])},
    "no treatment": {"treatment": None},
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("change", ODD.values(), ids=ODD)
@pytest.mark.parametrize(
    "model", [skt.TMLE(), skt.AIPW("glm", "glm", censoring_learner="glm"), skt.IPTW()]
)
def test_odd_data_just_work(model, change):
    curves = run(model.set_params(n_repeats=1, n_bootstrap=20), changed(DATA, **change))
    for horizon in (0, 1, 2):
        risk = curves.risk(horizon)
        for arm in curves.arms:
            low, high = risk.mean(arm).conf_int()
            assert 0 <= low <= risk.unadjusted.mean(arm).estimate <= high <= 1
            assert high > low
    assert "Restricted mean" in str(curves)
    assert not curves.to_frame().drop(columns="arm").isna().any(axis=None)
