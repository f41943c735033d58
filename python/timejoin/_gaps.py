"""How far apart the rows of equal keys are, and which bounds to join them within."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._call import JoinCall
from ._inputs import frames_of
from ._reading import is_for_reading
from ._timejoin import Names

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._keywords import GapsKeywords

_SIDED = ("key", "time", "time_unit", "where", "key_expr", "time_expr")
KEYWORDS = {side + name for name in _SIDED for side in ("", "a_", "b_")} | {
    *("nulls_equal", "output", "force", "quiet", "threads", "memory_limit")
}


@dataclass(frozen=True, repr=False)
class Gaps:
    """What `gaps` has found. A notebook draws it, and printed it is the command's report."""

    lower: str | None
    """The suggested least `tB - tA`. None if nothing stands out from chance."""
    upper: str | None
    """The suggested greatest `tB - tA`."""
    text: str
    svg: str

    @property
    def bounds(self) -> dict[str, Any]:
        """The suggestion as keywords of a join, as in `window_join(a, b, time="t", **found.bounds)`."""
        if self.lower is None:
            raise ValueError("nothing stands out from chance, so there are no bounds to suggest")
        return {"lower": self.lower, "upper": self.upper}

    def __repr__(self) -> str:
        return self.text.rstrip()

    def _repr_svg_(self) -> str:
        return self.svg


def gaps(a: Any, b: Any, **options: Unpack[GapsKeywords]) -> Gaps:
    """Draw how far apart the rows of equal keys are, and suggest the bounds to join them within.

    Parameters
    ----------
    a, b
        Any inputs that `window_join` takes.
    **options
        `key`, `time`, `time_unit`, `where`, `key_expr`, `time_expr` and the options for reading, each also
        with `a_` or `b_`, and `nulls_equal`, `threads` and `quiet`: see `help(timejoin.window_join)`.
        `output` saves the picture in a file whose name ends in .svg, and `force` lets that replace an
        input. With `memory_limit`, it keeps fewer rows.
    """
    for name in options:
        if not (name in KEYWORDS or is_for_reading(name)):
            raise TypeError(f"gaps() got an unexpected keyword argument '{name}'")
    # Any bounds make the options those of a join. They are not used.
    call = JoinCall("window", a, b, {**options, "within": 0})
    compared = [
        frame and frame.compared(call.native.compared(side, Names(frame.names), Names([])))
        for side, frame in enumerate(frames_of(call.without_paths()))
    ]
    messages = call.messages()
    try:
        bounds, text, svg = call.native.gaps(call.with_reading(compared), messages.listener)
    finally:
        messages.tell()
    lower, upper = bounds or (None, None)
    return Gaps(lower, upper, text, svg)
