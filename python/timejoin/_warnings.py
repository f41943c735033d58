"""What a join has to say besides its result."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence

from ._timejoin import Location


class TimejoinWarning(UserWarning):
    """The result may not be the one that was meant: rows were late, none matched, or a file is in doubt."""


def warn(message: str) -> None:
    """Warn at the line that called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TimejoinWarning, stacklevel=level)


def warn_of_late_rows(counts: Sequence[Sequence[int]], options: Mapping[str, object]) -> bool:
    """Warn of late and overflowed rows, unless the result marks them. Return whether there was cause.

    `counts` holds each side's rows, and its invalid, late, matched, overflowed and unmatched ones.
    """
    losses = [
        f"{side} had {late} late and {overflow} overflowed rows"
        for side, outer, (_, _, late, _, overflow, _) in zip(
            "AB", (("left", "anti"), ("right",)), counts, strict=True
        )
        if late + overflow and not (options.get("status") and options.get("how") in (*outer, "full"))
    ]
    if losses:
        warn(f"{', and '.join(losses)}; `on_late` receives them")
    return bool(losses)


class Lines:
    """Passes on each line once: a warning as one, and anything else to the package's logger."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def tell(self, line: str, is_warning: bool) -> None:
        if line not in self._told:
            self._told.add(line)
            line = line.replace("=true`", "=True`").replace("=false`", "=False`")
            (warn if is_warning else logging.getLogger("timejoin").info)(line)


class Guesses:
    """Tells what the reader guesses about the inputs that are paths, each thing once."""

    def __init__(self, inputs: Iterable[object]) -> None:
        self._locations = [given for given in inputs if isinstance(given, Location)]
        self._lines = Lines()

    def tell(self) -> None:
        for location in self._locations:
            for line, is_warning in location.guesses():
                self._lines.tell(line, is_warning)
