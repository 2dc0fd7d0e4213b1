"""Several results side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sktransport._messages import InputError
from sktransport._tables import Listing, Printable
from sktransport.inference.estimate import Estimate
from sktransport.results.arm_means import ArmMeans, Quantity, check_measure, list_estimates
from sktransport.results.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """The same quantity from several analyses; from :func:`sktransport.compare`.

    Attributes
    ----------
    estimates : dict of str to Estimate
        Each analysis's estimate, the unadjusted one first.
    """

    _quantity: Quantity
    estimates: dict[str, Estimate]

    @property
    def quantity(self) -> str:
        """What is compared."""
        return str(self._quantity)

    @property
    def table(self) -> Listing:
        """The estimates with their intervals."""
        table: Listing = self._blocks()[1]
        return table

    def to_frame(self) -> Any:
        """Give the table as a pandas DataFrame."""
        return self.table.to_frame().set_index("analysis")

    def _blocks(self) -> list[Any]:
        rows = [({"analysis": name}, value) for name, value in self.estimates.items()]
        return [self.quantity, *list_estimates(rows)]


def line_up(
    results: Sequence[tuple[str | None, Result | Estimate]],
    measure: str | None,
    arm: Any,
    reference: Any,
) -> Comparison:
    """Take one quantity from each named result, after the unadjusted one."""
    ours = [result for _, result in results if isinstance(result, Result)]
    if not ours:
        raise InputError("compare needs at least one result or fitted estimator.")
    arms = ours[0].arms
    if any(set(result.arms) != set(arms) for result in ours):
        raise InputError(f"The results have different arms: {[list(r.arms) for r in ours]}.")
    measure = measure or ("mean" if len(arms) == 1 else "difference")
    check_measure(measure)
    chosen = [arm]
    if measure != "mean":
        # Named outright, so that results with different control arms are still comparable.
        contrast = ours[0]._contrast(arm, reference)
        chosen = [arms[contrast.argmax()], arms[contrast.argmin()]]

    def pick(result: ArmMeans | Estimate) -> Estimate:
        return result if isinstance(result, Estimate) else getattr(result, measure)(*chosen)

    unadjusted = [pick(result.unadjusted) for result in ours]
    shared = all(value == unadjusted[0] for value in unadjusted)
    rows = [("Unadjusted", unadjusted[0])] if shared else []
    for name, result in results:
        name = name or (
            result._description.estimator if isinstance(result, Result) else "Published"
        )
        if isinstance(result, Result) and not shared:
            rows.append((f"{name}, unadjusted", pick(result.unadjusted)))
        rows.append((name, pick(result)))
    if len({value.scale for _, value in rows}) > 1:
        raise InputError(
            f"Each Estimate must have scale={rows[0][1].scale!r} to be compared as a {measure}."
        )
    return Comparison(Quantity(measure, *chosen), _number_duplicates(rows))


def _number_duplicates(rows: list[tuple[str, Estimate]]) -> dict[str, Estimate]:
    seen: Counter[str] = Counter()
    named = {}
    for name, value in rows:
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = value
    return named
