"""The window join, one event at a time."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from . import _timejoin


class Match(NamedTuple):
    """Two events that joined. It prints as `key tA a_val tB b_val`."""

    key: Hashable
    t_a: int
    a_val: Any
    t_b: int
    b_val: Any

    def __str__(self) -> str:
        return " ".join(map(str, self))


class Dropped(NamedTuple):
    """An event of side "A" or "B" that left without a partner, as "late" or "unmatched"."""

    side: str
    key: Hashable
    t: int
    value: Any
    status: str


class WindowJoiner:
    """Pairs each event with at most one of the other side: the nearest one waiting under the same key.

    Times are 64-bit integers, and a pair's are at most `window` apart. An event whose key is `None` only
    moves the clock. With `keep_dropped`, evicted and late events are kept for `take_dropped`.

    >>> joiner = WindowJoiner(5)
    >>> joiner.push_a("ad", 10, "view")
    >>> print(joiner.push_b("ad", 12, "click"))
    ad 10 view 12 click
    """

    def __init__(self, window: int, *, keep_dropped: bool = False) -> None:
        try:
            self._joiner = _timejoin.Joiner(window, keep_dropped)
        except OverflowError:
            raise ValueError(f"the window is {window}, but must be from 0 to 2**64 - 1") from None

    def push_a(self, key: Hashable, t: int, a_val: Any = None) -> Match | None:
        """Add an event of A, and return the pair that it completes."""
        return self._push(True, key, t, a_val)

    def push_b(self, key: Hashable, t: int, b_val: Any = None) -> Match | None:
        """Add an event of B, and return the pair that it completes."""
        return self._push(False, key, t, b_val)

    def _push(self, is_a: bool, key: Hashable, t: int, value: Any) -> Match | None:
        if key is None:
            self.advance_to(t)
            return None
        pair = self._joiner.push(is_a, key, t, value)
        return None if pair is None else Match(*pair)

    def advance_to(self, t: int) -> None:
        """Move the clock forward without an event."""
        self._joiner.advance_to(t)

    def take_dropped(self) -> list[Dropped]:
        """The events evicted or late since the last call."""
        return [Dropped(*event) for event in self._joiner.take_dropped()]

    def drain(self) -> list[Dropped]:
        """Remove and return the events that still wait, earliest first."""
        return [Dropped(*event) for event in self._joiner.drain()]

    @property
    def current_time(self) -> int | None:
        """The greatest time seen so far."""
        return self._joiner.state()[0]

    @property
    def waiting(self) -> int:
        """How many events wait for a partner."""
        return self._joiner.state()[1]

    @property
    def evicted(self) -> int:
        """How many events waited until the window had passed them."""
        return self._joiner.state()[2]

    @property
    def late(self) -> int:
        """How many events came behind the window."""
        return self._joiner.state()[3]
