"""One call of a join: its inputs, and its keywords sorted by what they are for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _timejoin
from ._flags import FLAGS, Keywords, flags_as_text, given_flags
from ._inputs import with_times_from_indexes
from ._options import OnLate, as_text
from ._reading import is_for_reading, located, reading_by_side, reading_of_the_job
from ._warnings import Messages


class JoinCall:
    def __init__(self, kind: str, a: Any, b: Any, keywords: Mapping[str, Any]) -> None:
        if a is None or b is None:
            raise TypeError("an input cannot be None")
        given = {name: value for name, value in keywords.items() if value is not None}
        self.on_late: OnLate | None = given.pop("on_late", None)
        self.flags = given_flags(given)
        reading = {name: value for name, value in given.items() if is_for_reading(name)}
        self.options = {
            name: value for name, value in given.items() if not (name in FLAGS or name in reading)
        }
        self.inputs = with_times_from_indexes([a, b], self.options)

        sides = reading_by_side(self.inputs, reading, writes="output" in self.flags)
        found = [located(one, own, self.flags) for one, own in zip(self.inputs, sides, strict=True)]
        self.paths = [path for path, _ in found]
        self.reading = [own for _, own in found]
        flags = flags_as_text(self.flags) + reading_of_the_job(reading)
        self.native = _timejoin.Call(kind, as_text(self.options), flags)

    def messages(self) -> Messages:
        """For one run."""
        return Messages("quiet" in self.flags)

    def without_paths(self) -> list[Any]:
        """The inputs, with None in the place of a path."""
        return [given if path is None else None for given, path in zip(self.inputs, self.paths, strict=True)]

    def with_reading(self, inputs: list[Any]) -> list[tuple[Any, Keywords]]:
        """The inputs as the crate takes them. What stands in the place of a path is passed over."""
        sides = zip(self.paths, inputs, self.reading, strict=True)
        return [(given if path is None else path, reading) for path, given, reading in sides]
