"""Wide and long data: mistakes name their cause, and odd periods just work."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sktransport as skt
from sktransport import Period
from sktransport.datasets import make_longitudinal
from tests.simulated import with_glms

DATA = make_longitudinal(600, 3, random_state=0)
WIDE = DATA.X
LOST, DEAD, WELL = (int(rows.idxmax()) for rows in (WIDE.C1 == 0, WIDE.Y1 == 1, WIDE.Y3 == 0))


def fit(wide=WIDE, y=None, **options):
    options = {"baseline": DATA.baseline, "periods": DATA.periods, "cv": 1} | options
    return with_glms(skt.LongitudinalTMLE, **options).fit(wide, y)


def with_cell(row, column, value):
    return WIDE.assign(**{column: WIDE[column].mask(WIDE.index == row, value)})


@pytest.mark.parametrize(
    ("row", "column", "value", "message"),
    [
        (LOST, "L2", 0.5, "has a value after drop-out"),
        (LOST, "Y1", 0, "has a value after drop-out"),
        (LOST, "C3", 1, "shows a return after drop-out"),
        (DEAD, "A2", 1, "has a value after the event"),
        (DEAD, "Y3", 0, "is 0 after the event"),
        (WELL, "L2", np.nan, "is missing for someone still followed"),
        (WELL, "L1", np.nan, "is missing for someone still followed"),
        (WELL, "A3", np.nan, "is missing for someone still followed"),
        (WELL, "C2", np.nan, "is missing for someone still followed"),
        (WELL, "Y2", np.nan, "is missing for someone still followed"),
        (WELL, "Y2", 2, "is neither 0 nor 1"),
    ],
)
def test_a_wrong_cell_is_named(row, column, value, message):
    with pytest.raises(skt.InputError, match=f"'{column}' {message}.*first at row {row}"):
        fit(with_cell(row, column, value))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"regimes": {"double": 2}},
            "'double' in period 1 gives the treatment 2, which no one had",
        ),
        (
            {"regimes": {"r": lambda past, k: past.A1 * 3 if k else 1}},
            "period 2 gives the treatment 3",
        ),
        ({"regimes": {"r": lambda past, k: past["L2"] > 0}}, "cannot read a later column.*'L1'"),
        ({"regimes": {"r": lambda past, k: past.A1}}, "cannot read a later column"),
        ({"regimes": {"short": [0, 1]}}, "each of the 3 periods"),
        ({"regimes": [0, 1]}, "must map each name"),
        ({"control": "placebo"}, "not one of the regimes"),
        ({"periods": DATA.periods[:1] * 2}, "'L1' is named twice"),
        ({"periods": [Period(["L9"], "A1", event="Y1")]}, r"lacks the column\(s\) \['L9'\]"),
        ({"periods": [Period(["L1"], "A1")]}, "either a final outcome"),
        ({"y": WIDE.Y3}, "either a final outcome"),
        ({"wide": WIDE.assign(C1=1 - WIDE.C1)}, "1 for yes and 0 for drop-out"),
        ({"wide": with_cell(WELL, "L3", 999)}, "'L3' of X has 1 far value"),
        ({"wide": WIDE.assign(A2=WIDE.A2.map({0: "off", 1: "on"}))}, "Code them alike"),
        (
            {"wide": WIDE.assign(A2=WIDE.A2 * (1 - WIDE.A1))},
            "No one follows the regime 1 through period 2",
        ),
    ],
)
def test_a_mistake_names_its_cause(options, message):
    with pytest.raises(skt.InputError, match=message):
        fit(**options)


def test_a_horizon_or_a_target_that_cannot_be_had_is_refused():
    with pytest.raises(skt.InputError, match=r"beyond the last period.*up to 3"):
        fit().estimate().risk(4)
    with pytest.raises(skt.InputError, match="baseline columns"):
        fit(baseline=None).estimate(WIDE)
    with pytest.raises(skt.InputError, match="there is none"):
        fit().estimate(sample_weight=np.ones(600))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cls", [skt.LongitudinalTMLE, skt.LongitudinalDR])
def test_a_period_in_which_nothing_happens_changes_nothing(cls):
    quiet = WIDE.assign(A=WIDE.A2.where(WIDE.Y2 == 0), C=WIDE.C2.where(WIDE.Y2 == 0), Y=WIDE.Y2)
    periods = [*DATA.periods[:2], Period([], "A", "C", "Y")]
    curves = cls(baseline=DATA.baseline, periods=periods, cv=2, n_repeats=1).fit(quiet).estimate()
    for arm in (0, 1):
        second, third = (curves.risk(k).mean(arm) for k in (2, 3))
        assert third.estimate == pytest.approx(second.estimate, abs=second.std_error / 10)
        assert third.std_error == pytest.approx(second.std_error, rel=0.15)


def test_no_events_in_the_first_period_give_a_risk_of_zero_with_a_limit():
    risk = fit(WIDE[WIDE.Y1 != 1]).estimate().risk(1).mean(0)
    assert risk.estimate == 0
    assert 0 < risk.conf_int()[1] < 0.03


def long_form(wide):
    long = pd.wide_to_long(
        wide.assign(id=wide.index + 100), list("LACY"), "id", "visit"
    ).reset_index()
    return long[long.L.notna()].sample(frac=1, random_state=0)


LONG = long_form(WIDE)
NAMES = {"id": "id", "period": "visit", "treatment": "A", "covariates": ["L"]}


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("followed", ["C", None])
def test_long_data_give_the_same_as_wide(library, followed):
    wide, periods = skt.from_long(library(LONG), **NAMES, followed=followed, event="Y")
    found = fit(wide, periods=periods).estimate().risk(3)
    assert found.conf_int() == pytest.approx(fit().estimate().risk(3).conf_int())


def test_a_final_outcome_may_be_on_the_last_row_alone():
    rng = np.random.default_rng(0)
    long = pd.DataFrame({"id": np.arange(900) // 3, "visit": np.arange(900) % 3 * 6})
    long = long.assign(L=rng.normal(size=900), A=rng.integers(2, size=900), note=rng.random(900))
    long["score"] = (long.L + long.A).where(long.visit == 12)
    wide, periods = skt.from_long(long[(long.id >= 30) | (long.visit < 12)], **NAMES)
    assert "note" not in wide
    assert (wide.followed_6 == 0).sum() == wide.score.isna().sum() == 30
    result = fit(wide, wide.score, baseline=None, periods=periods).estimate()
    assert result.estimate == pytest.approx(1, abs=3 * result.std_error)
    with pytest.raises(skt.InputError, match="'note' changes within a person"):
        skt.from_long(long, **NAMES, baseline=["note"])


def test_those_who_do_not_come_back_were_still_free_of_the_event_when_last_seen():
    whole = make_longitudinal(20_000, 3, regime=lambda health: 0, random_state=0).X
    long, rng = long_form(whole).sort_values(["id", "visit"]), np.random.default_rng(0)
    leaves = pd.Series(rng.random(len(long)) < 0.3 + 0.25 * np.tanh(long.L), long.index)
    seen = long[leaves.groupby(long.id).cumsum() == leaves]
    wide, periods = skt.from_long(seen, **NAMES, event="Y", baseline=DATA.baseline)
    curves = fit(wide, periods=periods, regimes={"never": 0}).estimate()
    assert curves.risk(1).estimate == pytest.approx(whole.Y1.mean())
    risk = curves.risk(3)
    assert risk.estimate == pytest.approx(whole.Y3.mean(), abs=2 * risk.std_error)
    assert risk.unadjusted.estimate < whole.Y3.mean() - 3 * risk.unadjusted.std_error


@pytest.mark.parametrize(
    ("long", "message"),
    [
        (
            pd.concat([LONG, LONG.query("id == 101 and visit == 1")]),
            "101 has repeated rows for visit 1",
        ),
        (LONG.query(f"id != {WELL + 100} or visit != 2"), f"{WELL + 100} has skipped visit 2"),
        (LONG.query(f"id != {WELL + 100} or visit != 1"), "has skipped visit 1"),
        (LONG.assign(visit="V" + LONG.visit.astype(str)), "must number"),
        (LONG.assign(id=LONG.id.mask(LONG.id == 101)), "'id' has . missing"),
    ],
)
def test_a_mistake_in_long_data_names_its_cause(long, message):
    with pytest.raises(skt.InputError, match=message):
        skt.from_long(long, **NAMES, event="Y")


def test_a_rule_s_answer_in_another_order_is_refused():
    with pytest.raises(skt.InputError, match="index"):
        fit(regimes={"sorted": lambda past, k: past.L1.sort_values() > 0})


def test_a_rule_cannot_give_a_treatment_before_anyone_had_it():
    wide = WIDE.assign(A3=WIDE.A3 * 2)
    with pytest.raises(skt.InputError, match="treatment 2, which no one had in that period"):
        fit(wide, regimes={"early": lambda past, k: 2 * (past.L1 > 1.7)})


def stays_on(was_treated, off=0, on=1):
    def rule(past, k):
        needed = np.array(past[f"L{k + 1}"] > 0)
        return np.where(needed | (k and np.array(was_treated(past[f"A{k}"]))), on, off)

    return {"stays on": rule}


def test_a_rule_reads_earlier_treatments_in_their_own_type():
    expected = pytest.approx(fit(regimes=stays_on(lambda a: a == 1)).estimate().risk(3).estimate)
    names, doses = ["A1", "A2", "A3"], pd.CategoricalDtype(["none", "high"], ordered=True)
    ordered = WIDE.assign(**{a: WIDE[a].map({0: "none", 1: "high"}).astype(doses) for a in names})
    regimes = stays_on(lambda dose: dose > "none", "none", "high")
    assert fit(ordered, regimes=regimes).estimate().risk(3).estimate == expected
    flags = pl.from_pandas(WIDE).cast(dict.fromkeys(names, pl.Boolean))
    assert fit(flags, regimes=stays_on(lambda a: a)).estimate().risk(3).estimate == expected
    with pytest.raises(skt.InputError, match="lacks the category 'low'"):
        fit(ordered.assign(A3=ordered.A3.cat.rename_categories({"high": "low"})), regimes=regimes)


def test_a_period_that_everyone_skips_is_pointed_out():
    visits = pd.DataFrame({"id": 1, "year": [1, 2, 4], "drug": 1, "dead": 0})
    with pytest.warns(skt.InputWarning, match="uneven steps"):
        skt.from_long(visits, id="id", period="year", treatment="drug", event="dead")
