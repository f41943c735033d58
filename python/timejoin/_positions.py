"""A join of whole frames. Only the compared columns go into it; the result is taken by position."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import pyarrow as pa

from . import _timejoin
from ._arrow import ArrowFrame, taken_as_arrow
from ._frame import Frame, Key
from ._inputs import to_frame, with_times_from_indexes
from ._options import OnLate, as_text
from ._reading import locations, zone_of_the_run
from ._warnings import Guesses, warn, warn_of_late_rows

# What a file gains for the join to compare.
_HIDDEN = "__timejoin_"


def join(kind: str, a: Any, b: Any, on_late: OnLate | None, options: dict[str, Any]) -> Any:
    paths = locations(a, b, options)
    inputs = with_times_from_indexes([a, b], options)
    native = _timejoin.FrameJoin(kind, as_text(options), zone_of_the_run(options))
    frames, compared = zip(*_sides(native, inputs, paths), strict=True)
    joined = native.run(compared[0], compared[1], on_late is not None)

    if on_late is None:
        warn_of_late_rows(joined.counts, options)
    else:
        for side, reason, positions in joined.late:
            on_late("AB"[side], reason, _whole_rows(frames[side], positions))
    if (cause := joined.cause_of_no_match) is not None:
        warn(f"no row matched: {cause}" if cause else "no row matched")
    return _result(joined, frames[0], frames[1])


def _sides(
    native: _timejoin.FrameJoin, inputs: Sequence[Any], paths: Sequence[_timejoin.Location | None]
) -> list[tuple[Frame, Any]]:
    """Each input as a frame, with its compared columns."""

    def with_compared(side: int, frame: Frame) -> tuple[Frame, Any]:
        return frame, frame.compared(native.compared(side, frame.names))

    a = paths[0] or to_frame(inputs[0])
    # A reader that is both sides can be read only once.
    b = paths[1] or (a if inputs[1] is inputs[0] else to_frame(inputs[1]))
    # B goes first, since a name in `aggregates` is A's only if B lacks it.
    sides = {
        side: with_compared(side, given)
        for side, given in [(1, b), (0, a)]
        if not isinstance(given, _timejoin.Location)
    }

    if any(paths):
        # How a file's keys are read depends on the types of the other side's.
        tables = native.read(paths[0] or sides[0][1], paths[1] or sides[1][1])
        Guesses(paths).tell()
        for side in (0, 1):
            if paths[side]:
                sides[side] = with_compared(side, ArrowFrame(pa.table(tables[side])))
    return [sides[0], sides[1]]


def _whole_rows(frame: Frame, positions: list[int]) -> Any:
    places = [place for place, name in enumerate(frame.names) if not name.startswith(_HIDDEN)]
    piece = frame.take(places, pa.array(positions, pa.int64()))
    late = to_frame(frame.assemble([piece], [frame.names[place] for place in places]))
    return pa.table([_or_text(late, place) for place in range(len(places))], late.names)


def _or_text(frame: Frame, place: int) -> Any:
    """A column in Arrow; as text, if Arrow has no type for it."""
    try:
        return frame.to_arrow([place]).column(0)
    except (TypeError, ValueError):
        [values] = frame.take([place], None)
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def _whole(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def _result(joined: _timejoin.Joined, a: Frame, b: Frame) -> Any:
    table, keys, runs = pa.table(joined.table), joined.keys, joined.runs
    rows = [None if pa.types.is_null(column.type) else _whole(column) for column in table.columns[:2]]

    pieces = [
        a.take([a_place], rows[0])
        if values is None
        else a.key(Key(a_place, b_place, table.column(values)), b, rows)
        for a_place, b_place, values in keys
    ]
    frames = [a, b]
    for side, places in runs:
        if side is None:
            pieces.append(a.adopt(table.select(places)))
        elif type(frames[side]) is type(a):
            pieces.append(frames[side].take(places, rows[side]))
        else:
            pieces.append(a.adopt(taken_as_arrow(b, places, rows[side])))

    labels: list[Hashable] = [*joined.names]
    # A label that is no text stays as it is, unless it has taken a suffix. An interpolated column keeps B's.
    if a.labels != a.names or b.labels != b.names:
        by_name = [dict(zip(frame.names, frame.labels, strict=True)) for frame in frames]
        sides = [0] * len(keys) + [1 if side is None else side for side, places in runs for _ in places]
        labels = [by_name[side].get(name, name) for side, name in zip(sides, joined.names, strict=True)]
    return a.assemble(pieces, labels)
