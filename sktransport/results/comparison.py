"""Several results side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sktransport._messages import InputError, check_one_of
from sktransport._tables import Listing, Printable
from sktransport.estimates.estimate import Estimate
from sktransport.estimates.listing import Quantity, list_estimates
from sktransport.results.arm_means import MEASURES, ArmMeans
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
    if len(outcomes := {result._outcome or "the mean" for result in ours}) > 1:
        raise InputError(f"The results estimate different things: {sorted(outcomes)}.")
    measure = measure or ("mean" if len(arms) == 1 else "difference")
    check_one_of("measure", measure, MEASURES)
    chosen = [arm]
    if measure != "mean":
        # Named outright, so that results with different control arms are still comparable.
        contrast = ours[0]._contrast(arm, reference)
        chosen = [arms[contrast.argmax()], arms[contrast.argmin()]]

    def pick(result: ArmMeans | Estimate) -> Estimate:
        return result if isinstance(result, Estimate) else getattr(result, measure)(*chosen)

    unadjusted = [pick(result.unadjusted) for result in ours]
    shared = all(value == unadjusted[0] for value in unadjusted)
    estimates = {"Unadjusted": unadjusted[0]} if shared else {}
    times = Counter(estimates.keys())

    def add(name: str, result: ArmMeans | Estimate) -> None:
        times[name] += 1
        estimates[name if times[name] == 1 else f"{name} ({times[name]})"] = pick(result)

    for name, result in results:
        if isinstance(result, Result):
            name = name or result._description.estimator
            if not shared:
                add(f"{name}, unadjusted", result.unadjusted)
        add(name or getattr(result, "label", "") or "Published", result)
    if any(value.scale != (scale := unadjusted[0].scale) for value in estimates.values()):
        raise InputError(f"Each Estimate must have scale={scale!r} to be compared as a {measure}.")
    if others := {value.measure for value in estimates.values()} - {measure, None}:
        raise InputError(f"An Estimate with measure={others.pop()!r} is not a {measure}.")
    quantity = ours[0]._quantity(measure, *chosen)
    return Comparison(quantity, {name: quantity.naming(own) for name, own in estimates.items()})
