"""The options that the commands share."""

import codecs
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from sktransport.cli.files import tidy
from sktransport.cli.formats import Source
from sktransport.learners import LIBRARIES

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}


def character(text: str) -> str:
    """Read a separator."""
    if len(mark := _SPELT_OUT.get(text, text)) != 1 or mark.isalnum() or mark in '"\r\n':
        raise click.BadParameter(f"give one punctuation mark, 'tab' or 'space'; got {text!r}.")
    return mark


def _encoding(name: str) -> str:
    try:
        codecs.lookup(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is unknown. Try utf-8, cp1252 or utf-16.") from None
    return name


def _weight_bound(text: str) -> float | str:
    if text.lower() in ("auto", "none"):
        return text.lower()
    try:
        bound = float(text)
    except ValueError:
        bound = 0
    if not bound > 1:
        raise click.BadParameter(
            f"give auto, none or a number above 1 (40 for a floor of 0.025); got {text!r}."
        )
    return int(bound) if bound.is_integer() else bound


def _names(
    context: click.Context, option: click.Parameter, lists: Iterable[str]
) -> tuple[str, ...]:
    names = tuple(filter(None, (tidy(name) for text in lists for name in text.split(","))))
    if option.required and not names:
        raise click.BadParameter("name at least one column.")
    return names


def option(*declarations: str, help: str, **settings: Any) -> click.Option:
    """Declare an option."""
    return click.Option(declarations, help=help, **settings)


def column(name: str, help: str, required: bool = False) -> click.Option:
    """Declare an option that names a column."""
    return option(name, help=help, type=tidy, metavar="COLUMN", required=required)


def column_options(treatment_required: bool) -> list[click.Option]:
    """Declare the options that say which column is what."""
    names = {"multiple": True, "callback": _names, "metavar": "A,B,C"}
    value = {"metavar": "VALUE", "multiple": True}
    return [
        column("--outcome", "The outcome: numbers, 0/1, or text with --event.", required=True),
        column("--treatment", "The arm of each row.", treatment_required),
        option("--covariates", help="Baseline covariates.", required=True, **names),
        option("--categorical", help="Covariates whose numbers are codes.", **names),
        option("--control", help="The reference arm, by label or code.", metavar="VALUE"),
        option("--event", help="The outcome's value that counts as 1. Repeatable.", **value),
        option("--non-event", help="Those that count as 0, if there are several.", **value),
        column("--weights", "Survey weights."),
        column("--cluster", "The independent units, such as hospitals."),
        column("--by", "Estimate within each level of this covariate."),
        option("--ignore-labels", help="Use Stata's codes without their labels.", is_flag=True),
    ]


def model_options(methods: Iterable[str]) -> list[click.Option]:
    """Declare the options of the estimator; those that it shares are named as its parameters."""
    methods, count = list(methods), {"type": click.IntRange(1), "metavar": "N"}
    return [
        option(
            "--method",
            help="The estimator.",
            type=click.Choice(methods, case_sensitive=False),
            default=methods[0],
            show_default=True,
        ),
        option(
            "--library",
            help="The learners of every model. By default auto for the methods dr, tmle and aipw, "
            "and glm for the others.",
            type=click.Choice(LIBRARIES, case_sensitive=False),
        ),
        option("--folds", "cv", help="Folds of cross-fitting; 1 is no splitting.", **count),
        option("--repeats", "n_repeats", help="Fresh splits to average over.", **count),
        option(
            "--arms",
            help="An outcome model for each arm (the default), or one for all.",
            type=click.Choice(["separate", "pooled"]),
        ),
        option(
            "--max-weight",
            help="A bound on the weights; 40 is a propensity floor of 0.025.",
            type=_weight_bound,
            metavar="NUMBER|auto|none",
        ),
        option(
            "--raw-weights",
            "normalize_weights",
            help="Do not normalise the weights.",
            flag_value=False,
            default=None,
        ),
        option(
            "--inference",
            help="The variance; influence is the textbook formula.",
            type=click.Choice(["auto", "influence", "bootstrap"]),
        ),
        option(
            "--bootstrap",
            "n_bootstrap",
            help="Bootstrap refits.",
            type=click.IntRange(2),
            metavar="N",
        ),
        option(
            "--seed",
            "random_state",
            help="Seeds all that is random; 0 by default.",
            type=click.IntRange(0, 2**32 - 1),
            metavar="N",
        ),
        option(
            "--jobs", "n_jobs", help="Worker processes; -1 is every core.", type=int, metavar="N"
        ),
    ]


def output_options() -> list[click.Option]:
    """Declare the options that say what to write."""
    return [
        option("--json", "as_json", help="Print the result as JSON.", is_flag=True),
        option("--diagnostics", help="Also print overlap, balance and model fit.", is_flag=True),
        option(
            "--report",
            help="Also write a self-contained HTML report.",
            type=click.Path(dir_okay=False, path_type=Path),
            metavar="FILE.html",
        ),
        option("--quiet", help="Show no progress. Notes and warnings remain.", is_flag=True),
    ]


def reading_options(target: bool = False) -> list[click.Option]:
    """Declare the options that say how a file is written, or their twins for the target's file."""
    mark = {"type": character, "metavar": "CHAR"}
    rows = {"type": click.IntRange(0), "metavar": "N"}
    values = {"multiple": True, "metavar": "VALUE"}
    declared: dict[str, tuple[str, dict[str, Any]]] = {
        "sep": ("The field separator, such as ';' or tab.", mark),
        "decimal": ("The decimal mark.", {"type": click.Choice([".", ","])}),
        "thousands": ("The thousands separator, such as ',' or space.", mark),
        "encoding": ("The text encoding, if not UTF-8.", {"type": _encoding, "metavar": "NAME"}),
        "skip-rows": ("Lines or spreadsheet rows above the column names.", rows),
        "skip-footer": ("Rows of totals or notes at the end.", rows),
        "sheet": ("The Excel sheet.", {"metavar": "NAME"}),
        "na": ("Means missing; COLUMN=VALUE for one column. Repeatable.", values),
        "not-na": ("A real category that looks like a gap or a total. Repeatable.", values),
    }
    return [
        option(f"--target-{name}", help=f"As --{name}, for TARGET.", **settings)
        if target
        else option(f"--{name}", help=text, **settings)
        for name, (text, settings) in declared.items()
    ]


def source_of(path: Path, options: dict[str, Any], target: bool = False) -> Source:
    """Gather a file's options. The target takes the study's, apart from --skip-footer."""
    names = [field.name for field in fields(Source) if field.name in options]
    given = {name: options[name] for name in names if not (target and name == "skip_footer")}
    if target:
        given |= {
            name: own for name in names if (own := options[f"target_{name}"]) not in (None, ())
        }
    given = {name: value for name, value in given.items() if value is not None}
    source = Source(path, "--target-" if target else "--", **given)
    if source.thousands == (source.decimal or "."):
        raise source.error(
            f"{source.thousands!r} cannot be both the thousands separator and the decimal mark. "
            f"Set {source.prefix}decimal and {source.prefix}thousands apart."
        )
    return source
