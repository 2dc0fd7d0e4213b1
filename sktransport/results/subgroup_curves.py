"""Curves by subgroup."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from sktransport._docstrings import documented_like
from sktransport._tables import Block, Listing
from sktransport.estimates.listing import list_estimates
from sktransport.results.description import Description
from sktransport.results.measures import Kind, Measure
from sktransport.results.result import Result
from sktransport.results.subgroup_results import BySubgroup, SubgroupResults
from sktransport.results.survival import SurvivalResult, measure_all
from sktransport.samples.population import Subgroups


@dataclass(frozen=True, eq=False, repr=False)
class SubgroupCurves(BySubgroup[SurvivalResult]):
    """One :class:`SurvivalResult` for each level of ``by``: ``results[level]``.

    ``risk``, ``survival``, ``rmst`` and ``time_lost`` each give :class:`SubgroupResults`, with
    the contrasts between subgroups and their test.

    Attributes
    ----------
    by : str
        The name of the variable.
    """

    _description: Description

    @classmethod
    def _of(cls, groups: Subgroups, results: list[SurvivalResult], whole: Description) -> Self:
        curves = cls(groups.name, dict(zip(groups.levels, results, strict=True)), whole)
        return curves.at_horizon(min(result.horizon for result in results))

    @property
    def horizon(self) -> float:
        """The horizon of the printed table and the report."""
        return next(iter(self.values())).horizon

    @documented_like(SurvivalResult.at_horizon)
    def at_horizon(self, horizon: float) -> Self:
        """Give a copy whose printed table and report are at this horizon."""
        return replace(self, _results={k: result.at_horizon(horizon) for k, result in self.items()})

    def risk(self, horizon: float, cause: Any = None) -> SubgroupResults:
        """Give each subgroup's :meth:`SurvivalResult.risk`."""
        return self._asked("risk", horizon, cause)

    def survival(self, horizon: float) -> SubgroupResults:
        """Give each subgroup's :meth:`SurvivalResult.survival`."""
        return self._asked("survival", horizon)

    def rmst(self, horizon: float) -> SubgroupResults:
        """Give each subgroup's :meth:`SurvivalResult.rmst`."""
        return self._asked("rmst", horizon)

    def time_lost(self, horizon: float, cause: Any = None) -> SubgroupResults:
        """Give each subgroup's :meth:`SurvivalResult.time_lost`."""
        return self._asked("time_lost", horizon, cause)

    @documented_like(SurvivalResult.table)
    def to_frame(self, measure: str | None = None, *, cause: Any = None, times: Any = None) -> Any:
        """Give every subgroup's curves as one pandas DataFrame."""
        tables = {k: own.table(measure, cause=cause, times=times) for k, own in self.items()}
        rows = ({"subgroup": level} | row for level, table in tables.items() for row in table)
        return Listing.of(rows).to_frame()

    def to_dict(self) -> dict[str, Any]:
        """Give the results at ``horizon`` as plain values; the test is of the risk of any event."""
        plain = self._at_horizon.to_dict()
        for entry, result in zip(plain["subgroups"], self.values(), strict=True):
            entry |= result.to_dict()
        return plain | {"horizon": self.horizon}

    @property
    def _at_horizon(self) -> SubgroupResults:
        return self._means(Measure("risk", self.horizon))

    def _shareable(self) -> Self:
        """Keep the subgroups whose figures reveal no one's outcome."""
        return replace(self, _results={k: r for k, r in self.items() if not r._withheld})

    def _asked(self, kind: Kind, horizon: float, cause: Any = None) -> SubgroupResults:
        for curves in sorted(self.values(), key=lambda curves: curves.max_horizon):
            horizon = curves._checked(horizon)
        for curves in self.values():
            curves._warn_at(horizon)
        return self._means(Measure(kind, horizon, cause))

    def _means(self, measure: Measure) -> SubgroupResults:
        joint, results = measure_all(list(self.values()), measure)
        facts = replace(self._description, outcome=results[0]._outcome)
        return SubgroupResults(self.by, dict(zip(self, results, strict=True)), joint, facts)

    def _blocks(self) -> list[Block]:
        rows = [
            ({"subgroup": level, "quantity": name}, value)
            for level, curves in self.items()
            for name, value in curves._quantities(curves._headlines())
        ]
        return self._at_horizon._around(self._description, list_estimates(rows))


AnyResult: TypeAlias = Result | SubgroupResults | SurvivalResult | SubgroupCurves
