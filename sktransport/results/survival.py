"""The result of an analysis of the time to an event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sktransport._docstrings import documented_like
from sktransport._tables import Block
from sktransport._threads import one_thread
from sktransport.diagnostics.diagnostics import Diagnostics
from sktransport.diagnostics.findings import Findings
from sktransport.diagnostics.left_out import LeftOut
from sktransport.diagnostics.over_time import findings_at
from sktransport.inference.adjusted_curves import AdjustedCurves
from sktransport.inference.covariance import Joint
from sktransport.results.arm_means import ArmMeans
from sktransport.results.curves import SurvivalCurves
from sktransport.results.description import Description
from sktransport.results.measures import Measure
from sktransport.results.result import Result, plain_label

_TIMES_SHARED = 20


@documented_like(SurvivalCurves)
@dataclass(frozen=True, eq=False, repr=False)
class SurvivalResult(SurvivalCurves[Result]):
    """Each arm's risk of an event over time in one population, with the evidence for it.

    ``risk``, ``survival``, ``rmst`` and ``time_lost`` each give an ordinary :class:`Result`, with
    its contrasts, unadjusted estimate and sensitivity analysis. ``print(curves)`` gives a table
    at one horizon.

    It is immutable and holds no learners. It does hold the study's rows.
    """

    _curves: AdjustedCurves
    _findings: Findings
    _description: Description

    @property
    def unadjusted(self) -> SurvivalCurves[ArmMeans]:
        """The study's own Kaplan-Meier or Aalen-Johansen curves, with its weights and clusters."""
        return SurvivalCurves(self._curves.unadjusted, level=self.level, _horizon=self._horizon)

    @property
    def diagnostics(self) -> Diagnostics:
        """Overlap, balance and the fit of the nuisance models; the repeats are at ``horizon``."""
        return self._at_horizon.diagnostics

    @property
    def left_out(self) -> LeftOut | None:
        """Whom ``restrict=True`` left out, and why; None if no one."""
        return self._description.restricted

    @property
    def title(self) -> str:
        """What was estimated, in one line."""
        return self._at_horizon.title

    @property
    def assumptions(self) -> list[str]:
        """What must hold for the curves to mean what they say."""
        return self._at_horizon.assumptions

    @property
    def methods(self) -> str:
        """A paragraph that describes what was run."""
        return self._at_horizon.methods

    def to_dict(self) -> dict[str, Any]:
        """Give the result at ``horizon`` as plain values, as :meth:`Result.to_dict` does.

        The figures at the top level are those of the risk of any event. ``curves`` has the curves
        at 20 evenly spaced times, or at the periods.
        """
        plain = self._at_horizon.to_dict()
        plain |= {"horizon": self.horizon, "max_horizon": self.max_horizon, "curves": []}
        plain["causes"] = list(map(plain_label, self.causes))
        if not plain["withheld"]:
            both: dict[str, SurvivalCurves[Any]] = {
                "quantities": self,
                "unadjusted": self.unadjusted,
            }
            for key, curves in both.items():
                plain[key] = {k: v.to_dict() for k, v in curves._quantities(curves._headlines())}
            times = np.linspace(0, self.horizon, _TIMES_SHARED + 1)[1:]
            rows = self.table(times=None if self.diagnostics.periods else times)
            plain["curves"] = [row | {"arm": plain_label(row["arm"])} for row in rows]
        return plain

    @cached_property
    def _at_horizon(self) -> Result:
        """The risk of any event at the horizon, described as the curves are."""
        result: Result = self._means(Measure("risk", self.horizon))
        return replace(result, _description=self._description)

    @property
    def _withheld(self) -> str:
        return self._at_horizon._withheld

    def _checked(self, horizon: Any, limited: bool = True) -> float:
        return self._curves.horizons.check(horizon, self._where, limited)

    @property
    def _where(self) -> str:
        return f" where {self._description.subgroup}" if self._description.subgroup else ""

    def _warn_at(self, horizon: float) -> None:
        bare = replace(self._findings, concerns=(), cautions=())
        findings_at(self._curves, bare, horizon).warn(self._where)

    def _means(self, measure: Measure) -> Result:
        return measure_all([self], measure)[1][0]

    def _evidence(self, measure: Measure) -> tuple[Findings, Description]:
        findings = findings_at(self._curves, self._findings, measure.horizon)
        return findings, replace(self._description, outcome=measure.name(self._curves.study))

    def _blocks(self) -> list[Block]:
        *risks, _, restricted = headlines = self._headlines()
        notes = [line for result in (*risks, restricted) for line in result._unadjusted_lines()]
        return self._at_horizon._around(self._table(headlines), notes)


@one_thread()
def measure_all(cases: Sequence[SurvivalResult], measure: Measure) -> tuple[Joint, list[Result]]:
    """Solve one quantity in every subgroup together."""
    first, *others = curves = [case._curves for case in cases]
    joint, analyses, _ = first.distribution(measure.sums(first.study), others)
    analyses = [own.measured_once(a, measure.sums) for own, a in zip(curves, analyses, strict=True)]
    results = Result._each(joint, analyses, [case._evidence(measure) for case in cases])
    return joint, [result.at_level(cases[0].level) for result in results]
