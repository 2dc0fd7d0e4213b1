"""What was run, in words."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sktransport.diagnostics.left_out import LeftOut
from sktransport.inference import rules
from sktransport.samples.published import SIMULATED_ROWS
from sktransport.samples.sample import Sample, Study
from sktransport.samples.table import Table

_POPULATIONS = {
    "target": "the target population",
    "nested": "the study and the target together (a nested trial)",
    "summary": "the population of a published summary",
    "ATE": "the whole study population",
    "ATT": "the treated (ATT)",
    "ATC": "the controls (ATC)",
    "ATO": "the overlap population (ATO)",
}
_RULES = {
    rules.OneStep: "the doubly robust one-step (augmented weighting) estimator",
    rules.Targeted: "targeted maximum likelihood estimation with a {.fluctuation} fluctuation",
    rules.Imputation: "outcome regression (the G-formula)",
    rules.Weighting: "inverse probability weighting",
    rules.WeightedRegression: "inverse probability weighted regression adjustment",
}
_SIMULATED = (
    f"simulated treatment comparison, over {SIMULATED_ROWS:,} rows with the table's margins and "
    "the study's correlations (a Gaussian copula)"
)
_RULES_FOR_A_TABLE = {
    rules.Weighting: "matching-adjusted indirect comparison (entropy balancing)",
    rules.Imputation: f"marginal {_SIMULATED}",
    rules.OneStep: f"doubly robust {_SIMULATED}, corrected under entropy balancing weights",
    rules.Targeted: f"targeted {_SIMULATED}, under entropy balancing weights",
}
_INFERENCE = {
    "influence": "the influence function",
    "auto": "the influence function, with a correction for few units",
    "sandwich": "a leverage-corrected sandwich formula that counts the estimation of the weights "
    "and the summary's sampling error",
}
_SITE_ADJUSTMENTS = {
    "raked": "The weights were first raked to the population's share at each level of {} and its "
    "means of the other covariates.",
    "restored": "The residuals' regression on {} and the arm was added to the predictions.",
}
_BOUNDS = {None: "unbounded", "auto": "bounded at a level that grows with the sample"}
_GUARDS = (
    " To allow for poor overlap, the variance was raised to what the models predict, and heavy "
    "weights lowered the degrees of freedom."
)
_BOUND_GUARDS = (
    " The variance also counts the bound's estimated bias, and what twice the bound adds."
)
_CURVES = {
    True: "Baseline hazards were Breslow's, and the curves were made monotone.",
    False: "The curves were weighted Kaplan-Meier (Aalen-Johansen) estimates.",
}
_GAPS_NAMED = 8


@dataclass(frozen=True)
class SampleCounts:
    """The size and design of one sample."""

    rows: int
    clusters: int | None = None
    weighted: bool = False
    incomplete: int = 0
    """Rows with a missing covariate."""
    gaps: tuple[tuple[str, int], ...] = ()
    """The incomplete covariates, with how many values each lacks, the worst first."""
    strata: int | None = None
    published: bool = False

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """Count a sample."""
        table = sample.covariates
        clusters = None if sample.clusters is None else len(np.unique(sample.clusters))
        incomplete = int(np.isnan(table.values[:, list(table.gaps)]).any(axis=1).sum())
        worst = sorted(table.gaps.items(), key=lambda gap: -gap[1])
        gaps = tuple((str(table.encoding.names[j]), missing) for j, missing in worst)
        strata = (
            None if sample.strata is None else len(set(sample.strata.of_unit[sample.unit_codes]))
        )
        return cls(len(sample), clusters, sample.weights is not None, incomplete, gaps, strata)

    def describe_gaps(self, sample: str) -> str:
        """Say how many rows are incomplete, and in which covariates."""
        worst = [f"{name} {count:,}" for name, count in self.gaps[:_GAPS_NAMED]]
        more = ", and others" if self.gaps[_GAPS_NAMED:] else ""
        return f"{self.incomplete:,} {sample} rows ({', '.join(worst)}{more})"

    def __str__(self) -> str:
        if self.published:
            return f"a published table of {self.rows:,} people"
        counts = {"clusters": self.clusters, "strata": self.strata}
        design = "".join(f" in {count:,} {name}" for name, count in counts.items() if count)
        return f"{self.rows:,} rows{design}{', survey-weighted' if self.weighted else ''}"


@dataclass(frozen=True, eq=False)
class Description:
    """The facts of an analysis."""

    arm_word: ClassVar[str] = "arm"
    estimator: str
    rule: rules.Rule
    population: str
    subgroup: str
    study: Study
    target: SampleCounts | None
    learners: dict[str, str]
    """By role."""
    randomised: bool
    fitting: dict[str, str]
    n_folds: int
    n_repeats: int
    n_imputations: int
    normalized: bool
    max_weight: Any
    inference: str
    guarded: bool
    n_bootstrap: int
    random_state: int | None
    site_adjustment: str
    left_out: float
    """The share of the population at small sites that lack an arm."""
    restricted: LeftOut | None
    unmatched: list[Any]
    rounded: list[Any]
    zero_weights: int
    outcome: str = ""
    """For a time to an event, the part of the curves that is shown."""

    @property
    def baseline(self) -> Table | None:
        """The study's covariates, as they were given."""
        return self.study.covariates

    @property
    def within_trial(self) -> bool:
        """Whether randomised arms are compared in their own population."""
        return self.randomised and self._has_arms and self.target is None

    @property
    def share_left_out(self) -> float:
        """The share of the population that the result does not describe."""
        return 1 - (1 - self.left_out) * (1 - (self.restricted.share if self.restricted else 0))

    @property
    def title(self) -> str:
        """One line that says what was estimated."""
        what = "treatment effect" if self._has_arms else "mean outcome"
        if self.study.causes:
            what = "treatment effect on " * self._has_arms + (
                self.outcome or "the time to an event"
            )
        ate = " (ATE)" if self.population == "ATE" and self._has_arms else ""
        subgroup = f", subgroup {self.subgroup}" if self.subgroup else ""
        return f"{self.estimator}: {what} in {self._who}{ate}{subgroup}"

    @property
    def samples(self) -> list[str]:
        """Lines that give the samples' sizes and their gaps."""
        study, counts = self.study, {"study": SampleCounts.of(self.study), "target": self.target}
        lines = [" ".join(f"{name.title()}: {own}." for name, own in counts.items() if own)]
        variables = {"Outcome": study.outcome_name, "Treatment": study.treatment_name}
        if named := [f"{role}: {name}." for role, name in variables.items() if name]:
            lines.append(" ".join(named))
        lines += self._outcome_counts
        if gaps := [c.describe_gaps(name) for name, c in counts.items() if c and c.incomplete]:
            handling = "passed to the learners as they were"
            if copies := self.n_imputations:
                handling = f"handled by multiple imputation ({copies} data sets, Rubin's rules)"
            lines.append(f"Missing covariates in {' and '.join(gaps)} were {handling}.")
        if self.zero_weights:
            lines.append(f"{self.zero_weights:,} rows of weight zero were left out.")
        if self.restricted:
            lines.append(self.restricted._sentence())
        if self.left_out:
            lines.append(self.restriction)
        if self.unmatched:
            how = "simulated from the others" if self.rule.uses_predictions else "not adjusted for"
            lines.append(f"Not in the summary, so {how}: {_join(self.unmatched)}.")
        return lines

    @property
    def _outcome_counts(self) -> list[str]:
        study = self.study
        if study.causes:
            censored, *events = np.bincount(study.cause, minlength=len(study.causes) + 1)
            causes = zip(study.causes, events, strict=True)
            each = f" ({_join(f'cause {c}: {n:,}' for c, n in causes)})" * (len(events) > 1)
            return [f"Events: {sum(events):,}{each}. Censored: {censored:,}."]
        observed = int(study.observed.sum())
        return [
            f"Outcome missing for {len(study) - observed:,} of {len(study):,} study rows "
            f"({observed:,} observed); no row was dropped."
        ] * (observed < len(study))

    @property
    def restriction(self) -> str:
        """Who is not in the population."""
        return (
            f"{self.left_out:.1%} of the population is at levels of {self._sites!r} in which an "
            "arm has no outcome. The data say nothing of the effect there, so the result "
            "describes the rest."
        )

    @property
    def assumptions(self) -> list[str]:
        """What must hold for the estimate to mean what it says."""
        imputed = ["Covariates are missing at random, given the rest of their own sample."]
        points = *self._design, *imputed * bool(self.n_imputations), self._model_assumption
        return list(filter(None, points))

    @property
    def _design(self) -> list[str]:
        points = []
        if self.target and not self._has_arms:
            points.append("Given the covariates, the mean outcome is the same in study and target.")
        elif self.target:
            points.append("Given the covariates, the effect is the same in study and target.")
            if "effect" not in self.learners:
                points[-1] += " Arm means and ratios need more: that each arm's mean is the same."
        if self.target:
            points.append("Everyone in the target has counterparts in the study (overlap).")
        if self.population == "summary" and self.rule.uses_predictions:
            points.append("What the table does not show of the covariates is as in the study.")
        if self._has_arms and self.randomised:
            points.append("Treatment was randomised, with the same allocation for everyone.")
        elif self.population == "ATO":
            points.append("No unmeasured confounding.")
        elif self._has_arms:
            points.append(
                "No unmeasured confounding, and everyone could have been in any arm (overlap)."
            )
        if not self.study.observed.all():
            points.append("Outcomes are missing at random, given the arm and the covariates.")
        if self.study.causes:
            given = ["the arm"] * self._has_arms + ["the covariates"] * self._models_hazards
            points.append(
                f"Censoring says nothing of when the event would come, given {' and '.join(given)}."
                if self._models_hazards
                else "Censoring is unrelated to the event and the covariates"
                + ", given the arm" * self._has_arms
                + "."
            )
        return points

    @property
    def _opening(self) -> str:
        names = _RULES_FOR_A_TABLE if self.population == "summary" else _RULES
        rule = names[type(self.rule)].format(self.rule)
        what = self.outcome or ("risk over time" if self.study.causes else "mean outcome")
        adjusted = _join(n for n in self.study.covariates.encoding.names if n not in self.unmatched)
        if not self.learners and self.target is None:
            adjusted = "nothing"
        whose = "Each arm's" if self._has_arms else "The"
        return f"{whose} {what} in {self._who} was estimated by {rule}, adjusting for {adjusted}."

    @property
    def _models_hazards(self) -> bool:
        return "censoring" in self.learners or "outcome" in self.learners

    @property
    def _curves(self) -> list[str]:
        return [_CURVES[self._models_hazards]] * bool(self.study.causes)

    @property
    def methods(self) -> str:
        """A methods paragraph."""
        table, sentences = self.study.covariates, [self._opening]
        sentences += self.samples
        for role, learner in self.learners.items():
            arms = self.fitting.get(role, "") if self._has_arms or self.study.causes else ""
            sentences.append(f"The {role.replace('_', ' ')} model{arms} was {learner}.")
        sentences += self._curves
        if self.n_folds > 1 and self.learners:
            repeats = f", repeated {self.n_repeats} times and averaged" * (self.n_repeats > 1)
            sentences.append(f"Models were cross-fitted in {self.n_folds} folds{repeats}.")
        elif self.learners:
            sentences.append("There was no sample splitting.")
        if self.rule.uses_weights:
            bound = _BOUNDS.get(self.max_weight, f"bounded at {self.max_weight}")
            normalised = "normalised" if self.normalized else "not normalised"
            sentences.append(f"Weights were {bound}, and {normalised}.")
        if self.site_adjustment:
            sentences.append(_SITE_ADJUSTMENTS[self.site_adjustment].format(self._sites))
        if self.rounded:
            sentences.append(
                f"For the models behind the weights, {_join(self.rounded)} was rounded alike in "
                "the groups that they compare."
            )
        if tied := _join(tie.category.name(table) for tie in self.study.ties):
            folds = "its rows were spread over the folds, and " if self.n_folds > 1 else ""
            sentences.append(
                f"Where a level of {tied} lay in a few clusters, {folds}those clusters "
                "counted as one."
            )
        source = _INFERENCE.get(self.inference, f"{self.n_bootstrap} bootstrap refits")
        clustered = self.study.clusters is not None or (self.target and self.target.clusters)
        units = ", with clusters as the independent units" if clustered else ""
        if self.study.strata is not None or (self.target and self.target.strata):
            units += ", within the survey's strata"
        if self.population == "summary" and self.inference != "sandwich":
            units += ", counting the published table's sampling error"
        guards = (_GUARDS + _BOUND_GUARDS * (self.max_weight is not None)) * self.guarded
        return " ".join([*sentences, f"Standard errors came from {source}{units}.{guards}"])

    @property
    def _has_arms(self) -> bool:
        return len(self.study.arms) > 1

    @property
    def _sites(self) -> str:
        return self.study.sites.name(self.study.covariates) if self.study.sites else ""

    @property
    def _who(self) -> str:
        who = _POPULATIONS[self.population]
        return f"part of {who.replace('whole ', '')}" if self.share_left_out else who

    @property
    def _model_assumption(self) -> str:
        if self.within_trial and self.study.observed.all() and not self.study.causes:
            unbiased = "The outcome model's residuals average zero in each arm, as a GLM's do."
            return unbiased * (self.rule.uses_predictions and not self.rule.doubly_robust)
        if self.population == "ATO" and not self.randomised:
            return "The models behind the weights are right: the propensity defines the population."
        if not self.rule.uses_weights:
            model = "effect" if "effect" in self.learners else "outcome"
            return f"The {model} model is right."
        if self.population == "summary" and not self.rule.uses_predictions:
            return "The matched figures capture every difference between populations that matters."
        if not self.rule.uses_predictions:
            return "The models behind the weights are right."
        if self.study.causes and not self.rule.doubly_robust:  # weights do not cover censoring
            return "The outcome model is right."
        if self.study.causes:
            return "The outcome model is right, or the weights and the censoring model both are."
        return "The outcome model or the weights are right; the interval is surest when both are."


def _join(names: Iterable[Any]) -> str:
    return ", ".join(map(str, names))
