"""Results by subgroup, and tests of their differences."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from sktransport._docstrings import documented_like
from sktransport._messages import InputError, check_one_of
from sktransport._tables import Block, Printable
from sktransport._typing import Floats
from sktransport.diagnostics.left_out import LeftOut
from sktransport.estimates.estimate import Estimate
from sktransport.estimates.listing import list_estimates
from sktransport.inference.covariance import Joint
from sktransport.inference.wald import WaldTest, against_first
from sktransport.results.description import Description
from sktransport.results.result import Result, plain_label
from sktransport.results.survival import SurvivalResult

Part = TypeVar("Part", Result, SurvivalResult)


@dataclass(frozen=True, eq=False, repr=False)
class BySubgroup(Printable, Mapping[Any, Part]):
    """A result of either kind for each level of ``by``."""

    by: str
    _results: dict[Any, Part]

    def __getitem__(self, level: Any) -> Part:
        if level not in self._results:
            raise KeyError(f"There is no subgroup {level!r}; the levels are {list(self)}.")
        return self._results[level]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def level(self) -> float:
        """The coverage of the intervals that are shown."""
        return next(iter(self.values())).level

    @property
    def left_out(self) -> LeftOut | None:
        """Whom ``restrict=True`` left out of all the subgroups together; None if no one."""
        return next(iter(self.values())).left_out

    @documented_like(Result.at_level)
    def at_level(self, level: float) -> Self:
        """Give a copy whose tables, report and intervals have another coverage."""
        return replace(self, _results={k: result.at_level(level) for k, result in self.items()})

    def _by_name(self) -> dict[str, Part]:
        return {f"{self.by} = {level}": result for level, result in self.items()}


@dataclass(frozen=True, eq=False, repr=False)
class SubgroupResults(BySubgroup[Result]):
    """One :class:`Result` for each level of ``by``: ``results[level]``.

    Attributes
    ----------
    by : str
        The name of the variable.
    """

    _joint: Joint
    _description: Description

    def contrast(
        self, level: Any, other: Any, *, arm: Any = None, reference: Any = None
    ) -> Estimate:
        """Give one subgroup's mean or effect minus another's.

        Parameters
        ----------
        level, other : label
            The two subgroups.
        arm, reference : label, optional
            The effect, as in :meth:`Result.difference`.

        Returns
        -------
        Estimate
        """
        between = [float(self[level] is r) - float(self[other] is r) for r in self.values()]
        gradient: Floats = np.outer(between, self[level]._main_contrast(arm, reference)).ravel()
        std_error, df = self._joint.spread(gradient)
        return Estimate(float(gradient @ self._joint.means), std_error, df=df, level=self.level)

    def heterogeneity(self, measure: str = "difference") -> WaldTest:
        """Test that every subgroup has the same mean (one arm) or the same effects.

        Parameters
        ----------
        measure : {"difference", "ratio", "odds_ratio"}, default="difference"
            The scale of the effects. They can be alike on one scale and differ on another.

        Returns
        -------
        WaldTest
        """
        check_one_of("measure", measure, ("difference", "ratio", "odds_ratio"))
        if len(self) < 2:
            raise InputError(f"{self.by} has only one level, so there is nothing to compare.")
        arms = len(self._description.study.arms)
        matrix: Any = np.kron(against_first(len(self)), against_first(arms) if arms > 1 else [1.0])
        values, slopes = self._joint.means, np.ones(1)
        if measure != "difference":
            every, odds = np.ones(arms, dtype=bool), measure == "odds_ratio"
            values, slopes = np.hstack([own._logarithms(every, odds) for own in self.values()])
        return WaldTest._of(matrix @ values, matrix * slopes, self._joint)

    def to_frame(self) -> Any:
        """Give every subgroup's table as one pandas DataFrame."""
        return self._table()[0].to_frame().set_index(["subgroup", "quantity"])

    def to_dict(self) -> dict[str, Any]:
        """Give the results as plain values that ``json.dumps`` accepts.

        A subgroup with an arm of five outcomes or fewer has no figures, and is not in the test.
        """
        shared = self._shareable()
        subgroups = [{"level": plain_label(k)} | result.to_dict() for k, result in self.items()]
        test = asdict(shared.heterogeneity()) if len(shared) > 1 else None
        plain = {"by": self.by, "subgroups": subgroups, "heterogeneity": test}
        return plain | {"share_left_out": self._description.share_left_out}

    def _shareable(self) -> Self:
        """Keep the subgroups whose figures reveal no one's outcome."""
        results = {level: result for level, result in self.items() if not result._withheld}
        kept = [level in results for level, result in self.items() for _ in result.arms]
        return replace(self, _results=results, _joint=self._joint.mapped(np.eye(len(kept))[kept]))

    def _table(self) -> list[Any]:
        rows = [
            ({"subgroup": level, "quantity": str(name)}, value)
            for level, result in self.items()
            for name, value in result._quantities()
        ]
        return list_estimates(rows)

    def _blocks(self) -> list[Block]:
        return self._around(self._description, self._table())

    def _around(self, facts: Description, table: list[Block]) -> list[Block]:
        """Put the title and the samples above a table, and the test and the evidence below it."""
        blocks: list[Block] = [f"{facts.title}, by {self.by}", *facts.samples, *table]
        outcome = f" ({self._description.outcome})" * bool(self._description.outcome)
        if len(self) > 1:
            blocks.append(
                f"Test of no difference between subgroups{outcome}: {self.heterogeneity()}"
            )
        for name, result in self._by_name().items():
            blocks += result._findings.lines(f" where {name}")
        return [*blocks, "Assumptions:", facts.assumptions]
