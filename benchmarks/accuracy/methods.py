"""The estimators under comparison, as functions from a sample and a seed to a Result."""

from functools import partial

import sktransport as st
from sktransport import learners

RAW = {"normalize_weights": False, "max_weight": None, "inference": "bootstrap"}
TEXTBOOK = {**RAW, "inference": "influence", "n_repeats": 1}


def run(estimator, sample, seed, **options):
    """Fit to the sample and estimate, with whatever clusters and survey weights it has."""
    weights = {} if sample.sample_weight is None else {"sample_weight": sample.sample_weight}
    model = estimator(random_state=seed, **options)
    model.fit(sample.X, sample.y, treatment=sample.treatment, clusters=sample.clusters, **weights)
    if sample.X_target is None:
        return model.estimate()
    return model.estimate(
        sample.X_target, sample_weight=sample.target_weight, clusters=sample.target_clusters
    )


def recommended(sample, seed, library=None):
    """Use TransportDR, or TMLE where there is no target."""
    estimator = st.TMLE if sample.X_target is None else st.TransportDR
    libraries = () if library is None else (library, library)
    return run(partial(estimator, *libraries), sample, seed)


def naive(sample, seed):
    treated, control = (sample.y[sample.treatment == arm] for arm in (1, 0))
    variance = treated.var(ddof=1) / len(treated) + control.var(ddof=1) / len(control)
    return st.Estimate(treated.mean() - control.mean(), variance**0.5)


def _method(estimator, *libraries, **options):
    return partial(run, partial(estimator, *libraries), **options)


def _observational(suffix, learner):
    return {
        f"G-formula-{suffix}": _method(st.GFormula, learner),
        f"IPTW-{suffix}": _method(st.IPTW, learner, **RAW),
        f"IPTW-RA-{suffix}": _method(st.IPTWRA, learner, learner, **RAW),
        f"AIPW-{suffix}": _method(st.AIPW, learner, learner, cv=1, **TEXTBOOK),
        f"TMLE-{suffix}": _method(st.TMLE, learner, learner, cv=1, **TEXTBOOK),
    }


TRANSPORT = {
    "IM": _method(st.TransportImputation, "glm"),
    "WT": _method(st.TransportWeighting, "glm", **RAW),
    "DR0": _method(st.TransportDR, "glm", "glm", cv=1, **TEXTBOOK),
    "DR1": _method(st.TransportDR, "glm-gam-tree", "glm-gam-tree", cv=1, **TEXTBOOK),
    "DR2": _method(st.TransportDR, "glm-gam-tree", "glm-gam-tree", cv=5, **TEXTBOOK),
    "default": recommended,
}

OBSERVATIONAL = {
    "naive": naive,
    **_observational("main", "glm"),
    **_observational("stepwise", learners.StepwiseClassifier()),
    # The G-formula's defaults are its main-terms version.
    "IPTW-default": _method(st.IPTW),
    "IPTW-RA-default": _method(st.IPTWRA),
    "AIPW-default": _method(st.AIPW),
    "default": recommended,
}

BOOTSTRAP_DEFAULTS = ("G-formula-main", "IPTW-default", "IPTW-RA-default")
DEFAULTS = (*BOOTSTRAP_DEFAULTS, "AIPW-default", "default")
METHODS = {**TRANSPORT, **OBSERVATIONAL, "glm": partial(recommended, library="glm")}


def bootstraps(method):
    return method.startswith(("IM", "WT", "G-formula", "IPTW"))
