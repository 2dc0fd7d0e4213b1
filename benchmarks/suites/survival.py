"""One replicate of a design with a time to an event, and the tables of many."""

import numpy as np
from sklearn.dummy import DummyClassifier

import sktransport as st
from benchmarks import markdown
from benchmarks.suites.survival_designs import DESIGNS

LARGE = 10  # times the design's rows, where a model is wrong on purpose
# Each method's replicates.
METHODS = {
    "default": 400,
    "weighted": 400,
    "hazards wrong": 10,
    "weights wrong": 10,
    "both wrong": 10,
}


def methods(design):
    return METHODS


def _estimator(design, method, seed):
    observational = design.propensity is not None
    if method == "weighted":
        return (st.IPTW if observational else st.TransportWeighting)(n_bootstrap=2)
    wrong = {}
    if method in ("hazards wrong", "both wrong"):
        wrong["outcome_learner"] = DummyClassifier()
    if method in ("weights wrong", "both wrong"):
        weights = "propensity_learner" if observational else "density_ratio_learner"
        wrong |= {weights: DummyClassifier(), "censoring_learner": None}
    return (st.TMLE if observational else st.TransportDR)(random_state=seed, **wrong)


def _covers(estimate, truth):
    low, high = estimate.conf_int()
    return low <= truth <= high


def replicate(name, method, seed):
    design = DESIGNS[name]
    study, target = design.draw(np.random.default_rng([1, seed]), LARGE if "wrong" in method else 1)
    curves = _estimator(design, method, seed).fit(**study).estimate(*target)
    risk, lost = curves.risk(design.horizon, 1), curves.time_lost(design.horizon, 1)
    truth, true_lost = design.risk(design.horizon), np.diff(design.time_lost()).item()
    row = {f"risk {arm}": risk.mean(arm).estimate - truth[arm] for arm in (0, 1)}
    row |= {"difference": row["risk 1"] - row["risk 0"], "lost": lost.estimate - true_lost}
    if method != "default":
        return [row]
    for share in (0.25, 0.5, 1):
        risk, truth = curves.risk(share * design.horizon, 1), design.risk(share * design.horizon)
        row |= {f"point {arm} {share}": _covers(risk.mean(arm), truth[arm]) for arm in (0, 1)}
        row[f"point difference {share}"] = _covers(risk, truth[1] - truth[0])
    row["covers lost"] = _covers(lost, true_lost)
    row["covers ratio"] = _covers(
        curves.hazard_ratio(design.horizon, cause=1), design.hazard_ratio()
    )
    for arm, own in curves.to_frame("risk", cause=1).groupby("arm"):
        truth = design.risk(own.time)[arm]
        row[f"band {arm}"] = ((own.band_low <= truth) & (truth <= own.band_high)).all()
    own = curves.to_frame("difference", cause=1, times=np.linspace(0, curves.max_horizon, 50))
    truth = np.diff(design.risk(own.time), axis=0)[0]
    row["band difference"] = not ((truth < own.band_low) | (truth > own.band_high)).any()
    return [row]


def _rmse(errors):
    return np.sqrt(np.mean(errors**2))


def _span(shares):
    return f"{shares.min():.3f} to {shares.max():.3f}"


def tables(runs):
    """`runs` maps each design and method to a frame of its replicates."""
    coverage, errors = [], []
    for name, design in DESIGNS.items():
        if (name, "default") not in runs:
            continue
        ours, weighted = runs[name, "default"], runs[name, "weighted"]
        points = ours.filter(like="point").mean()
        coverage.append(
            {
                "Design": f"{design.about} (`{name}`)",
                "Runs": len(ours),
                "Pointwise": f"{points.mean():.3f} ({_span(points)})",
                "Bands": ", ".join(f"{share:.3f}" for share in ours.filter(like="band").mean()),
                "Time lost": f"{ours['covers lost'].mean():.3f}",
                "Hazard ratio": f"{ours['covers ratio'].mean():.3f}",
            }
        )
        row = {"Design": f"`{name}`", "Bias": f"{ours.difference.mean():.4f}"}
        for heading, column in {"RMSE": "difference", "RMSE of time lost": "lost"}.items():
            own, theirs = _rmse(ours[column]), _rmse(weighted[column][: len(ours)])
            row[heading] = f"{own:.4f} ({own / theirs:.2f})"
        for method in (method for method in METHODS if "wrong" in method):
            arms = runs[name, method][["risk 0", "risk 1"]]
            worse = arms[arms.mean().abs().idxmax()]
            row[method.capitalize()] = f"{worse.mean():.4f} ({worse.sem():.4f})"
        errors.append(row)
    return "\n".join(
        [
            markdown.table(
                coverage,
                "Coverage of the default's 95% limits. Pointwise is the mean, and the range, over "
                "nine intervals: each arm's risk and their difference, at a quarter, half and all "
                "of the design's horizon. The bands are the control's, the treated arm's (both at "
                "every step up to `max_horizon`) and the difference's (at 50 times).",
            ),
            markdown.table(
                errors,
                "Errors of the default's risk difference and difference in time lost; in brackets, "
                "over those of the weighted Kaplan-Meier estimate on the same data. The last three "
                f"columns are the larger of the arms' biases at {LARGE} times the rows, with its "
                "Monte Carlo error, when the hazard model, or the weights' and censoring models, "
                "or all three, ignore the covariates.",
            ),
        ]
    )
