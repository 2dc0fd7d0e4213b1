"""What was run, in words."""

from dataclasses import dataclass
from typing import Any

from sktransport.inference import rules
from sktransport.inference.matching import MatchedWeighting

_POPULATIONS = {
    "target": "the target population",
    "nested": "the study and the target together (a nested trial)",
    "summary": "the population of a published summary",
    "ATE": "the whole study population",
    "ATT": "the treated (ATT)",
    "ATC": "the controls (ATC)",
}
_RULES = {
    rules.OneStep: "the doubly robust one-step (augmented weighting) estimator",
    rules.Targeted: "targeted maximum likelihood estimation with a {.fluctuation} fluctuation",
    rules.Imputation: "outcome regression (the G-formula)",
    rules.Weighting: "inverse probability weighting",
    rules.WeightedRegression: "inverse probability weighted regression adjustment",
    MatchedWeighting: "matching-adjusted indirect comparison (entropy balancing)",
}
_INFERENCE = {
    "influence": "the influence function",
    "auto": "the influence function, raised to a model-based variance where that was larger, "
    "with degrees of freedom that allow for few units and heavy weights",
    "sandwich": "a leverage-corrected sandwich formula that counts the estimation of the weights "
    "and the summary's sampling error",
}
_ADAPTIVE = (
    " That level depends on the outcome: it is raised where weighting moves the outcome model's "
    "residuals."
)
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

    def describe_gaps(self, sample: str) -> str:
        """Say how many rows are incomplete, and in which covariates."""
        worst = [f"{name} {count:,}" for name, count in self.gaps[:_GAPS_NAMED]]
        more = ", and others" if self.gaps[_GAPS_NAMED:] else ""
        return f"{self.incomplete:,} {sample} rows ({', '.join(worst)}{more})"

    def __str__(self) -> str:
        clusters = "" if self.clusters is None else f" in {self.clusters:,} clusters"
        return f"{self.rows:,} rows{clusters}{', survey-weighted' if self.weighted else ''}"


@dataclass(frozen=True)
class Description:
    """The facts of an analysis."""

    estimator: str
    rule: rules.Rule
    population: str
    arms: tuple[Any, ...]
    variables: tuple[tuple[str, str], ...]
    """The names of the outcome and the treatment; empty where they came without one."""
    covariates: tuple[Any, ...]
    study: SampleCounts
    target: SampleCounts | None
    missing_outcomes: int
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
    n_bootstrap: int
    random_state: int | None
    unmatched: tuple[Any, ...] = ()
    subgroup: str = ""
    tied: tuple[str, ...] = ()
    """The categories that are tied to the clusters."""
    sites: str = ""
    """A category with many small levels."""
    left_out: float = 0.0
    """The share of the population at those of its levels that lack an arm."""
    rounded: tuple[Any, ...] = ()
    zero_weights: int = 0

    @property
    def title(self) -> str:
        """One line that says what was estimated."""
        what = "mean outcome" if len(self.arms) == 1 else "treatment effect"
        ate = " (ATE)" if self.population == "ATE" and len(self.arms) > 1 else ""
        subgroup = f", subgroup {self.subgroup}" if self.subgroup else ""
        return f"{self.estimator}: {what} in {self._who}{ate}{subgroup}"

    @property
    def samples(self) -> list[str]:
        """Lines that give the samples' sizes and their gaps."""
        lines = [f"Study: {self.study}." + (f" Target: {self.target}." if self.target else "")]
        named = [f"{role}: {name}." for role, name in self.variables if name]
        if named:
            lines.append(" ".join(named))
        if self.missing_outcomes:
            lines.append(
                f"Outcome missing for {self.missing_outcomes:,} of {self.study.rows:,} study rows "
                f"({self.study.rows - self.missing_outcomes:,} observed); no row was dropped."
            )
        counts = {"study": self.study, "target": self.target}
        if gaps := [c.describe_gaps(name) for name, c in counts.items() if c and c.incomplete]:
            handling = (
                f"handled by multiple imputation ({self.n_imputations} data sets, Rubin's rules)"
                if self.n_imputations
                else "passed to the learners as they were"
            )
            lines.append(f"Missing covariates in {' and '.join(gaps)} were {handling}.")
        if self.zero_weights:
            lines.append(f"{self.zero_weights:,} rows of weight zero were left out.")
        if self.left_out:
            lines.append(self.restriction)
        if self.unmatched:
            lines.append(f"Not in the summary, so not adjusted for: {_join(self.unmatched)}.")
        return lines

    @property
    def restriction(self) -> str:
        """Who is not in the population."""
        return (
            f"{self.left_out:.1%} of the population is at levels of {self.sites!r} in which an arm "
            "has no outcome. The data say nothing of the effect there, so the result describes "
            "the rest."
        )

    @property
    def assumptions(self) -> list[str]:
        """What must hold for the estimate to mean what it says."""
        points = []
        if self.target and len(self.arms) == 1:
            points.append("Given the covariates, the mean outcome is the same in study and target.")
        elif self.target:
            points.append("Given the covariates, the effect is the same in study and target.")
            if "effect" not in self.learners:
                points[-1] += " Arm means and ratios need more: that each arm's mean is the same."
        if self.target:
            points.append("Everyone in the target has counterparts in the study (overlap).")
        if len(self.arms) > 1 and self.randomised:
            points.append("Treatment was randomised, with the same allocation for everyone.")
        elif len(self.arms) > 1:
            points.append(
                "No unmeasured confounding, and everyone could have been in any arm (overlap)."
            )
        if self.missing_outcomes:
            points.append("Outcomes are missing at random, given the arm and the covariates.")
        if self.n_imputations:
            points.append("Covariates are missing at random, given the rest of their own sample.")
        return [*points, self._model_assumption]

    @property
    def methods(self) -> str:
        """A methods paragraph."""
        rule = _RULES[type(self.rule)].format(self.rule)
        what = "The mean outcome" if len(self.arms) == 1 else "Each arm's mean outcome"
        sentences = [
            f"{what} in {self._who} was estimated by {rule}"
            f", adjusting for {_join(self.covariates)}.",
            *self.samples,
        ]
        for role, learner in self.learners.items():
            arms = self.fitting.get(role, "")
            sentences.append(f"The {role.replace('_', ' ')} model{arms} was {learner}.")
        if self.n_folds > 1 and self.learners:
            repeats = (
                f", repeated {self.n_repeats} times and averaged" if self.n_repeats > 1 else ""
            )
            sentences.append(f"Models were cross-fitted in {self.n_folds} folds{repeats}.")
        elif self.learners:
            sentences.append("There was no sample splitting.")
        if self.rule.uses_weights:
            bound = {
                None: "unbounded",
                "auto": "bounded at a level that grows with the sample",
            }.get(self.max_weight, f"bounded at {self.max_weight}")
            adaptive = _ADAPTIVE if self.max_weight == "auto" and self.rule.doubly_robust else ""
            sentences.append(
                f"Weights were {bound}, and "
                f"{'' if self.normalized else 'not '}normalised.{adaptive}"
            )
            if self.sites:
                sentences.append(
                    f"The weights were first raked to the population's share at each level of "
                    f"{self.sites} and its means of the other covariates."
                )
        elif self.sites and "effect" not in self.learners:
            sentences.append(
                f"The residuals' regression on {self.sites} and the arm was added to the "
                "predictions."
            )
        if self.rounded:
            sentences.append(
                f"For the models behind the weights, {_join(self.rounded)} was rounded alike in "
                "the groups that they compare."
            )
        if self.tied:
            folds = "its rows were spread over the folds, and " if self.n_folds > 1 else ""
            sentences.append(
                f"Where a level of {_join(self.tied)} lay in a few clusters, {folds}those clusters "
                "counted as one."
            )
        source = _INFERENCE.get(self.inference, f"{self.n_bootstrap} bootstrap refits")
        units = ", with clusters as the independent units" if self.clustered else ""
        return " ".join([*sentences, f"Standard errors came from {source}{units}."])

    @property
    def clustered(self) -> bool:
        """Whether either sample has clusters."""
        return any(sample and sample.clusters for sample in (self.study, self.target))

    @property
    def _who(self) -> str:
        who = _POPULATIONS[self.population]
        return f"part of {who.replace('whole ', '')}" if self.left_out else who

    @property
    def _model_assumption(self) -> str:
        if not self.rule.uses_weights:
            model = "effect" if "effect" in self.learners else "outcome"
            return f"The {model} model is right."
        if self.population == "summary":
            return "The matched figures capture every difference between populations that matters."
        if not self.rule.uses_predictions:
            return "The models behind the weights are right."
        return "The outcome model or the weights are right; the interval is surest when both are."


def _join(names: tuple[Any, ...]) -> str:
    return ", ".join(map(str, names))
