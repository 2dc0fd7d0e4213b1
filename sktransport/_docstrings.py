"""Share numpydoc between functions that take the same arguments."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=Callable[..., Any])


def ends_with(text: str) -> Callable[[T], T]:
    """Add text to the end of a function's docstring."""

    def extend(function: T) -> T:
        function.__doc__ = f"{inspect.getdoc(function)}\n{text}"
        return function

    return extend


def documented_like(other: Callable[..., Any]) -> Callable[[T], T]:
    """Give a function or class the numpydoc sections of another."""
    return ends_with("".join(re.split(r"(\n\w+\n-+\n)", inspect.getdoc(other) or "")[1:]))
