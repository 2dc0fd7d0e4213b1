"""Errors and warnings about the user's input, which know the arguments that they name."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable

# The package's files, and the one that runs its decorators.
_OURS = (os.path.dirname(__file__) + os.sep, contextlib.__file__)
# Users' labels enter a message by their repr, which never holds this character.
_MARK = "\0"


def arg(text: str) -> str:
    """Mark an argument in a message: its name, as ``cv``, or a setting, as ``cv=1``."""
    return f"{_MARK}{text}{_MARK}"


def spell(text: str, speller: Callable[[str], str] = str) -> str:
    """Write out a text, passing each argument that is marked in it through ``speller``."""
    parts = text.split(_MARK)
    parts[1::2] = map(speller, parts[1::2])
    return "".join(parts)


class _Message(Exception):
    def __init__(self, text: str) -> None:
        super().__init__(spell(text))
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
        return spell(self._text, speller)


class InputError(_Message, ValueError):
    """The data or the options cannot give a sound answer; the message says what to change."""


class InputWarning(_Message, UserWarning):
    """Something in the data or the models casts doubt on the answer."""


def warn_caller(warning: Warning) -> None:
    """Warn at the first line of the call stack that is outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_OURS):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
