"""The result of an analysis."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from sktransport._docstrings import documented_like
from sktransport._messages import InputError, arg
from sktransport._numbers import format_number
from sktransport._tables import Block, plain_text
from sktransport._threads import one_thread
from sktransport.diagnostics.diagnostics import Diagnostics
from sktransport.diagnostics.findings import Findings
from sktransport.diagnostics.left_out import LeftOut
from sktransport.inference.analysis import Analysis
from sktransport.inference.covariance import Joint
from sktransport.inference.variance import unadjusted
from sktransport.results.arm_means import ArmMeans
from sktransport.results.description import Description, SampleCounts
from sktransport.results.rows import RowValues, Workings
from sktransport.sensitivity.benchmarks import WorkingModels
from sktransport.sensitivity.bounds import Sensitivity
from sktransport.sensitivity.scale import BiasScale

_DEFAULT_BENCHMARKS = 3
_FEW_PEOPLE = 5


@documented_like(ArmMeans)
@dataclass(frozen=True, eq=False, repr=False)
class Result(ArmMeans):
    """Arm means and contrasts in one population, with the evidence for them.

    ``estimate``, ``std_error``, ``p_value`` and ``conf_int`` are those of the mean (one arm) or of
    the difference from the control arm (two). ``print(result)`` gives the table for a paper.

    A result is immutable and holds no learners. It does hold the study's rows.
    """

    _analysis: Analysis
    _findings: Findings
    _description: Description

    @classmethod
    def _each(
        cls, joint: Joint, analyses: list[Analysis], evidence: list[tuple[Findings, Description]]
    ) -> list[Self]:
        """Divide the joint distribution among the subgroups, if there are any."""
        results, blocks = [], np.split(np.eye(len(joint.means)), len(analyses))
        for block, analysis, (findings, facts) in zip(blocks, analyses, evidence, strict=True):
            study, own = analysis.study, joint.mapped(block)
            means = study.arms, study.binary, own, analysis.effect_only, study.constant_outcomes
            results.append(
                cls(
                    *means,
                    analysis,
                    findings,
                    facts,
                    _outcome=facts.outcome,
                    _span=study.span if facts.outcome else None,
                    _signed=not facts.outcome and bool((study.outcome < 0).any()),
                )
            )
        return results

    @cached_property
    def unadjusted(self) -> ArmMeans:
        """The study's own observed means and contrasts, with its survey weights and clusters."""
        joint, constants = unadjusted(self._analysis.study.as_observed), self._constant_outcomes
        return ArmMeans(
            self.arms,
            self.binary,
            joint,
            False,
            constants,
            level=self.level,
            _outcome=self._outcome,
            _span=self._span,
            _signed=self._signed,
        )

    @property
    def left_out(self) -> LeftOut | None:
        """Whom ``restrict=True`` left out, and why; None if no one."""
        return self._description.restricted

    def relative_efficiency(self, arm: Any = None, reference: Any = None) -> float:
        """Give the precision gained in a trial: the unadjusted difference's variance over ours.

        At 1.5, the unadjusted analysis would need half as many people again to be as precise.

        Parameters
        ----------
        arm, reference : label, optional
            As in :meth:`difference`.

        Returns
        -------
        float
        """
        if not self._description.within_trial:
            raise InputError(
                "The unadjusted difference estimates the same effect only in a randomised trial's "
                f"own population. For that, give {arg('treatment_probability')} to TMLE."
            )
        plain, ours = (own.difference(arm, reference).std_error for own in (self.unadjusted, self))
        return (plain / ours) ** 2 if ours else np.nan

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Overlap, balance and the fit of the nuisance models."""
        facts = self._description
        design = facts.n_folds > 1, facts.randomised, facts.baseline
        return Diagnostics(self._analysis, self._findings, *design)

    @cached_property
    def rows(self) -> RowValues:
        """Each study row's propensity, weight, predictions and influence value."""
        whole = not self._description.subgroup
        return RowValues._of(self._analysis, self._findings.propensity, whole)

    @property
    def workings(self) -> Workings:
        """The bounds, contributions and inflation behind the interval."""
        return Workings._of(self._analysis, self._joint)

    @property
    def title(self) -> str:
        """What was estimated, in one line."""
        return plain_text(self._description.title)

    @property
    def assumptions(self) -> list[str]:
        """What must hold for the estimate to mean what it says."""
        return self._description.assumptions

    @property
    def methods(self) -> str:
        """A paragraph that describes what was run."""
        return plain_text(self._description.methods)

    @one_thread()
    def sensitivity(
        self,
        c_y: float = 0.03,
        c_d: float = 0.03,
        *,
        rho: float = 1.0,
        benchmark: Any = None,
        arm: Any = None,
        reference: Any = None,
        null: float = 0.0,
        level: float | None = None,
    ) -> Sensitivity:
        """Ask how far an unmeasured confounder or effect modifier could move the estimate.

        Parameters
        ----------
        c_y : float, default=0.03
            The share of the outcome's residual variance that the omitted variable explains.
        c_d : float, default=0.03
            The share of the true weights' second moment that is due to it.
        rho : float, default=1.0
            The correlation between its two effects; 1 is the worst case.
        benchmark : name or list, optional
            Covariates to measure an omitted variable against; a list within the list is taken
            together. By default the three that matter most.
        arm, reference : label, optional
            The difference to examine, as in :meth:`difference`.
        null : float, default=0.0
            The value that would change the conclusion.
        level : float, optional
            The level of the two-sided intervals; by default the result's.

        Returns
        -------
        Sensitivity
            Prints as a summary.
        """
        contrast = self._main_contrast(arm, reference)
        models = WorkingModels(self._analysis.study, self.diagnostics._profile)
        if benchmark is None:
            benchmark = models.strongest(
                _DEFAULT_BENCHMARKS * (self._description.baseline is not None)
            )
        benchmarks = benchmark if isinstance(benchmark, list | tuple) else [benchmark]
        first, second = self.arms[contrast.argmax()], self.arms[contrast.argmin()]
        risk_ratio = None
        if self.binary:
            with suppress(ValueError):
                risk_ratio = self.ratio(first, second)
        if self._analysis.rule.doubly_robust:
            scale = BiasScale.of(self._analysis, contrast)
        else:
            scale = BiasScale(float(np.sqrt(np.prod(models.scales(contrast)))))
        return Sensitivity(
            str(self._quantity("mean" if len(self.arms) == 1 else "difference", first, second)),
            self._linear(contrast),
            c_y,
            c_d,
            rho,
            null,
            self.level if level is None else level,
            scale,
            risk_ratio,
            models.strengths(benchmarks, contrast),
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain values that ``json.dumps`` accepts, with no row-level data.

        ``estimate``, ``std_error``, ``conf_int`` and ``p_value`` are at the top level; they are
        None with more than two arms. ``quantities`` has every row of the printed table. If an arm
        has five outcomes or fewer, which its figures could reveal, there are no figures, and
        ``withheld`` says why.
        """
        description, diagnostics, withheld = self._description, self.diagnostics, self._withheld
        study, missing = description.study, int((~description.study.observed).sum())
        headline = dict.fromkeys(("estimate", "std_error", "conf_int", "p_value", "scale"))

        def figures(means: ArmMeans) -> dict[str, Any]:
            return {} if withheld else {str(k): value.to_dict() for k, value in means._quantities()}

        return {
            **(self._headline.to_dict() if len(self.arms) <= 2 and not withheld else headline),
            "confidence_level": self.level,
            "withheld": withheld or None,
            "estimator": description.estimator,
            "population": description.population,
            "arms": [plain_label(arm) for arm in self.arms],
            "quantities": figures(self),
            "unadjusted": figures(self.unadjusted),
            "joint_test": asdict(self.joint_test()) if self.arms[2:] and not withheld else None,
            "relative_efficiency": None if withheld else self._efficiencies() or None,
            # A restriction's share is known only for all the subgroups together.
            "share_left_out": None
            if description.subgroup and self.left_out
            else description.share_left_out,
            "study": asdict(SampleCounts.of(study)) | {"missing_outcomes": missing},
            "target": None if description.target is None else asdict(description.target),
            "effective_sample_size": list(diagnostics.effective_sample_size.values()),
            "overlap_concerns": list(diagnostics.concerns),
            "cautions": [] if withheld else list(diagnostics.cautions),
            "assumptions": self.assumptions,
            "methods": self.methods,
            "random_state": description.random_state,
        }

    @property
    def _withheld(self) -> str:
        """Why the figures must not be shared; empty if they may be."""
        study = self._analysis.study
        if (rows := study.seen.sum(axis=0)).min() > _FEW_PEOPLE:
            return ""
        return (
            f"The figures are withheld, since {study.describe_arm(int(rows.argmin()))} has "
            f"{_FEW_PEOPLE} outcomes or fewer, which they could reveal."
        )

    def _blocks(self) -> list[Block]:
        return self._around(super()._blocks(), self._unadjusted_lines())

    def _unadjusted_lines(self) -> list[str]:
        lines, efficiencies = [], iter(self._efficiencies())
        for name, value in self.unadjusted._quantities():
            if name.measure == ("difference" if len(self.arms) > 1 else "mean"):
                lines.append(f"Unadjusted {str(name)[0].lower()}{str(name)[1:]}: {value}")
                if (times := next(efficiencies, 0)) > 0:
                    lines.append(
                        f"Precision {'gained' if times >= 1 else 'lost'}: the variance is "
                        f"{1 / times:.0%} of the unadjusted, as if the trial were {times:.2f} "
                        "times the size."
                    )
        return lines

    def _efficiencies(self) -> list[float]:
        """Give each arm's against the control, where there are any."""
        facts = self._description
        whole = facts.within_trial and facts.learners and facts.population in ("ATE", "ATO")
        arms = self.arms[1:] if whole else ()
        return [self.relative_efficiency(arm) for arm in arms]

    def _around(self, table: list[Block], notes: list[str]) -> list[Block]:
        """Put the title and the samples above a table, and the evidence below it."""
        sizes = ", ".join(
            f"{format_number(row['effective_size'], 1)} of {row['rows']:,}"
            + (f" ({self._description.arm_word} {row['arm']})" if len(self.arms) > 1 else "")
            for row in self.diagnostics.weights
        )
        if self._findings.matched is not None and len(self.arms) > 1:
            sizes += f"; {format_number(self.diagnostics.pooled_effective_sample_size, 1)} in all"
        return [
            self.title,
            *self._description.samples,
            *table,
            *notes,
            f"Effective sample size: {sizes}",
            *self._findings.lines(),
            "Assumptions:",
            self.assumptions,
        ]


def plain_label(label: Any) -> Any:
    """Give a label as a value that JSON can hold."""
    return label if label is None or isinstance(label, str | int | float) else str(label)
