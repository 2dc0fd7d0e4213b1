"""Cross-validate and weigh a super learner's members, on many subsets of the rows at once."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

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
    # Each subset's inner training sets, then the subset itself.
    masks = np.vstack([p for (t, _), s in zip(splits, subsets, strict=True) for p in (t, s)])
    held_out = [tests for _, tests in splits]
    results = [
        _validate_shared(member, data, masks, held_out)
        if shares_work(member)
        else _validate_separately(member, data, masks, held_out, n_jobs)
        for _, member in members
    ]
    names = [name for name, _ in members]
    stacks = [
        _weigh(dict(zip(names, row, strict=True)), data, subset, tests, combination, loss)
        for subset, tests, *row in zip(subsets, held_out, *results, strict=True)
    ]
    for name, error in {n: e for stack in stacks for n, e in stack.failures.items()}.items():
        message = f"The learner {name!r} failed and gets weight zero. {describe(error)}"
        warnings.warn(message, LearnerFailedWarning, stacklevel=4)
    return stacks


def describe(error: Exception) -> str:
    """Word a member's failure."""
    return f"{type(error).__name__}: {error}"


def _blocks(held_out: list[list[Ints]]) -> Iterator[tuple[int, int, list[Ints]]]:
    """Yield where each subset's first inner fit and its final fit are among the masks."""
    first = 0
    for tests in held_out:
        yield first, first + len(tests), tests
        first += len(tests) + 1


def _attempt(task: Any, *args: Any) -> Any:
    """Run a task on a member, and return the exception if the member fails."""
    try:
        return task(*args)
    except UnsuitableLearnerError:
        raise
    except Exception as error:
        return error.with_traceback(None)


def _validate_shared(
    member: Learner, data: Rows, masks: Bools, held_out: list[list[Ints]]
) -> Iterator[_Validated | Exception]:
    def validate(fits: Fits, first: int, tests: list[Ints]) -> _Validated:
        predictions = [fits.predict(i, rows) for i, rows in enumerate(tests, first)]
        return _Validated(data.compact(np.concatenate(predictions)), (fits, first + len(tests)))

    def validate_alone(own: Bools, tests: list[Ints]) -> _Validated:
        return validate(data.fit(member, own), 0, tests)

    fits = _attempt(data.fit, member, masks)
    for first, final, tests in _blocks(held_out):
        if not isinstance(fits, Exception):
            yield _attempt(validate, fits, first, tests)
        elif len(held_out) > 1:
            yield _attempt(validate_alone, masks[first : final + 1], tests)
        else:
            yield fits


def _validate_separately(
    member: Learner, data: Rows, masks: Bools, held_out: list[list[Ints]], n_jobs: int | None
) -> Iterator[_Validated | Exception]:
    tests = [rows for own in held_out for rows in (*own, None)]
    done = Parallel(n_jobs=n_jobs)(
        delayed(_attempt)(_fit_once, member, data, mask, rows)
        for mask, rows in zip(masks, tests, strict=True)
    )
    for first, final, _ in _blocks(held_out):
        if errors := [part for part in done[first : final + 1] if isinstance(part, Exception)]:
            yield errors[0]
        else:
            fits = SeparateFits({0: done[final]}, data.X, data.classes)
            yield _Validated(data.compact(np.concatenate(done[first:final])), (fits, 0))


def _fit_once(member: Learner, data: Rows, mask: Bools, held_out: Ints | None) -> Any:
    """Return an inner fit's predictions, so that its model can be freed, or a final fit's model."""
    model = data.fit(member, mask[None]).model(0)
    fits = SeparateFits({0: model}, data.X, data.classes)
    if held_out is not None:
        return fits.predict(0, held_out)
    if not np.isfinite(fits.predict(0, np.flatnonzero(mask)[:_ROWS_TRIED])).all():
        raise _not_finite()
    return model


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
