"""Errors and warnings about the user's input, which know the arguments that they name."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

# The package's files, and the one that runs its decorators.
_OURS = (os.path.dirname(__file__) + os.sep, contextlib.__file__)
# Users' labels enter a message by their repr, which never holds this character.
_MARK = "\0"


def arg(text: str) -> str:
    """Mark an argument in a message: its name, as ``cv``, or a setting, as ``cv=1``."""
    return f"{_MARK}{text}{_MARK}"


class _Message(Exception):
    def __init__(self, text: str) -> None:
        super().__init__(text.replace(_MARK, ""))
        self._text = text

    @property
    def arguments(self) -> tuple[str, ...]:
        """The arguments that the message names, in order."""
        return tuple(part.partition("=")[0] for part in self._text.split(_MARK)[1::2])

    def spelt(self, speller: Callable[[str], str]) -> str:
        """Give the message in another interface's words.

        Parameters
        ----------
        speller : callable
            Turns an argument, such as ``"cv"`` or ``"cv=1"``, into those words.

        Returns
        -------
        str
        """
        parts = self._text.split(_MARK)
        parts[1::2] = map(speller, parts[1::2])
        return "".join(parts)


class InputError(_Message, ValueError):
    """The data or the options cannot give a sound answer; the message says what to change."""


class InputWarning(_Message, UserWarning):
    """Something in the data or the models casts doubt on the answer."""


def check_one_of(name: str, value: Any, choices: Iterable[Any]) -> None:
    """Refuse an argument that is none of its choices."""
    if value not in (choices := list(choices)):
        raise InputError(f"{name} must be one of {choices}; got {value!r}.")


def check_count(name: str, value: Any, least: int, alternatives: str = "") -> None:
    """Refuse an argument that is not a whole number, or is too small."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(
            f"{arg(name)} must be a whole number from {least} up{alternatives}; got {value!r}."
        )


def warn_caller(warning: Warning) -> None:
    """Warn at the first line of the call stack that is outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_OURS):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
