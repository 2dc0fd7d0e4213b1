"""What the commands write: results on standard output, and all else on standard error."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from sktransport import Result, SubgroupResults
from sktransport._extras import require
from sktransport.cli.wording import reword
from sktransport.report import write_report


def note(message: str) -> None:
    """Tell the user how their data were understood."""
    click.echo(f"Note: {message}", err=True)


def progress(message: str, quiet: bool) -> None:
    """Say what is being done."""
    if not quiet:
        click.echo(f"{message} ...", err=True)


@contextmanager
def explaining() -> Iterator[None]:
    """Give the library's refusals and warnings as plain messages about the command's options."""
    shown = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := reword(str(message))) not in shown:
            shown.add(text)
            click.echo(f"Warning: {text}", err=True)

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:  # click ends quietly when the reader has gone
            raise
        except (ImportError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except ValueError as error:
            raise click.ClickException(reword(str(error))) from error


def check_report(path: Path | None, *inputs: Path) -> None:
    """Refuse, before the long wait, a report that could not or must not be written."""
    if path is None:
        return
    if path.exists() and any(map(path.samefile, inputs)):
        raise click.ClickException(f"--report {path} would overwrite an input file. Name another.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise click.ClickException(f"--report writes HTML, so {path} must end in .html.")
    if not path.expanduser().parent.is_dir():
        raise click.ClickException(f"--report {path}: there is no folder {path.parent}.")
    for module in ("jinja2", "matplotlib"):
        require(module, "report")


def write_result(result: Result | SubgroupResults, title: str, options: dict[str, Any]) -> None:
    """Print the result and write any report."""
    as_json = options["as_json"]
    if as_json:
        # JSON has no infinity or NaN, so those become null.
        plain = json.loads(json.dumps(result.to_dict()), parse_constant=lambda _: None)
        click.echo(json.dumps(plain, indent=2))
    else:
        click.echo(f"{title}\n{result}")
    if options["diagnostics"]:
        for part in [result] if isinstance(result, Result) else result.values():
            click.echo(f"\nDiagnostics of {part.title}\n{part.diagnostics}", err=as_json)
    if options["report"] is not None:
        progress(f"Writing {options['report']}", options["quiet"])
        write_report(result, options["report"], title=title)
