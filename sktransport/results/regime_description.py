"""What was run on treatments over time, in words."""

from dataclasses import dataclass
from typing import ClassVar

from sktransport.inference.rules import Targeted
from sktransport.results.description import Description
from sktransport.samples.cohort import Cohort
from sktransport.samples.table import Table


@dataclass(frozen=True, eq=False)
class RegimeDescription(Description):
    """The facts of an analysis whose arms are regimes."""

    arm_word: ClassVar[str] = "regime"
    study: Cohort

    @property
    def baseline(self) -> Table | None:
        """The baseline covariates, if there are any."""
        return self.study.covariates if self.study.has_baseline else None

    @property
    def _outcome_counts(self) -> list[str]:
        study = self.study
        events = f" Events: {study.has_had_event[:, -1].sum():,}." * study.has_events
        return [
            f"Periods: {study.n_periods}.{events} Lost to follow-up: {(~study.observed).sum():,}."
        ]

    @property
    def _design(self) -> list[str]:
        points = [
            "No unmeasured confounding of any period's treatment, given all that came before it.",
            "Whatever their past, everyone could have gone on with each regime (overlap).",
        ]
        if not self.study.observed.all():
            points.append("Drop-out says nothing of later outcomes, given all that came before it.")
        if self.target:
            points += [
                "Given the baseline, covariates and outcome evolve alike in study and target.",
                "Everyone in the target has counterparts in the study at baseline (overlap).",
            ]
        return points

    @property
    def _opening(self) -> str:
        study, rule = self.study, "the sequentially doubly robust estimator"
        if isinstance(self.rule, Targeted):
            rule = "longitudinal targeted maximum likelihood estimation"
            rule += f" with a {self.rule.fluctuation} fluctuation"
        names = study.covariates.encoding.names * study.has_baseline
        names += study.history_encoding.names[: study.stages[-1].width]
        what = self.outcome or ("risk in each period" if study.has_events else "mean outcome")
        return (
            f"The {what} in {self._who}, under each regime ({', '.join(map(str, study.regimes))}), "
            f"was estimated by {rule}, adjusting in each period for what had been measured of "
            f"{', '.join(map(str, names)) or 'nothing'}."
        )

    @property
    def _curves(self) -> list[str]:
        return ["Pseudo-outcomes were built within each training set, and weights were cumulative."]

    @property
    def _model_assumption(self) -> str:
        if isinstance(self.rule, Targeted):
            return "All the outcome regressions are right, or all the models behind the weights."
        return (
            "In each period, the outcome regression is right or the models behind the weights are."
        )
