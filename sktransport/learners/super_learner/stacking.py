"""Cross-validate and weigh a super learner's members, on many subsets of the rows at once."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.parallel import Parallel, delayed

from sktransport._threads import one_thread
from sktransport._typing import Bools, Floats, Ints, Learner
from sktransport.learners._fitting.rows import Rows
from sktransport.learners._fitting.subsets import Fits, SeparateFits, shares_work
from sktransport.learners._fitting.suitability import UnsuitableLearnerError
from sktransport.learners.super_learner.combination import Combination, choose_weights, row_losses
from sktransport.samples.units import totals

_ROWS_TRIED = 100
"""How many of its own training rows a third party's final fit must predict without a NaN."""


class LearnerFailedWarning(FitFailedWarning, UserWarning):
    """A member of a super learner failed, and was given weight zero."""


@dataclass(frozen=True)
class Stack:
    """The super learner on one subset of the rows.

    ``fits`` locates, by member, the fit on the whole subset; failed members have none.
    ``predictions`` are those of the rows ``held_out``, split after split.
    """

    subset: Bools
    fits: dict[int, tuple[Fits, int]]
    weights: Floats
    risks: Floats
    failures: dict[str, Exception]
    held_out: list[Ints]
    predictions: Floats

    def predict(self, rows: Ints) -> Floats:
        """Predict the rows at these positions from the members that have weight."""
        used = [(self.weights[k], *fit) for k, fit in self.fits.items() if self.weights[k]]
        return np.asarray(sum(weight * fits.predict(i, rows) for weight, fits, i in used))

    def out_of_fold(self) -> Floats:
        """Put the held-out predictions in row order, averaging repeats; NaN if never held out."""
        places = (np.cumsum(self.subset) - 1)[np.concatenate(self.held_out)]
        counts = np.bincount(places, minlength=np.count_nonzero(self.subset))
        sums = totals(self.predictions.reshape(len(places), -1), places, len(counts))
        averages: Floats = sums / np.where(counts, counts, np.nan)[:, None]
        return averages.reshape(-1, *self.predictions.shape[1:])


class _Plan(NamedTuple):
    """One subset's inner fits and then its final fit, by position, and the rows held out."""

    fits: list[int]
    tests: list[Ints]


@dataclass(frozen=True)
class _Validated:
    """One member on one subset: its held-out predictions, and where its final fit is."""

    predictions: Floats
    fit: tuple[Fits, int]


@one_thread()
def stack_members(
    members: list[tuple[str, Learner]],
    data: Rows,
    subsets: Bools,
    splits: list[tuple[Bools, list[Ints]]],
    combination: Combination,
    loss: str,
    n_jobs: int | None,
) -> list[Stack]:
    """Build one `Stack` a subset. A member's failure in one subset does not touch the others."""
    # Each subset's inner training sets, then the subset itself. Equal ones are fitted once.
    masks: dict[bytes, tuple[int, Bools]] = {}
    plans = [
        _Plan([masks.setdefault(m.tobytes(), (len(masks), m))[0] for m in (*inner, subset)], tests)
        for (inner, tests), subset in zip(splits, subsets, strict=True)
    ]
    distinct = np.array([mask for _, mask in masks.values()])
    results = [
        _validate_shared(member, data, distinct, plans)
        if shares_work(member)
        else _validate_separately(member, data, distinct, plans, n_jobs)
        for _, member in members
    ]
    names = [name for name, _ in members]
    stacks = [
        _weigh(dict(zip(names, row, strict=True)), data, subset, plan.tests, combination, loss)
        for subset, plan, *row in zip(subsets, plans, *results, strict=True)
    ]
    for name, error in {n: e for stack in stacks for n, e in stack.failures.items()}.items():
        message = f"The learner {name!r} failed and gets weight zero. {describe(error)}"
        warnings.warn(message, LearnerFailedWarning, stacklevel=4)
    return stacks


def describe(error: Exception) -> str:
    """Word a member's failure."""
    return f"{type(error).__name__}: {error}"


def _attempt(task: Any, *args: Any) -> Any:
    """Run a task on a member, and return the exception if the member fails."""
    try:
        return task(*args)
    except UnsuitableLearnerError:
        raise
    except Exception as error:
        return error.with_traceback(None)


def _validate_shared(
    member: Learner, data: Rows, masks: Bools, plans: list[_Plan]
) -> Iterator[_Validated | Exception]:
    def validate(fits: Fits, places: Sequence[int], tests: list[Ints]) -> _Validated:
        predictions = list(map(fits.predict, places, tests))
        return _Validated(data.compact(np.concatenate(predictions)), (fits, places[-1]))

    def validate_alone(plan: _Plan) -> _Validated:
        return validate(data.fit(member, masks[plan.fits]), range(len(plan.fits)), plan.tests)

    fits = _attempt(data.fit, member, masks)
    for plan in plans:
        if not isinstance(fits, Exception):
            yield _attempt(validate, fits, *plan)
        else:
            yield _attempt(validate_alone, plan) if len(plans) > 1 else fits


def _validate_separately(
    member: Learner, data: Rows, masks: Bools, plans: list[_Plan], n_jobs: int | None
) -> Iterator[_Validated | Exception]:
    asked: list[list[Ints | None]] = [[] for _ in masks]
    for plan in plans:
        for fit, rows in zip(plan.fits, (*plan.tests, None), strict=True):
            asked[fit].append(rows)
    done = Parallel(n_jobs=n_jobs)(
        delayed(_attempt)(_fit_once, member, data, *task) for task in zip(masks, asked, strict=True)
    )
    for plan in plans:
        parts = [done[i] if isinstance(done[i], Exception) else done[i].pop(0) for i in plan.fits]
        if errors := [part for part in parts if isinstance(part, Exception)]:
            yield errors[0]
        else:
            fits = SeparateFits({0: parts[-1]}, data.X, data.classes)
            yield _Validated(data.compact(np.concatenate(parts[:-1])), (fits, 0))


def _fit_once(member: Learner, data: Rows, mask: Bools, asked: list[Ints | None]) -> list[Any]:
    """Give the predictions for each set of rows, or for None the model; otherwise it is freed."""
    model = data.fit(member, mask[None]).model(0)
    fits = SeparateFits({0: model}, data.X, data.classes)
    final = any(rows is None for rows in asked)
    if final and not np.isfinite(fits.predict(0, np.flatnonzero(mask)[:_ROWS_TRIED])).all():
        raise _not_finite()
    return [model if rows is None else fits.predict(0, rows) for rows in asked]


def _not_finite() -> ValueError:
    return ValueError("It predicted NaN or infinity.")


def _weigh(
    results: dict[str, _Validated | Exception],
    data: Rows,
    subset: Bools,
    held_out: list[Ints],
    combination: Combination,
    loss: str,
) -> Stack:
    rows = np.concatenate(held_out)
    y, shares = data.outcomes(rows), data.shares(rows)
    predictions = np.full((len(y), len(results), *y.shape[1:]), np.nan)
    risks, fits, failures = np.full(len(results), np.inf), {}, {}
    for k, (name, result) in enumerate(results.items()):
        if isinstance(result, Exception):
            failures[name] = result
            continue
        risk = shares @ row_losses(result.predictions[:, None], y, loss)[:, 0]
        if np.isfinite(risk):
            predictions[:, k], risks[k], fits[k] = result.predictions, risk, result.fit
        else:
            failures[name] = _not_finite()
    if not fits:
        causes = "".join(f"\n  {name}: {describe(error)}" for name, error in failures.items())
        kind = TypeError if all(isinstance(e, TypeError) for e in failures.values()) else ValueError
        raise kind(f"All the super learner's members failed:{causes}") from failures[name]
    weights = np.zeros(len(results))
    weights[list(fits)] = choose_weights(combination, predictions[:, list(fits)], y, shares, loss)
    return Stack(subset, fits, weights, risks, failures, held_out, predictions)
