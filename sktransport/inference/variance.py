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
from sktransport.estimates.estimate import RULE_OF_THREE
from sktransport.inference.analysis import Analysis
from sktransport.inference.covariance import Component, Joint, scatter
from sktransport.inference.rules import Rule
from sktransport.inference.terms import Term, sum_by_arm
from sktransport.inference.weight_bound import Bounds, bound_weights
from sktransport.samples.sample import Study
from sktransport.samples.units import Strata, effective_size, totals

# With this many heavily weighted rows, their own residuals count for half.
_ROWS_TO_TRUST = 100
# Weights that average more than this are miscalibrated, and normalising shrank them.
_MISCALIBRATED = 2
_TINY = 1e-300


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
    strata : Strata or None
        The units' strata, which :meth:`totals` centres them in.
    """

    rows: Floats
    units: Ints | None
    correction: Floats
    df: Floats
    strata: Strata | None = None

    @classmethod
    def _of(
        cls,
        rows: Floats,
        units: Ints | None,
        size: Any,
        corrected: bool,
        strata: Strata | None = None,
    ) -> "Contributions":
        """Guard 2: centring takes a degree of freedom from ``size`` effective units."""
        size = np.broadcast_to(np.asarray(size, dtype=float), rows.shape[1])
        correction, df = size / (size - corrected), size - 1
        if strata is not None and units is not None:  # whose own n / (n - 1) does part of that
            correction = np.maximum(correction * (1 - 1 / strata.sizes.sum()), 1)
            df = np.minimum(np.where(corrected, df, np.inf), strata.df(units))
        return cls(rows, units, correction, df, strata)

    def totals(self, n_units: int = 0) -> Floats:
        """Give a row for each unit, to be squared and added.

        Parameters
        ----------
        n_units : int, default=0
            The fewest rows to give, where there are clusters and no strata.

        Returns
        -------
        ndarray of shape (n_units, n_columns)
        """
        if self.strata is None or self.units is None:
            return totals(self.rows, self.units, n_units)
        return self.strata.deviations(self.rows, self.units)


def joint_distribution(analyses: Sequence[Analysis], draws: Floats | None) -> Joint:
    """Give the arm means of every subgroup, one after another, with their covariance."""
    first, adding = (
        analyses[0],
        block_diag(*[sum_by_arm(a.columns, a.study.arms) for a in analyses]),
    )
    joint = of_quantities(analyses, adding, None if draws is None else draws @ adding.T)
    floors = [variance_without_spread(a.study, a.solution.weights[:, a.arms]) for a in analyses]
    means = joint.means.clip(0, 1) if first.study.binary and not first.effect_only else joint.means
    return joint.completed(means, np.hstack(floors))


def of_quantities(analyses: Sequence[Analysis], adding: Floats, draws: Floats | None) -> Joint:
    """Give sums of the subgroups' columns, by the contributions or the sums' bootstrap draws."""
    estimates = np.hstack([a.estimates for a in analyses])
    components = {"repeats": Component(scatter(estimates) / len(estimates))}
    if draws is None:
        samples = [
            independent_samples(a, a.solution.of_study * inflation(a), a.solution.of_population)
            for a in analyses
        ]
        components |= {name: sandwich([own[name] for own in samples]) for name in samples[0]}
    else:
        # Added, since the draws also hold the covariates' spread, which cancels between arms.
        added = np.hstack([_added_by_inflation(a) for a in analyses])
        units = np.hstack(
            [
                a.effective_units.clip(max=min(a.target_size or np.inf, a.design_df + 1))
                for a in analyses
            ]
        )
        components["bootstrap"] = Component(np.diag(added), units - 1.0)
    bias = np.hstack([a.solution.bias for a in analyses])
    components["bound"] = Component(bias.T @ bias)
    powers = np.hstack([a.solution.expected_powers for a in analyses])  # for guard 3
    joint = Joint(estimates.mean(axis=0), components, powers if len(powers) else None).mapped(
        adding
    )
    if draws is not None:
        own = joint.components["bootstrap"]
        joint.components["bootstrap"] = Component(own.covariance + scatter(draws), own.df)
    return joint


def sources_of_error(analysis: Analysis, width: int, draws: Floats | None) -> list[Contributions]:
    """Give rows whose products have the correlations of ``width`` quantities."""
    if draws is not None:
        return [Contributions._of(draws - draws.mean(axis=0), None, len(draws), False)]
    parts = analysis.solution.of_study, analysis.solution.of_population
    of_study, of_population = (sum(np.hsplit(rows, rows.shape[1] // width)) for rows in parts)
    return list(
        independent_samples(analysis, np.asarray(of_study), np.asarray(of_population)).values()
    )


def independent_samples(
    analysis: Analysis, of_study: Floats, of_population: Floats
) -> dict[str, Contributions]:
    """Sort contributions into independent samples; a row in both roles is one unit."""
    study, guarded = analysis.study, analysis.inference == "auto"
    # Sensitivity analysis adds columns of its own, whose sizes do not matter.
    sizes = np.resize(analysis.effective_units, of_study.shape[1])
    units, strata = analysis.population_units, analysis.population_strata
    if analysis.target_size is None:
        if study.units is not None and units is not None:
            rows, units = np.vstack([of_study, of_population]), np.r_[study.units, units]
            if analysis.leverage is not None:
                rows *= analysis.leverage.factors[units, None]
        else:
            rows = of_population.copy(order="K")
            rows[: len(study)] += of_study
        return {"study": Contributions._of(rows, units, sizes, guarded, strata)}
    own = Contributions._of(of_study, study.units, sizes, guarded, study.strata)
    if analysis.inference == "sandwich":  # whose leverages have done guard 2 for single rows
        weighted = effective_size(analysis.solution.weights * study.survey[:, None])
        own = Contributions._of(of_study, study.units, sizes, study.units is not None, study.strata)
        np.minimum(own.df, np.maximum(weighted - 1, 1), out=own.df)
    target = Contributions._of(of_population, units, analysis.target_size, guarded, strata)
    return {"study": own, "target": target}


def sandwich(subgroups: Sequence[Contributions]) -> Component:
    """Square and add the units' totals, jointly for subgroups that have no row in common."""
    if subgroups[0].units is None:
        covariance = block_diag(*(part.rows.T @ part.rows for part in subgroups))
    else:
        n_units = 1 + max(int(part.units.max()) for part in subgroups if part.units is not None)
        sums = np.hstack([part.totals(n_units) for part in subgroups])
        covariance = sums.T @ sums
    factor = np.sqrt(np.concatenate([part.correction for part in subgroups]))
    df = np.concatenate([part.df for part in subgroups])
    return Component(covariance * np.outer(factor, factor), df)


def expected_powers(
    raw: Term, term: Term, bounds: Bounds, units: Ints | None, rule: Rule
) -> Floats:
    """Predict the sums of the study's squared and fourth-power contributions.

    The models average over the whole population, where the rows at hand are only the few seen.
    """
    share, weights = term.study.share, term.weights
    squares = (term.residuals - term.study.mean(weights * term.residuals)) ** 2
    noise = term.study.mean(weights * squares) / term.study.mean(weights)
    found = weights**2 * squares
    if not rule.uses_predictions:  # raw outcomes vary with the weights, as enough rows can show
        heavy = share[:, None] * weights**2
        count = effective_size(totals(heavy, units))
        noise += count / (count + _ROWS_TO_TRUST) * (share @ found / heavy.sum(axis=0) - noise)
    kurtosis = 3 * noise
    if term.binary and rule.uses_predictions:
        risk = term.population.predictions.clip(0, 1)
        noise = risk * (1 - risk)
        kurtosis = 1 - 3 * noise
    capped = np.minimum(raw.population.weights, bounds.expected)
    capped /= np.maximum(1, share @ np.minimum(raw.weights, bounds.used) / _MISCALIBRATED)
    capped *= term.censoring
    parts = capped * noise
    second = term.population.mean(parts)
    parts *= capped**2 * kurtosis
    # A row's share is 1/n without survey weights. With them, what counts is the share of the rows
    # that the variance comes from.
    found /= np.maximum(found.max(axis=0), _TINY)
    own = share**2 @ found / np.maximum(share @ found, _TINY)
    cubed = share**4 @ found**2 / np.maximum(share @ found**2, _TINY)
    return np.array([own * second, cubed * term.population.mean(parts)])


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
    sums = of_study_alone(analysis.study, analysis.solution.of_study).totals()
    return np.asarray((sums**2).sum(axis=0) * (inflation(analysis) ** 2 - 1))


def variance_without_spread(study: Study, weights: Floats) -> Floats:
    """Give an arm whose outcomes are all alike the interval of the rule of three."""
    if (varied := np.isnan(study.constant_outcomes)).all():
        return np.zeros(len(varied))
    return np.where(varied, 0, rule_of_three(study, weights) * study.span**2)


def rule_of_three(study: Study, weights: Floats) -> Floats:
    """Give each arm's variance of a risk that no one showed."""
    sizes = np.minimum(effective_size(weights * study.survey[:, None]), study.effective_arm_units)
    return np.asarray((RULE_OF_THREE / sizes) ** 2)


def unadjusted(study: Study) -> Joint:
    """Give the study's own observed means, with its survey weights, clusters and strata."""
    shares = study.survey[:, None] * study.seen
    shares /= shares.sum(axis=0)
    outcome = np.nan_to_num(study.outcome)
    own = sandwich([of_study_alone(study, shares * (outcome[:, None] - outcome @ shares))])
    floor = variance_without_spread(study, study.seen.astype(float))
    return Joint(outcome @ shares, {"study": own}).completed(outcome @ shares, floor)


def of_study_alone(study: Study, rows: Floats) -> Contributions:
    """Take contributions under fixed weights. Greenwood's variance has no n / (n - 1)."""
    sizes = np.resize(study.effective_arm_units, rows.shape[1])
    corrected = study.strata is None and (not study.causes or study.units is not None)
    return Contributions._of(rows, study.units, sizes, corrected, study.strata)
