"""What a join needs of a frame, whichever library it is from."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Protocol

Rows = Any
"""The rows to take from one frame: None for all of them, in order.

Else an Arrow array of int64 that is NULL where the frame has no row. The value under a NULL is -1.
"""


class Key(NamedTuple):
    """A key of the result that A's column alone does not give."""

    a_place: int
    b_place: int
    values: Any
    """An Arrow array in the type that the two sides have in common."""


class Frame(Protocol):
    """A piece is some columns in a form that only its library knows."""

    labels: list[Hashable]
    names: list[str]

    def compared(self, places: Sequence[int]) -> Any:
        """These columns as an Arrow table for the join."""

    def to_arrow(self, places: Sequence[int]) -> Any:
        """These columns as an Arrow table for another library."""

    def take(self, places: Sequence[int], rows: Rows) -> Any:
        """A piece that shares nothing with the frame that could be written to."""

    def adopt(self, table: Any) -> Any:
        """An Arrow table as a piece."""

    def key(self, key: Key, b: Frame, rows: Sequence[Rows]) -> Any:
        """A key as a piece, in a type as near to this frame's as its values allow."""

    def assemble(self, pieces: Sequence[Any], labels: Sequence[Hashable]) -> Any:
        """A frame of this kind with the pieces side by side. `labels` may be a column of Arrow's."""


def is_a(given: object, module: str, *kinds: str) -> bool:
    """A library that nobody has imported cannot have made it."""
    return module in sys.modules and any(
        isinstance(given, getattr(sys.modules[module], kind)) for kind in kinds
    )
