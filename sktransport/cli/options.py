"""The commands' options. Those of the estimators are named as their parameters."""

import csv
import string
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from sktransport.cli.files import tidy
from sktransport.estimates.estimate import SCALES
from sktransport.results.arm_means import MEASURES

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _character(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(mark) != 1 or mark not in "\t " + string.punctuation.replace('"', ""):
        raise click.BadParameter(f"give one punctuation mark, 'tab' or 'space'; got {text!r}.")
    return mark


def _weight_bound(text: str) -> float | str:
    with suppress(ValueError):
        return int(text) if text.isdigit() else float(text)
    return text.lower()


def _names(_: click.Context, option: click.Parameter, lists: Iterable[str]) -> tuple[str, ...]:
    rows = csv.reader([text.replace("\n", " ") for text in lists], skipinitialspace=True)
    names = tuple(filter(None, (tidy(name) for row in rows for name in row)))
    if option.required and not names:
        raise click.BadParameter("name at least one column.")
    return names


def _library(text: str) -> str | list[str]:
    names = [tidy(name) for name in text.split(",")]
    names = [name if name.startswith("SL.") else name.lower() for name in names]
    return names[0] if len(names) == 1 else names


def _option(names: str, help: str, *kinds: dict[str, Any], **settings: Any) -> click.Option:
    return click.Option(names.split(), help=help, **dict(*kinds, **settings))


def _one_of(*choices: str) -> dict[str, Any]:
    return {"type": click.Choice(choices, case_sensitive=False)}


def _count(least: int, most: int | None = None) -> dict[str, Any]:
    return {"type": click.IntRange(least, most), "metavar": "N"}


def _sets(value: Any) -> dict[str, Any]:
    return {"flag_value": value, "is_flag": True, "default": None}


_FLAG = {"is_flag": True}
_COLUMN = {"type": tidy, "metavar": "COLUMN"}
_COLUMNS = {"multiple": True, "callback": _names, "metavar": "A,B,C"}
_VALUES = {"multiple": True, "metavar": "VALUE"}
_MARK = {"type": _character, "metavar": "CHAR"}
_SHARE = {"type": click.FloatRange(0, 1, min_open=True, max_open=True), "metavar": "SHARE"}
_BOUND = {"type": _weight_bound, "metavar": "NUMBER|auto|none"}
_REPORT = {"type": click.Path(dir_okay=False, path_type=Path), "metavar": "FILE.html"}
_INFERENCE = _one_of("auto", "influence", "bootstrap")
_ESTIMANDS = _one_of("ATE", "ATT", "ATC", "ATO")
_LAYOUT: dict[str, tuple[str, dict[str, Any]]] = {
    "sep": ("The field separator, such as ';' or tab.", _MARK),
    "decimal": ("The decimal mark.", _one_of(".", ",")),
    "thousands": ("The thousands separator, such as ',' or space.", _MARK),
    "encoding": ("The text encoding, such as cp1252, if not UTF-8.", {"metavar": "NAME"}),
    "skip-rows": ("Lines or spreadsheet rows to pass over at the top.", _count(0)),
    "skip-footer": ("Rows of totals or notes at the end.", _count(0)),
    "sheet": ("The Excel sheet.", {"metavar": "NAME"}),
    "na": ("Means missing; COLUMN=VALUE for one column. Repeatable.", _VALUES),
    "not-na": ("A real category that looks like a gap. Repeatable.", _VALUES),
}

_PROBABILITY = _option("--treatment-probability", "The known share of the non-control arm.", _SHARE)
_NOT_RANDOMISED = _option("--not-randomised --not-randomized", "Model the treatment.", _FLAG)
_WITH_ROWS = [
    _option("--covariates", "Baseline covariates.", _COLUMNS, required=True),
    _option("--by", "Estimate within each level of this covariate.", _COLUMN),
    _option("--restrict", "Leave out those whom the study does not support.", _FLAG),
    _option("--measure", "What the report's forest plot shows.", _one_of(*MEASURES)),
]
OBSERVATIONAL = [
    *_WITH_ROWS,
    _option("--estimand", "Whom to average over.", _ESTIMANDS, default="ATE"),
    _option("--randomised --randomized", "A trial: do not model the treatment.", _FLAG),
    _PROBABILITY,
]
TRANSPORT = [
    *_WITH_ROWS,
    _option("--target-weights", "The target's survey weights.", _COLUMN),
    _option("--target-cluster", "The target's independent units.", _COLUMN),
    _option("--target-strata", "The target's survey strata.", _COLUMN),
    _option("--nested", "TARGET is the rest of STUDY's cohort: estimate for both.", _FLAG),
    _NOT_RANDOMISED,
    _PROBABILITY,
    *(_option(f"--target-{n}", f"As --{n}, for TARGET.", kind) for n, (_, kind) in _LAYOUT.items()),
]
INDIRECT = [
    _option("--covariates", "Any for the outcome model, besides those in FIGURES.", _COLUMNS),
    _option("--arm", "The study's arm to compare, if there are several.", metavar="VALUE"),
    _option("--measure", "How to compare.", _one_of(*list(SCALES)[1:])),
    _option("--comparator", "The other trial's reconstructed times and status.", type=FILE),
    _NOT_RANDOMISED,
    _PROBABILITY,
]


def shared(*methods: str, needs_arms: bool) -> list[click.Option]:
    """Declare the options that all the commands have."""
    return [
        _option("--outcome", "Numbers, 0/1, or text with --event.", _COLUMN),
        _option("--time", "The follow-up time, in place of --outcome.", _COLUMN),
        _option("--status", "With --time: 0 is censored, and other codes are causes.", _COLUMN),
        _option(
            "--censored censored_flag", "In place of --status: 1 is censored, 0 the event.", _COLUMN
        ),
        _option("--horizon", "With --time: when to compare the arms.", type=float, metavar="TIME"),
        _option("--treatment", "The arm of each row.", _COLUMN, required=needs_arms),
        _option("--categorical", "Covariates whose numbers are codes.", _COLUMNS),
        _option("--control", "The reference arm, by label or code.", metavar="VALUE"),
        _option("--event", "The outcome or status that counts as 1. Repeatable.", _VALUES),
        _option("--non-event", "Those that count as 0, if there are several.", _VALUES),
        _option("--continuous outcome_type", "The outcome is a quantity.", _sets("continuous")),
        _option("--keep-far-values far_values", "Isolated far values are real.", _sets("keep")),
        _option("--weights", "Survey weights.", _COLUMN),
        _option("--cluster", "The independent units, such as hospitals.", _COLUMN),
        _option("--strata", "A survey's strata; clusters are numbered within them.", _COLUMN),
        _option("--ignore-labels", "Use labelled or nominal codes as plain numbers.", _FLAG),
        _option("--method", f"By default {methods[0]}.", _one_of(*methods), default=methods[0]),
        _option("--library", "The learners of every model.", type=_library, metavar="NAME|A,B,C"),
        _option("--folds cv", "Folds of cross-fitting; 1 is no splitting.", _count(1)),
        _option("--repeats n_repeats", "Fresh splits to average over.", _count(1)),
        _option("--arms", "An outcome model for each arm, or one.", _one_of("separate", "pooled")),
        _option("--fluctuation", "The form of TMLE's update.", _one_of("weighted", "covariate")),
        _option("--max-weight", "A bound; 40 is a propensity floor of 0.025.", _BOUND),
        _option("--raw-weights normalize_weights", "Do not normalise the weights.", _sets(False)),
        _option("--inference", "The variance; influence is the textbook formula.", _INFERENCE),
        _option("--bootstrap n_bootstrap", "Bootstrap refits.", _count(2)),
        _option("--seed random_state", "Seeds all that is random.", _count(0, 2**32 - 1)),
        _option("--jobs n_jobs", "Worker processes; -1 is every core.", type=int, metavar="N"),
        _option("--level", "The confidence level; 0.95 by default.", _SHARE, default=0.95),
        _option("--json as_json", "Print the result as JSON.", _FLAG),
        _option("--diagnostics", "Also print overlap, balance and model fit.", _FLAG),
        _option("--report", "Also write a self-contained HTML report.", _REPORT),
        _option("--quiet", "Show no progress. Notes and warnings remain.", _FLAG),
        *(_option(f"--{name}", *declared) for name, declared in _LAYOUT.items()),
    ]


def layout(options: dict[str, Any], target: bool = False) -> dict[str, Any]:
    """Gather a file's options. The target takes the study's, apart from --skip-footer."""
    names = [name.replace("-", "_") for name in _LAYOUT]
    pairs = [(name, options[name]) for name in names if not (target and name == "skip_footer")]
    pairs += [(name, options[f"target_{name}"]) for name in names if target]
    given = {name: value for name, value in pairs if value not in (None, ())}
    if "thousands" in given and given["thousands"] == given.get("decimal"):
        raise click.ClickException("--decimal and --thousands cannot be the same mark.")
    return given
