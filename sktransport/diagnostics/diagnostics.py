"""Evidence on whether to believe an estimate."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sktransport._numbers import format_number
from sktransport._tables import Block, Listing, Printable
from sktransport._typing import Floats
from sktransport.diagnostics.balance import balance_table
from sktransport.diagnostics.characteristics import Characteristics, of_profile, of_rows
from sktransport.diagnostics.findings import Findings
from sktransport.diagnostics.nuisance_fit import mean_risks
from sktransport.inference.analysis import Analysis
from sktransport.inference.terms import sum_by_arm
from sktransport.samples.profile import Profile
from sktransport.samples.table import Table
from sktransport.samples.units import effective_size


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics(Printable):
    """Overlap, balance and the fit of the nuisance models; ``result.diagnostics``.

    Values by arm are dictionaries keyed by the arm's label (None with no treatment). Those that
    describe weights are empty for an estimator that uses none.
    """

    _analysis: Analysis
    _findings: Findings
    _cross_fitted: bool
    _randomised: bool
    _baseline: Table | None
    """The study's covariates as they were given; None if there are none."""

    @property
    def effective_sample_size(self) -> dict[Any, float]:
        """Kish's effective number of rows in each arm, counting survey weights."""
        return self._by_arm(effective_size(self._weights))

    @property
    def pooled_effective_sample_size(self) -> float:
        """The effective number of rows with the arms taken together, as MAIC reports it."""
        return float(effective_size(self._pooled_weights))

    @property
    def largest_weight(self) -> dict[Any, float]:
        """Each arm's largest weight, as a multiple of the arm's mean weight."""
        return {arm: float(weights.max()) for arm, weights in self.relative_weights.items()}

    @property
    def relative_weights(self) -> dict[Any, Floats]:
        """The weights of each arm's observed rows, survey weights included, with mean one."""
        if not self._analysis.rule.uses_weights:
            return {}
        study = self._analysis.study
        columns = zip(study.arms, self._weights.T, study.seen.T, strict=True)
        return {arm: weights[seen] / weights[seen].mean() for arm, weights, seen in columns}

    @property
    def n_bounded(self) -> dict[Any, int]:
        """How many of each arm's weights were cut to ``max_weight``, on average over repeats."""
        bounded = self._by_arm(self._analysis.solution.n_bounded[self._analysis.arms])
        return {arm: round(bounded[arm]) for arm in bounded if self._analysis.rule.uses_weights}

    @property
    def outside_support(self) -> float:
        """The share of the population beyond the study's support, in the worst arm.

        The larger of two shares: beyond the range of any one covariate, and needing a larger
        weight than any study row has.
        """
        return float(self._findings.outside.max())

    @property
    def concerns(self) -> tuple[str, ...]:
        """What the overlap warning said; empty if there was none."""
        return self._findings.concerns

    @property
    def cautions(self) -> tuple[str, ...]:
        """Models worse than a constant, weights that fail to balance, few clusters and the like."""
        return self._findings.cautions

    @property
    def repeat_estimates(self) -> Floats:
        """The mean (one arm) or each difference from the control: a row for each repeat."""
        analysis = self._analysis
        means = analysis.estimates @ sum_by_arm(analysis.columns, analysis.study.arms).T
        return means if means.shape[1] == 1 else means[:, 1:] - means[:, :1]

    @property
    def repeat_sd(self) -> float:
        """The SD of the estimate over repeats (the largest, with many arms); NaN for one repeat."""
        estimates = self.repeat_estimates
        return float(estimates.std(axis=0, ddof=1).max()) if len(estimates) > 1 else np.nan

    @property
    def weights(self) -> Listing:
        """Rows, effective sample size, weights and support, by arm."""
        study = self._analysis.study
        columns: dict[str, dict[Any, Any]] = {
            "rows": self._by_arm(study.seen.sum(axis=0)),
            "effective_size": self.effective_sample_size,
            "largest_weight": self.largest_weight,
            "bounded": self.n_bounded,
            "outside_support": self._by_arm(self._findings.outside),
        }
        return Listing.of(
            {"arm": "all" if arm is None else str(arm)}
            | {name: values[arm] for name, values in columns.items() if values}
            for arm in study.arms
        )

    @property
    def periods(self) -> Listing:
        """For treatments over time: each regime's followers in each period, and their weights.

        Followers have kept to the regime, were free of the event at the period's start and were
        followed to its end. The weights are cumulative; the largest is a multiple of their mean.
        """
        return self._findings.periods

    @property
    def propensity(self) -> Listing:
        """The distribution of each non-control arm's modelled probability."""
        study, propensity = self._analysis.study, self._findings.propensity
        if propensity is None or self._randomised:
            return Listing.of([])
        rows = []
        for arm, values in zip(study.arms[1:], propensity.T[1:], strict=True):
            mean = np.average(values, weights=study.survey)
            sd = np.sqrt(np.cov(values, aweights=study.survey))
            rows.append((str(arm), mean, sd, values.min(), values.max()))
        return Listing._of(("arm", "mean", "sd", "min", "max"), rows)

    @property
    def scores(self) -> dict[str, tuple[Floats, Floats]]:
        """What overlap is judged on, with survey weights, for each group of rows.

        The density ratio in the study and the target, or else the last arm's propensity by arm.
        """
        study, propensity = self._analysis.study, self._findings.propensity
        if self._findings.ratios or propensity is None or self._randomised:
            return dict(self._findings.ratios)
        members = ((str(label), study.arm == arm) for arm, label in enumerate(study.arms))
        return {label: (propensity[rows, -1], study.survey[rows]) for label, rows in members}

    @cached_property
    def balance(self) -> Listing:
        """Standardised mean differences and variance ratios, before and after weighting.

        The study against the target, or each arm against the control. Both differences are in
        units of the pooled standard deviation before weighting. ``poor_balance`` flags what is left
        after any weighting: a difference over 0.1, or a ratio of variances outside 0.5 to 2.
        """
        if self._baseline is None:
            return Listing.of([])
        weights = (self._weights, self._pooled_weights) if self.relative_weights else (None, None)
        of_target = isinstance(self._findings.population, Profile)
        return balance_table(self._analysis.study, self._profile, weights[0], weights[1], of_target)

    @cached_property
    def characteristics(self) -> Listing:
        """Table 1: each covariate by arm, before and after weighting, and in the population.

        Before weighting, it has the values on record, under any survey weights. After it, ``n`` is
        the effective sample size. Weights that change nothing get no columns.
        """
        if (baseline := self._baseline) is None:
            return Listing.of([])
        study, profile, groups = self._analysis.study, self._profile, {}
        names = ["Study"] if len(study.arms) == 1 else study.arms
        arms = list(zip(names, study.members.T, self._weights.T, strict=True))
        weighted = any(np.ptp(w[rows] / study.survey[rows]) > 1e-9 for _, rows, w in arms)
        weighted &= self._analysis.rule.uses_weights
        for name, rows, _ in arms:
            own = baseline, study.survey * rows, rows.sum()
            groups[f"{name}, before" if weighted else str(name)] = of_rows(
                *own, baseline, profile.figures
            )
        for name, _, weights in arms if weighted else ():
            after = study.covariates, weights, float(effective_size(weights))
            groups[f"{name}, after"] = of_rows(*after, baseline, profile.figures)
        last = "Population" if "Population" not in groups else "The population"
        return Characteristics._of_groups(
            groups | {last: of_profile(profile, baseline, profile.size)}
        )

    @property
    def searches(self) -> Listing:
        """The parameters that any search, such as ``GridSearchCV``, chose in each fold."""
        rows, repeats = [], Counter[str]()
        for fit in self._findings.fits:
            repeats[fit.name] += 1
            name = fit.shared_as or fit.name
            rows += [(name, own[0], repeats[fit.name], *own[1:]) for own in fit.chosen]
        return Listing._of(("model", "learner", "repeat", "fold", "parameter", "value"), rows)

    @property
    def nuisances(self) -> Listing:
        """Each nuisance model's risk, and the share of a constant's risk that it removes.

        The risk is on held-out rows, unless there was no sample splitting.
        """
        rows = "held out" if self._cross_fitted else "in sample"
        cells = (
            (name, loss, rows, risk, 1 - risk / null if null else np.nan)
            for (name, loss, _), (risk, null) in mean_risks(self._findings.fits).items()
        )
        return Listing._of(("model", "loss", "rows", "risk", "explained"), cells)

    @property
    def learners(self) -> Listing:
        """Each super learner's members: mean weight and risk over folds, and any failure."""
        folds = defaultdict(list)
        for fit in self._findings.fits:
            for member in fit.members:
                folds[fit.shared_as or fit.name, *member[:2]].append(member[2:])
        rows = []
        for key, figures in folds.items():
            weights, risks, failures = zip(*figures, strict=True)
            risk = np.mean([risk for risk in risks if np.isfinite(risk)] or np.nan)
            rows.append((*key, np.mean(weights), risk, next(filter(None, failures), "")))
        return Listing._of(("model", "learner", "loss", "weight", "cv_risk", "failure"), rows)

    @cached_property
    def _profile(self) -> Profile:
        kept, study = self._findings.population, self._analysis.study
        return kept if isinstance(kept, Profile) else Profile.of_population(study, kept)

    @property
    def _weights(self) -> Floats:
        analysis = self._analysis
        return analysis.study.survey[:, None] * analysis.solution.weights[:, analysis.arms]

    @property
    def _pooled_weights(self) -> Floats:
        study, matched = self._analysis.study, self._findings.matched
        shares = study.survey * study.observed if matched is None else matched
        sizes = shares @ study.members
        return np.asarray(self._weights @ (sizes / self._weights.sum(axis=0)))

    def _by_arm(self, values: Floats) -> dict[Any, Any]:
        return dict(zip(self._analysis.study.arms, values.tolist(), strict=True))

    def _blocks(self) -> list[Block]:
        tables = {
            "Weights and support": self.weights,
            "Followers by period": self.periods,
            "Propensity": self.propensity,
            "Baseline characteristics": self.characteristics,
            "Balance": self.balance,
            "Nuisance models": self.nuisances,
            "Super learner members": self.learners,
            "Searches": self.searches,
        }
        blocks: list[Block] = [*self._findings.lines()]
        for title, table in tables.items():
            blocks += [title, table] if len(table) else []
        if (repeats := len(self.repeat_estimates)) > 1:
            blocks.append(
                f"SD of the estimate over {repeats} repeats: {format_number(self.repeat_sd)}"
            )
        return blocks
