"""The documentation of the options that the estimators share, written once."""

import inspect
import re
from typing import TypeVar

T = TypeVar("T", bound=type)

_OPTIONS = """
outcome_learner : str, estimator or list
    Models the outcome: a library's name, or any scikit-learn regressor or, for a 0/1 outcome,
    classifier. For a time to an event, as ``censoring_learner``. In any role, a list of names and
    learners is their super learner.
censoring_learner : str, estimator or None
    Models the hazard of censoring: a library's name ("glm" is Cox's model), a classifier, or a
    model with ``predict_survival_function``. None means that it depends on the arm alone.
censored : label
    The code in ``event`` that means censored, if it is not 0 or False.
density_ratio_learner : str or estimator
    Tells target from study: a library's name, a classifier, or a :class:`BaseDensityRatio`.
propensity_learner : str or estimator
    Models the treatment. For transport, None means that the study was randomised.
missingness_learner : str or estimator
    Models who has an outcome, where ``y`` has gaps, with the arm as a feature.
effect_learner : str or estimator
    Regresses a two-arm effect directly on the covariates. Only the difference is reported.
treatment_probability : float, mapping or "observed"
    Says that the arms were randomised, and so need no model: the non-control arm's share, a share
    for each arm, or their shares of the study. A transport estimator assumes "observed".
cv : int, splitter or list of splits
    The folds of the study for cross-fitting; 1 is no sample splitting. The target is dealt at
    random into as many.
n_repeats : int or "auto"
    How many fresh splits to average over. "auto" takes fewer as the study grows, and one if ``cv``
    is not a number.
control : label
    The reference arm. Needed unless the treatment is coded from 0 up, boolean or an ordered
    categorical.
arms : {"separate", "pooled"}
    One outcome model an arm, or one for all with the arm as a last column, "treatment".
fluctuation : {"weighted", "covariate"}
    Whether the clever covariate enters the targeting step as a weight or as a covariate.
normalize_weights : bool
    Make each arm's weights average one over the study.
max_weight : "auto", float or None
    A bound on the raw weights; 40 is a propensity floor of 0.025. "auto" grows with the sample, and
    None is no bound.
inference : {"auto", "influence", "bootstrap"}
    "influence" is the textbook variance of a doubly robust estimator, and "bootstrap" that of any.
    "auto" takes the first if it can, and guards either against poor overlap.
n_bootstrap : int
    The number of bootstrap refits.
missing_covariates : {"impute", "passthrough"}
    Handle gaps in the covariates by multiple imputation, or leave them to your learners.
n_imputations : int
    The number of completed data sets.
outcome_type : {"auto", "continuous"}
    "auto" takes 0/1 as binary, and refuses what looks like other codes for a binary outcome.
    "continuous" takes any numbers as a quantity.
far_values : {"refuse", "keep"}
    What to do with values far beyond the rest of their column, as 999 is beyond ages.
random_state : int, RandomState or None
    Seeds the folds, imputations, bootstrap and any unseeded learner.
n_jobs : int
    The number of joblib workers. The answer does not depend on it.
verbose : bool or None
    Show progress on standard error. None shows it in a terminal or notebook, after 2 s.
"""
_ATTRIBUTES = """
Attributes
----------
arms_ : tuple
    The arms' labels, the control arm first; ``(None,)`` with no treatment.
n_features_in_ : int
    The number of covariates.
feature_names_in_ : ndarray of str
    Their names, if ``X`` was a frame.
"""


def document_options(cls: T) -> T:
    """Add the Parameters and Attributes sections to an estimator's docstring."""
    options = _OPTIONS + getattr(cls, "_own_options", "")
    entries = {name: rest for name, *rest in re.findall(r"(\w+) : (.*)((?:\n .*)+)", options)}
    lines = ["Parameters", "----------"]
    for name, parameter in inspect.signature(cls).parameters.items():
        kind, text = entries[name]
        lines.append(f"{name} : {kind}, default={parameter.default!r}{text}")
    opening, heading, examples = inspect.cleandoc(cls.__doc__ or "").partition("Examples\n")
    cls.__doc__ = "\n".join([opening.rstrip(), "", *lines, _ATTRIBUTES, heading + examples])
    return cls
