"""Curves in plots and reports."""

import matplotlib
import numpy as np
import pytest

import sktransport as skt
from sktransport import plots
from sktransport.report import render_report
from tests.simulated import censored_trial, changed, run, with_glms

matplotlib.use("agg")
DATA = censored_trial(causes=2)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    matplotlib.pyplot.close("all")


def test_the_plot_has_the_curves_their_bands_and_the_numbers_at_risk():
    arms = np.where(DATA.treatment, "$new$", "_old")
    data = changed(DATA, treatment=arms, event=DATA.event > 0)
    curves = run(with_glms(skt.TransportDR, control="_old"), data)
    ax = plots.plot_survival(curves)
    for line, source, arm in zip(
        ax.lines, [curves] * 2 + [curves.unadjusted] * 2, curves.arms * 2, strict=False
    ):
        own = source.to_frame().query(f"arm == '{arm}'")
        assert line.get_ydata() == pytest.approx(own.estimate)
    shaded = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert shaded.min() == pytest.approx(curves.to_frame().query("arm == '$new$'").band_low.min())
    assert ax.get_ylabel() == "Survival"
    written = {(text.xy[0], text.get_text()) for text in ax.texts}
    assert (4, str(((data.y >= 4) & (arms == "_old")).sum())) in written
    assert [text.get_text() for text in ax.get_legend().texts][:2] == ["_old", "$new$"]
    assert not any(text.get_parse_math() for text in [*ax.texts, *ax.get_legend().texts])


def test_other_plots_take_curves_and_say_what_they_show():
    curves = run(with_glms(skt.TransportDR), DATA).at_horizon(3)
    assert plots.plot_survival(curves).get_ylabel() == "Risk of cause 1"
    assert (
        "Difference in risk of cause 2"
        in plots.plot_survival(curves, measure="difference", cause=2).get_ylabel()
    )
    assert "risk of any event by 3" in plots.plot_forest(curves).get_xlabel()
    assert plots.plot_balance(curves).lines
    with pytest.raises(TypeError, match="event="):
        plots.plot_survival(curves.risk(3))


@pytest.mark.parametrize(("by", "figures"), [(None, 2), ("female", 4)])
def test_the_report_has_each_cause_s_curves_and_sensitivity(by, figures):
    page = render_report(run(with_glms(skt.TransportDR), DATA, by=by).at_horizon(3).at_level(0.9))
    assert page.count('alt="Curves') == page.count('alt="Sensitivity contours"') == figures
    assert "Risk of cause 2 by 3 (1)" in page
    assert "90% CI low" in page
    assert "Cox regression" in page
