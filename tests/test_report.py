import base64
import html
import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import sktransport as st
from sktransport.report import render_report, write_report

MARKUP = "<script>{{ 7*7 }}$\\x$ 年齢\x07"
RNG = np.random.default_rng(0)
X = pd.DataFrame({MARKUP: RNG.normal(size=200), "sex": RNG.choice(["<b>f", "<b>m"], 200)})
ARM = RNG.integers(0, 2, 200)
Y = X[MARKUP] + ARM + RNG.normal(size=200)


class Indiscreet(DummyRegressor):
    def fit(self, X, y, sample_weight=None):
        raise ValueError("cannot fit patient 4711")


def images(page):
    found = re.findall(r'<img src="data:image/svg\+xml;base64,(.*?)" alt="(.*?)"', page)
    return [(name, base64.b64decode(data).decode()) for data, name in found]


@pytest.fixture(scope="module")
def model():
    return st.TMLE("glm", "glm", cv=1, control="<i>a", random_state=17).fit(
        X, Y, np.where(ARM, "<i>b", "<i>a")
    )


@pytest.fixture(scope="module")
def page(model):
    return render_report(model.estimate(), title="<u>Title")


def test_the_page_holds_the_results_own_figures_and_words(model, page):
    result = model.estimate()
    assert result._repr_html_() in page
    assert result.sensitivity()._repr_html_() in page
    text = html.unescape(page)
    for words in (
        result.methods,
        *result.assumptions,
        "Seed: 17.",
        f"sktransport {st.__version__}",
    ):
        assert words in text


def test_labels_stay_text_and_nothing_is_loaded_from_elsewhere(page):
    assert not re.search(r"<(script|u|i|link)\b|<b>[fm]|href=|url\(|src=\"(?!data:)", page)
    assert "&lt;script&gt;{{ 7*7 }}" in page
    balance = ElementTree.fromstring(dict(images(page))["Balance"])
    assert MARKUP[:-1] in [text.strip() for text in balance.itertext()]


def test_the_page_does_not_grow_with_the_rows_or_quote_them(page):
    many = np.tile(np.arange(200), 20)
    result = st.TMLE("glm", "glm", cv=1).fit(X.iloc[many], Y.iloc[many], ARM[many]).estimate()
    assert len(render_report(result)) < 1.1 * len(page)
    assert not any(f"{value:.5f}" in page for value in [*Y, *X[MARKUP]])


@pytest.mark.filterwarnings("ignore:.*4711")
def test_a_learners_error_message_is_left_out():
    learner = st.SuperLearnerRegressor([("line", LinearRegression()), ("bad", Indiscreet())], cv=2)
    result = st.GFormula(learner, n_bootstrap=2).fit(X[[MARKUP]], Y, ARM).estimate()
    page = render_report(result)
    assert "4711" in str(result.diagnostics)
    assert "patient 4711" not in page
    assert "failed" in dict(images(page))["Super learner risks"]


@pytest.mark.parametrize(
    ("analyse", "figures"),
    [
        (lambda: st.TransportDR("glm", "glm", cv=1).fit(X, Y).estimate(X[:90]), "FOWBS"),
        (lambda: st.TransportImputation(n_bootstrap=2).fit(X, Y, ARM).estimate(X[:90]), "FBS"),
        (lambda: st.IPTW(n_bootstrap=2).fit(X, Y > 0, np.arange(200) % 3).estimate(), "FOWBSS"),
        (lambda: st.AIPW("glm", "glm", cv=1).fit(X, Y).estimate(), "FWBS"),
        (
            lambda: (
                st.TransportWeighting().fit(X, Y, ARM).estimate(st.TargetSummary(90, {MARKUP: 0.3}))
            ),
            "FWBS",
        ),
    ],
)
def test_each_kind_of_analysis_gets_the_plots_that_apply(analyse, figures):
    assert "".join(name[0] for name, _ in images(render_report(analyse()))) == figures


def test_subgroups_each_get_their_evidence(model):
    page = render_report(model.estimate(by="sex"))
    assert "Test of no difference between subgroups" in page
    assert re.findall("<h2>Sensitivity: (.*)</h2>", page) == [
        "sex = &lt;b&gt;f",
        "sex = &lt;b&gt;m",
    ]


def test_the_users_plot_settings_neither_change_nor_matter(model, page):
    from matplotlib import pyplot

    pyplot.get_backend()  # comparing the settings would otherwise choose it, and so change them
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy(), pyplot.get_fignums()
        assert render_report(model.estimate(), title="<u>Title") == page
        assert (matplotlib.rcParams, pyplot.get_fignums()) == before


def test_a_failed_write_leaves_the_old_file_and_nothing_else(model, page, tmp_path, monkeypatch):
    def fill_the_disk(self, text, **_):
        self.write_bytes(b"half")
        raise OSError("No space left")

    path = tmp_path / "report.html"
    write_report(model.estimate(), path, title="<u>Title")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_report(model.estimate(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text("utf-8") == page


def test_a_model_or_a_missing_folder_is_refused(model, tmp_path):
    with pytest.raises(TypeError, match="got TMLE"):
        render_report(model)
    with pytest.raises(FileNotFoundError, match="no folder"):
        write_report(model.estimate(), tmp_path / "absent" / "report.html")


def test_table_1_does_not_describe_a_target_of_two_people():
    fitted = st.TransportDR("glm", "glm", cv=1).fit(X, Y, ARM)
    pages = (render_report(fitted.estimate(X[:size])) for size in (5, 100))
    assert ["Baseline characteristics" in page for page in pages] == [False, True]
