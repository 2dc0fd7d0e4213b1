import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

from sktransport.learners import LIBRARIES, make_library
from sktransport.learners._fitting.subsets import fit_subsets


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classifier", [False, True])
@pytest.mark.parametrize("name", LIBRARIES)
def test_every_library_learns_weighted_means_from_text(name, classifier):
    rows = np.arange(400)
    frame = pd.DataFrame({"site": np.where(rows < 200, "north", "south"), "male": rows % 8 < 4})
    y = np.where(rows < 200, rows % 4 == 0, rows % 4 > 0).astype(float)
    learner = make_library(name, classifier=classifier)
    assert is_classifier(learner) == classifier
    if "forest" in name:
        learner.set_params(forest__forest__n_estimators=10)
    fits = fit_subsets(learner, frame, y, np.ones((1, 400)), sample_weight=1 + y, groups=rows // 2)
    predicted = fits.predict(0, np.array([0, 399]))
    assert (predicted[:, 1] if classifier else predicted) == pytest.approx([2 / 5, 6 / 7], abs=0.05)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'gml'.*'auto', 'glm', 'saturated'.*'lasso-forest'"):
        make_library("gml", classifier=False)


def test_importing_loads_neither_pygam_nor_forests():
    code = "import sys, sktransport.learners; print({'pygam', 'sklearn.ensemble'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
