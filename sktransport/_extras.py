"""Import the packages that only an extra installs."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which is not installed. "
            f'Install it with: pip install "sktransport[{extra}]"'
        ) from error
