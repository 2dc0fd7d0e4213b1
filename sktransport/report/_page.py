"""Fill in the report's template, and save it."""

import os
import platform
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import metadata, resources
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from sktransport import plots
from sktransport._extras import require
from sktransport._messages import InputError
from sktransport._numbers import format_number
from sktransport._tables import Listing
from sktransport._version import __version__
from sktransport.estimates.indirect import IndirectComparison
from sktransport.report._figures import image
from sktransport.results.comparison import Comparison
from sktransport.results.result import Result
from sktransport.results.subgroup_curves import AnyResult
from sktransport.results.survival import SurvivalResult

_TIMES_DRAWN = 101
_FEW_PEOPLE = 5
_PACKAGES = ("scikit-learn", "numpy", "scipy")


AnyComparison = IndirectComparison | Comparison


def render_report(
    result: AnyResult | AnyComparison,
    *,
    title: str = "Analysis report",
    measure: str | None = None,
    comparison: AnyComparison | Sequence[AnyComparison] = (),
) -> str:
    """Give the report of an analysis as HTML.

    The page has the estimates, assumptions, methods, diagnostics, plots, sensitivity analysis,
    versions and seed. It loads nothing from elsewhere and holds no row-level data.

    Parameters
    ----------
    result : result or comparison
        What ``estimate`` returned. Curves are summarised at their ``horizon``; see ``at_horizon``.
        A comparison alone gives a page of just its table and plot.
    title : str, default="Analysis report"
        The page's heading, as plain text.
    measure : {"mean", "difference", "ratio", "odds_ratio"}, optional
        What the result's forest plot shows, as in :func:`sktransport.plots.plot_forest`.
    comparison : IndirectComparison, Comparison or list of them, optional
        From ``versus`` or ``compare``. They open the page, ahead of the analysis behind them.

    Returns
    -------
    str
    """
    comparisons = list(comparison) if isinstance(comparison, list | tuple) else [comparison]
    if not all(isinstance(own, AnyComparison) for own in comparisons):
        raise TypeError(f"comparison takes what versus or compare returns; got {comparison!r}.")
    analysis: dict[str, Any] = {"result": None, "parts": {}}
    if isinstance(result, AnyComparison):
        comparisons.insert(0, result)
    elif isinstance(result, AnyResult):
        analysis = _analysis(result, measure)
    else:
        raise TypeError(
            f"A report needs the result that estimate() returns; got {type(result).__name__}."
        )
    jinja2 = require("jinja2", "report")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    page: str = environment.from_string(template).render(
        **analysis,
        title=title,
        comparisons=[(own, image(plots.plot_forest, own)) for own in comparisons],
        versions={"sktransport": __version__, "Python": platform.python_version()}
        | {name: metadata.version(name) for name in _PACKAGES},
        number=format_number,
    )
    return page


def write_report(
    result: AnyResult | AnyComparison,
    path: str | os.PathLike[str],
    *,
    title: str = "Analysis report",
    measure: str | None = None,
    comparison: AnyComparison | Sequence[AnyComparison] = (),
) -> None:
    """Save the page of :func:`render_report`.

    An existing file is replaced only once the new one is complete.

    Parameters
    ----------
    result, title, measure, comparison
        As in :func:`render_report`.
    path : str or path
        The file to write.
    """
    destination = Path(path).expanduser().resolve()
    if not destination.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {destination.parent}.")
    if destination.exists() and not destination.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    page = render_report(result, title=title, measure=measure, comparison=comparison)
    with tempfile.TemporaryDirectory(dir=destination.parent) as folder:
        draft = Path(folder, destination.name)
        draft.write_text(page, encoding="utf-8")
        if destination.exists():
            shutil.copymode(destination, draft)
        draft.replace(destination)


def _analysis(result: AnyResult, measure: str | None) -> dict[str, Any]:
    """Gather what the page shows of a result, without the parts that could reveal an outcome."""
    parts: Mapping[str, Result | SurvivalResult]
    parts = {"": result} if isinstance(result, Result | SurvivalResult) else result._by_name()
    withheld = [f"{k}: " * bool(k) + part._withheld for k, part in parts.items() if part._withheld]
    result = result if isinstance(result, Result | SurvivalResult) else result._shareable()
    if not (parts := {name: part for name, part in parts.items() if not part._withheld}):
        raise InputError(
            f"There is no report to share. {withheld[0]} Merge or remove the small groups, or "
            "print the result for your own use."
        )
    return {
        "result": result,
        "withheld": withheld,
        "level": f"{100 * result.level:g}%",
        "forest": image(partial(plots.plot_forest, measure=measure), result),
        "parts": {name: _evidence(part) for name, part in parts.items()},
        "left_out": result._description.restricted,
        "seed": result._description.random_state,
    }


def _evidence(result: Result | SurvivalResult) -> dict[str, Any]:
    """Gather one population's diagnostics, plots and sensitivity analyses."""
    curves, examined = [], [result] if isinstance(result, Result) else result._risks()
    if isinstance(result, SurvivalResult):
        # Even times, since a curve's steps are people's own unless they are periods.
        end, by_period = (
            max(result.horizon, result._curves.horizons.default),
            result.diagnostics.periods,
        )
        times = None if by_period else np.linspace(0, end, _TIMES_DRAWN)
        causes = result.causes if len(result.causes) > 1 else [None]
        curves = [image(partial(plots.plot_survival, cause=c, times=times), result) for c in causes]
    if result._description.within_trial and result._description.study.observed.all():
        examined = []  # randomisation leaves nothing unmeasured to ask about
    sensitivities = [
        own.sensitivity(arm=arm) for own in examined for arm in result.arms[1:] or [None]
    ]
    table = result.diagnostics.characteristics
    return {
        "curves": curves,
        "methods": result.methods,
        "diagnostics": result.diagnostics,
        # The mean and SD of very few people would give their values away.
        "characteristics": table if len(table) and min(table.rows[0][2:]) > _FEW_PEOPLE else (),
        "balance_tables": {
            comparison: Listing.of(
                {name: cell for name, cell in row.items() if name != "comparison"} for row in rows
            )
            for comparison, rows in groupby(result.diagnostics.balance, itemgetter("comparison"))
        },
        # A failure's message can quote the data.
        "learners": Listing.of(
            row | {"failure": "in some folds" if row["failure"] else "none"}
            for row in result.diagnostics.learners
        ),
        "overlap": image(plots.plot_overlap, result),
        "followers": image(plots.plot_followers, result),
        "weights": image(plots.plot_weights, result),
        "balance": image(plots.plot_balance, result),
        "risks": image(plots.plot_risks, result),
        "sensitivities": [(one, image(plots.plot_sensitivity, one)) for one in sensitivities],
    }
