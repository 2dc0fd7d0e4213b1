import pandas as pd
from sklearn.utils.estimator_checks import check_estimator

from sktransport.learners import ColumnEncoder


def test_scikit_learn_accepts_the_defaults():
    check_estimator(ColumnEncoder(), on_skip=None)


def test_text_becomes_indicators_and_a_new_level_the_commonest():
    encoder = ColumnEncoder().set_output(transform="pandas")
    encoder.fit(pd.DataFrame({"age": [50, 60, 70], "site": ["b", "a", "b"]}))
    encoded = encoder.transform(pd.DataFrame({"age": [1, 2], "site": ["a", "z"]}))
    assert encoded.to_dict("list") == {"age": [1, 2], "site=a": [1, 0]}
