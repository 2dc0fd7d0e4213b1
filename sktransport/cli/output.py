"""What the commands write: results on standard output, and all else on standard error."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from sktransport import IndirectComparison, Result, SubgroupCurves, SurvivalResult
from sktransport._messages import InputError, InputWarning
from sktransport.report import write_report
from sktransport.results.subgroup_curves import AnyResult

# What the library's messages mark that is not the parameter of one option.
_WORDS = {
    "X": "the study",
    "X_target": "the target",
    "y": "the outcome",
    "event": "the status",
    "sample_weight": "the column of weights",
    "clusters": "--cluster (for a target, --target-cluster)",
    "strata": "--strata (for a target, --target-strata)",
    "a categorical type": "a place in --categorical",
    "recode it as 0/1": "name the event with --event",
    "mark them as missing": "name them with --na",
    "result.diagnostics": "--diagnostics",
    "na_values": "--na",
    "n_samples": "",
    ", and with a Pipeline call sktransport.estimate": "",
}


def spell(argument: str) -> str:
    """Write one of the library's arguments, such as ``cv=1``, as the command's option."""
    name, equals, value = argument.partition("=")
    name = "library" if name.endswith("_learner") else name
    for option in () if name in _WORDS else click.get_current_context().command.params:
        if option.name == name and isinstance(option, click.Option):
            setting = " " + value.strip("'") if equals and not option.is_flag else ""
            return (option.opts[0] + setting).rstrip()
    return _WORDS.get(name, argument)


def progress(message: str) -> None:
    """Say what is being done."""
    if not click.get_current_context().params["quiet"]:
        click.echo(f"{message} ...", err=True)


@contextmanager
def explaining() -> Iterator[None]:
    """Give the library's refusals and warnings about the input in the command's words."""
    say_once = cache(partial(click.echo, err=True))

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        text = message.spelt(spell) if isinstance(message, InputWarning) else message
        say_once(f"Warning: {text}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            yield
        except InputError as error:
            raise click.ClickException(error.spelt(spell)) from error


def check_report(path: Path, *inputs: Path) -> None:
    """Refuse, before the long wait, a report that could not or must not be written."""
    if path.exists() and any(map(path.samefile, inputs)):
        raise click.ClickException(f"--report {path} would overwrite an input file. Name another.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise click.ClickException(f"--report writes HTML, so {path} must end in .html.")
    if not path.expanduser().parent.is_dir():
        raise click.ClickException(f"--report {path}: there is no folder {path.parent}.")


def write_result(
    result: AnyResult,
    title: str,
    options: dict[str, Any],
    comparison: IndirectComparison | None = None,
) -> None:
    """Print the result, after any comparison made from it, and write any report."""
    result = result.at_level(options["level"])
    comparisons = [] if comparison is None else [comparison.at_level(options["level"])]
    if options["horizon"] is not None and isinstance(result, SurvivalResult | SubgroupCurves):
        result = result.at_horizon(options["horizon"])
    if as_json := options["as_json"]:
        plain = result.to_dict()
        for own in comparisons:
            plain = ({} if plain["withheld"] else own.to_dict()) | {"study_result": plain}
        # JSON has no infinity or NaN, so those become null.
        plain = json.loads(json.dumps(plain), parse_constant=lambda _: None)
        click.echo(json.dumps(plain, indent=2))
    else:
        click.echo(f"{title}\n" + "\n\n".join(map(str, [*comparisons, result])))
    if options["diagnostics"]:
        for part in [result] if isinstance(result, Result | SurvivalResult) else result.values():
            click.echo(f"\nDiagnostics of {part.title}\n{part.diagnostics}", err=as_json)
    if options["report"] is not None:
        progress(f"Writing {options['report']}")
        measure = options["measure"]
        if comparison is not None:  # show our side as it was compared, unless that is off a curve
            measure = comparison.sides[0].measure if isinstance(result, Result) else None
        try:
            write_report(
                result, options["report"], title=title, measure=measure, comparison=comparisons
            )
        except OSError as error:
            raise click.ClickException(f"--report cannot be written: {error}") from error
