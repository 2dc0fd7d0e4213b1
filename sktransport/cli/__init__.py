"""The ``sktransport`` command. It needs the ``cli`` extra."""

import sys

from sktransport._extras import require

__all__ = ["main"]


def main() -> None:
    """Run the command line."""
    try:
        for module in ("click", "pandas", "pyarrow", "openpyxl", "pyreadstat", "jinja2"):
            require(module, "cli")
    except ImportError as error:
        sys.exit(f"Error: {error}")
    from sktransport.cli.commands import program

    program(prog_name="sktransport")
