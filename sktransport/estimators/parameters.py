"""An estimator's parameters, checked."""

from numbers import Integral, Real
from typing import Any

from sklearn.utils import check_random_state

from sktransport._messages import InputError, arg, check_count, check_one_of
from sktransport._parallel import Workers
from sktransport.engine.settings import ROLES, Settings
from sktransport.inference.rules import Rule, Targeted
from sktransport.nuisance.default_library import is_default_library
from sktransport.nuisance.models import check_choice, is_named
from sktransport.nuisance.study_models import Learners

_CHOICES = {
    "arms": ("separate", "pooled"),
    "inference": ("auto", "influence", "bootstrap"),
    "fluctuation": ("weighted", "covariate"),
    "missing_covariates": ("impute", "passthrough"),
    "outcome_type": ("auto", "continuous"),
    "far_values": ("refuse", "keep"),
    "normalize_weights": (True, False),
}


def read_settings(estimator: str, kind: type[Rule], params: dict[str, Any]) -> Settings:
    """Check parameters; those that an estimator lacks take values that do nothing."""
    for name, choices in _CHOICES.items():
        check_one_of(name, params.setdefault(name, choices[0]), choices)
    cv, max_weight, random_state = params["cv"], params.get("max_weight"), params["random_state"]
    if isinstance(cv, Real | str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        check_count("cv", cv, 1, ", a splitter or a list of splits")
    elif not hasattr(cv, "split"):
        cv = list(cv)
    if params["n_repeats"] != "auto":
        check_count("n_repeats", params["n_repeats"], 1, " or 'auto'")
    check_count("n_bootstrap", params["n_bootstrap"], 2)
    check_count("n_imputations", params["n_imputations"], 2)
    is_bound = isinstance(max_weight, Real) and float(max_weight) > 1
    if not (is_bound or max_weight in ("auto", None)):
        raise InputError(
            f"{arg('max_weight')} must be 'auto', None or a number above 1; got {max_weight!r}. "
            "For a propensity floor of 0.025, pass 40."
        )
    if params["n_jobs"] == 0:
        raise InputError(f"{arg('n_jobs')} cannot be 0. Give a number of workers, or -1 for all.")
    inference = params["inference"]
    rule = Targeted(params["fluctuation"]) if kind is Targeted else kind()
    if not rule.doubly_robust:
        if inference == "influence":
            raise InputError(
                f"{arg('inference=' + repr(inference))} holds only for doubly robust rules, and "
                f"would misstate the error of {estimator}. Leave it out."
            )
        inference = "bootstrap"
    seeded = isinstance(random_state, Integral)
    usable = seeded and random_state >= 0
    return Settings(
        estimator,
        rule,
        _read_learners(rule, params),
        cv,
        params["n_repeats"],
        bool(params["normalize_weights"]),
        max_weight,
        inference,
        params["inference"] == "auto" and rule.uses_weights,
        params["n_bootstrap"],
        params["n_imputations"] if params["missing_covariates"] == "impute" else 0,
        Workers(params["n_jobs"], None if params["verbose"] is None else bool(params["verbose"])),
        int(random_state if usable else check_random_state(random_state).randint(2**31)),
        int(random_state) if seeded else None,
        params["outcome_type"] == "continuous",
        params["far_values"] == "keep",
    )


def _read_learners(rule: Rule, params: dict[str, Any]) -> Learners:
    randomised = params.get("treatment_probability") is not None
    optional = ("censoring", "effect", *["propensity"] * randomised)
    choices = {role: params[f"{role}_learner"] for role in ROLES if f"{role}_learner" in params}
    for role, choice in choices.items():
        if choice is not None or role not in optional:
            check_choice(f"{role}_learner", choice)
    if choices.get("propensity") is not None and randomised:
        raise InputError(
            "Give treatment_probability for a randomised study or propensity_learner for one "
            "that was not, but not both."
        )
    if not rule.uses_weights and choices.get("effect") is None:
        choices.pop("missingness", None)
    pooled = params["arms"] == "pooled"
    # Where this model alone guards a trial, a library is not left to assume the arms alike.
    alone = choices.get("outcome") is None and choices.get("propensity") is None
    return Learners(
        **choices,
        pooled=pooled,
        # Borrowing shrinks the effect, which only a doubly robust rule then corrects.
        borrow=is_default_library(choices.get("outcome")) and not pooled and rule.doubly_robust,
        treatment_probability=params.get("treatment_probability"),
        missingness_by_arm=alone and is_named(choices.get("missingness")),
    )
