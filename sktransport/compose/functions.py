"""``estimate`` and ``compare``, which work on any fitted model."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Data
from sktransport.compose.leakage import check_search, check_step
from sktransport.compose.wrappers import transform, unwrap, with_column_names
from sktransport.estimates.estimate import Estimate
from sktransport.estimators.longitudinal import LongitudinalEstimator
from sktransport.estimators.transport import TransportEstimator
from sktransport.results.comparison import Comparison, line_up
from sktransport.results.subgroup_curves import AnyResult, SubgroupCurves
from sktransport.results.subgroup_results import SubgroupResults
from sktransport.results.survival import SurvivalResult
from sktransport.samples.summary import TargetSummary
from sktransport.samples.vectors import check_indexes


def estimate(model: Any, X_target: Data = None, **options: Any) -> AnyResult:
    """Estimate from a fitted estimator, Pipeline or search, or any nesting of them.

    A pipeline's preprocessing is applied to the target. A step that learns from ``y`` is refused,
    and so is a search that varied a learner which its scoring could not see.

    Parameters
    ----------
    model : estimator
        Fitted, and ending in an sktransport estimator.
    X_target : frame or array, optional
        The raw target rows. Observational estimators take none.
    **options
        Passed to the estimator's ``estimate``. ``by`` may name a column of the raw target, or be
        a function of it.

    Returns
    -------
    Result, SurvivalResult, SubgroupResults or SubgroupCurves
    """
    chain = unwrap(model)
    estimator: Any = with_column_names(chain)
    either = isinstance(estimator, LongitudinalEstimator)
    transport = X_target is not None if either else isinstance(estimator, TransportEstimator)
    if transport == (X_target is None):
        need = "needs a target: estimate(model, X_target)" if transport else "takes no X_target"
        raise InputError(f"{type(estimator).__name__} {need}.")
    for search in chain.searches:
        check_search(search, chain)
    if chain.steps:
        if isinstance(X_target, TargetSummary):
            raise InputError(
                "A pipeline cannot transform a TargetSummary. Fit on the table's own columns."
            )
        if transport and options.get("by") is not None:
            options["by"] = _raw_labels(options["by"], X_target)
        elif callable(options.get("by")):
            raise InputError(
                "A pipeline keeps no raw rows, so a function given as by would see preprocessed "
                "ones. Pass its labels instead: by=function(X)."
            )
        check_indexes(X_target=X_target, **options)
    for name, step in chain.steps:
        check_step(name, step, X_target)
        X_target = transform(((name, step),), X_target) if transport else None
    arguments = [X_target] if transport else []
    result: AnyResult = estimator.estimate(*arguments, **options)
    return result


def compare(
    *analyses: Any,
    X_target: Data = None,
    measure: str | None = None,
    arm: Any = None,
    reference: Any = None,
    horizon: float | None = None,
    cause: Any = None,
    **options: Any,
) -> Comparison:
    """Set several analyses side by side with the unadjusted one.

    Parameters
    ----------
    *analyses : Result, Estimate or fitted model
        Or one list of them, or one mapping from a name to each.
    X_target : frame or array, optional
        The target, for fitted transport models.
    measure : {"mean", "difference", "ratio", "odds_ratio"}, optional
        By default the mean of a single arm, and otherwise the difference.
    arm, reference : label, optional
        As in :meth:`Result.difference`.
    horizon, cause : optional
        For a time to an event, the risk to compare, as in :meth:`SurvivalResult.risk`. For
        anything else, pass each analysis's own, such as ``curves.rmst(365)``.
    **options
        Passed to :func:`estimate` for fitted models.

    Returns
    -------
    Comparison
        Prints as a table; :func:`sktransport.plots.plot_forest` draws it.
    """
    listed = len(analyses) == 1 and isinstance(analyses[0], Mapping | list | tuple)
    entries, results = analyses[0] if listed else analyses, []
    named = isinstance(entries, Mapping)
    for name, result in entries.items() if isinstance(entries, Mapping) else enumerate(entries):
        if not isinstance(result, AnyResult | Estimate):
            result = estimate(result, X_target, **options)
        if isinstance(result, SubgroupResults | SubgroupCurves):
            raise InputError(
                "compare takes one result for each analysis. Pick a subgroup, as results[level]."
            )
        if isinstance(result, SurvivalResult):
            result = result.risk(horizon, cause)  # type: ignore[arg-type]
        results.append((str(name) if named else None, result))
    return line_up(results, measure, arm, reference)


def _raw_labels(by: Any, X_target: Data) -> Any:
    """Read ``by`` from the target as the user knows it, before any preprocessing."""
    frame = nw.from_native(X_target, pass_through=True)
    if callable(by):
        return by(X_target)
    if isinstance(frame, nw.DataFrame):
        return frame.get_column(by).to_native() if np.isscalar(by) and by in frame.columns else by  # type: ignore[arg-type]
    return np.asarray(X_target)[:, by] if isinstance(by, int | np.integer) else by
