"""From the rows' contributions to the covariance: "Variance" in ``docs/methods.md``.

Under poor overlap, the squared residuals at hand understate the error in most samples and
overstate it in a few. The four guards of ``inference="auto"`` are numbered as they are there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from sktransport._typing import Floats, Ints
from sktransport.inference.analysis import Analysis
from sktransport.inference.covariance import Component, Joint, scatter
from sktransport.inference.rules import Rule
from sktransport.inference.terms import Term, sum_by_arm
from sktransport.inference.weight_bound import bound_weights, choose_bounds
from sktransport.samples.sample import Study
from sktransport.samples.units import effective_size, totals

# With this many heavily weighted rows, their own residuals count for half.
_ROWS_TO_TRUST = 100
# Weights that average more than this are miscalibrated, and normalising shrank them.
_MISCALIBRATED = 2
# The variance that puts a 95% limit at three over the number of rows.
_RULE_OF_THREE = (3 / 1.96) ** 2


@dataclass(frozen=True, eq=False)
class Contributions:
    """What the rows of one independent sample contribute to the error.

    Attributes
    ----------
    rows : ndarray of shape (n_rows, n_columns)
        The contributions. Their totals within units are squared and added.
    units : ndarray of shape (n_rows,) or None
        Each row's independent unit; None if it is its own.
    correction : ndarray of shape (n_columns,)
        What each column's variance is then multiplied by.
    df : ndarray of shape (n_columns,)
        The degrees of freedom.
    """

    rows: Floats
    units: Ints | None
    correction: Floats
    df: Floats

    @classmethod
    def _of(cls, rows: Floats, units: Ints | None, size: Any, corrected: bool) -> "Contributions":
        """Guard 2: centring takes a degree of freedom from ``size`` effective units."""
        size = np.broadcast_to(np.asarray(size, dtype=float), rows.shape[1])
        return cls(rows, units, size / (size - corrected), size - 1)


def joint_distribution(analyses: Sequence[Analysis], bootstrap: Component | None) -> Joint:
    """Give the arm means of every subgroup, one after another, with their covariance."""
    first, estimates = analyses[0], np.hstack([a.estimates for a in analyses])
    components = {"repeats": Component(scatter(estimates) / len(estimates))}
    if bootstrap is None:
        samples = [
            independent_samples(a, a.solution.of_study * inflation(a), a.solution.of_population)
            for a in analyses
        ]
        components |= {name: sandwich([own[name] for own in samples]) for name in samples[0]}
    else:
        # Added, since the draws also hold the covariates' spread, which cancels between arms.
        added = np.hstack([_added_by_inflation(a) for a in analyses])
        components["bootstrap"] = Component(bootstrap.covariance + np.diag(added), bootstrap.df)
    bias = np.hstack([a.solution.bias for a in analyses])
    components["bound"] = Component(bias.T @ bias)
    powers = np.hstack([a.solution.expected_powers for a in analyses])  # for guard 3
    joint = Joint(estimates.mean(axis=0), components, powers if len(powers) else None)
    joint = joint.mapped(block_diag(*[sum_by_arm(a.columns, a.study.arms) for a in analyses]))

    floors = [variance_without_spread(a.study, a.solution.weights[:, a.arms]) for a in analyses]
    means = joint.means.clip(0, 1) if first.study.binary and not first.effect_only else joint.means
    floor = Component(np.diag(np.hstack(floors)))
    return Joint(means, joint.components | {"constant outcomes": floor}, joint.powers)


def independent_samples(
    analysis: Analysis, of_study: Floats, of_population: Floats
) -> dict[str, Contributions]:
    """Sort contributions into independent samples; a row in both roles is one unit."""
    study, guarded = analysis.study, analysis.inference == "auto"
    # Sensitivity analysis adds columns of its own, whose sizes do not matter.
    sizes = np.resize(analysis.effective_units, of_study.shape[1])
    units = analysis.population_units
    if analysis.target_size is None:
        if study.units is not None and units is not None:
            rows, units = np.vstack([of_study, of_population]), np.r_[study.units, units]
            if analysis.leverage is not None:
                rows *= analysis.leverage.factors[units, None]
        else:
            rows = of_population.copy(order="K")
            rows[: len(study)] += of_study
        return {"study": Contributions._of(rows, units, sizes, guarded)}
    own = Contributions._of(of_study, study.units, sizes, guarded)
    if analysis.inference == "sandwich":  # whose leverages have done guard 2 for single rows
        weighted = effective_size(analysis.solution.weights * study.survey[:, None])
        own = Contributions._of(of_study, study.units, sizes, study.units is not None)
        np.minimum(own.df, np.maximum(weighted - 1, 1), out=own.df)
    target = Contributions._of(of_population, units, analysis.target_size, guarded)
    return {"study": own, "target": target}


def sandwich(subgroups: Sequence[Contributions]) -> Component:
    """Square and add the units' totals, jointly for subgroups that have no row in common."""
    if subgroups[0].units is None:
        covariance = block_diag(*(part.rows.T @ part.rows for part in subgroups))
    else:
        n_units = 1 + max(int(part.units.max()) for part in subgroups if part.units is not None)
        sums = np.hstack([totals(part.rows, part.units, n_units) for part in subgroups])
        covariance = sums.T @ sums
    factor = np.sqrt(np.concatenate([part.correction for part in subgroups]))
    df = np.concatenate([part.df for part in subgroups])
    return Component(covariance * np.outer(factor, factor), df)


def expected_powers(raw: Term, term: Term, bounds: Floats, study: Study, rule: Rule) -> Floats:
    """Predict the sums of the study's squared and fourth-power contributions.

    The models average over the whole population, where the rows at hand are only the few seen.
    """
    caps = np.minimum(bounds, choose_bounds(raw, study, rule, "auto"))
    powers, share = np.zeros((2, len(bounds))), term.study.share
    centred = term.residuals - term.study.mean(term.weights * term.residuals)
    for j, (weights, residuals) in enumerate(zip(term.weights.T, centred.T, strict=True)):
        noise: Any = np.average(residuals**2, weights=share * weights)
        if not rule.uses_predictions:  # raw outcomes vary with the weights, as enough rows can show
            heavy = share * weights**2
            units = effective_size(totals(heavy[:, None], study.units)).item()
            trust = units / (units + _ROWS_TO_TRUST)
            noise += trust * (np.average(residuals**2, weights=heavy) - noise)
        kurtosis = 3 * noise
        if term.binary and rule.uses_predictions:
            risk = term.population.predictions[:, j].clip(0, 1)
            noise = risk * (1 - risk)
            kurtosis = 1 - 3 * noise
        capped = np.minimum(raw.population.weights[:, j], caps[j])
        capped /= max(1, share @ np.minimum(raw.weights[:, j], bounds[j]) / _MISCALIBRATED)
        parts = term.population.share * capped * noise
        # A row's share is 1/n without survey weights. With them, what counts is the share of the
        # rows that the variance comes from.
        found = (weights * residuals) ** 2
        if found @ share > 0:
            found /= found.max()
            powers[0, j] = np.average(share, weights=share * found) * parts.sum()
            cubed = np.average(share**3, weights=share * found**2)
            powers[1, j] = cubed * (parts @ (capped**2 * kurtosis))
    return powers


def under_twice_the_bound(
    raw: Term, term: Term, bounds: Floats, rule: Rule
) -> tuple[Floats, Floats]:
    """Give the study's contributions if the bound were doubled, and the bias that it shows.

    A bound hands the rows that it cuts to the outcome model, or to no one. The study cannot show
    that this is safe, so the interval takes no credit for it (guard 1) and counts the bias (guard
    4). If doubling the bound halves the bias, the bias is twice the estimate's move.
    """
    study_alone = replace(raw, population=raw.study, residuals=term.residuals)  # a target is large
    looser = bound_weights(study_alone, 2 * bounds, term.normalized)
    move = term.study.mean((looser.weights - term.weights) * term.residuals)
    return rule.contributions(looser)[0], -2 * move[None]


def inflation(analysis: Analysis) -> Floats:
    """Guard 1: give the factor that raises the study's contributions to their expected size."""
    solution = analysis.solution
    found, looser = ((rows**2).sum(axis=0) for rows in (solution.of_study, solution.looser))
    expected = np.maximum(solution.expected_powers[:1].sum(axis=0), looser)
    return np.asarray(np.sqrt(np.maximum(expected / np.where(found > 0, found, np.inf), 1)))


def _added_by_inflation(analysis: Analysis) -> Floats:
    sums = totals(analysis.solution.of_study, analysis.study.units)
    return np.asarray((sums**2).sum(axis=0) * (inflation(analysis) ** 2 - 1))


def variance_without_spread(study: Study, weights: Floats) -> Floats:
    """Give an arm whose outcomes are all alike the interval of the rule of three."""
    if (varied := np.isnan(study.constant_outcomes)).all():
        return np.zeros(len(varied))
    sizes = np.minimum(effective_size(weights * study.survey[:, None]), study.effective_arm_units)
    return np.where(varied, 0, _RULE_OF_THREE * (study.span / sizes) ** 2)


def unadjusted(study: Study) -> Joint:
    """Give the study's own observed means, with its survey weights and clusters."""
    shares = study.survey[:, None] * study.seen
    shares /= shares.sum(axis=0)
    outcome = np.nan_to_num(study.outcome)
    rows = shares * (outcome[:, None] - outcome @ shares)
    own = sandwich([Contributions._of(rows, study.units, study.effective_arm_units, True)])
    floor = Component(np.diag(variance_without_spread(study, study.seen.astype(float))))
    return Joint(outcome @ shares, {"study": own, "constant outcomes": floor})
