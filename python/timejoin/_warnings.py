"""What a join has to say besides its result."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Iterable

from ._timejoin import Location


class TimejoinWarning(UserWarning):
    """The result may not be the one that was meant: a file can be read in another way, for instance."""


def warn(message: str) -> None:
    """Warn at the line that called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TimejoinWarning, stacklevel=level)


class Guesses:
    """Tells what the reader guesses about the inputs that are paths, each thing once."""

    def __init__(self, inputs: Iterable[object]) -> None:
        self._locations = [given for given in inputs if isinstance(given, Location)]
        self._told: set[str] = set()

    def tell(self) -> None:
        for location in self._locations:
            for line, is_warning in location.guesses():
                if line not in self._told:
                    self._told.add(line)
                    line = line.replace("=true`", "=True`").replace("=false`", "=False`")
                    (warn if is_warning else logging.getLogger("timejoin").info)(line)
