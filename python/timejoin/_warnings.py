"""What a join has to say besides its result."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Mapping

from . import _timejoin
from ._summary import Summary


class TimejoinWarning(UserWarning):
    """The result may not be the one that was meant: rows were late, none matched, or a file is in doubt."""


def warn(message: str) -> None:
    """Warn at the line that called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TimejoinWarning, stacklevel=level)


def warn_of_late_rows(summary: Summary, options: Mapping[str, object]) -> bool:
    """Warn of late and overflowed rows, unless the result marks them. Return whether there was cause."""
    losses = [
        f"{side} had {counts.late} late and {counts.overflow} overflowed rows"
        for side, outer, counts in (("A", ("left", "anti"), summary.a), ("B", ("right",), summary.b))
        if counts.late + counts.overflow
        and not (options.get("status") and options.get("how") in (*outer, "full"))
    ]
    if losses:
        warn(f"{', and '.join(losses)}; `on_late` receives them")
    return bool(losses)


class Messages:
    """Passes on what a run says, each line once: a warning as one, and a note to the package's logger."""

    def __init__(self, is_quiet: bool) -> None:
        self.listener = _timejoin.Listener()
        self._is_quiet = is_quiet
        self._told: set[str] = set()

    def tell(self) -> None:
        for line, is_warning in self.listener.take_lines():
            if line not in self._told and (is_warning or not self._is_quiet):
                self._told.add(line)
                line = line.replace("=true`", "=True`").replace("=false`", "=False`")
                (warn if is_warning else logging.getLogger("timejoin").info)(line)
