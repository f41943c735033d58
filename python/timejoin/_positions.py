"""A join of whole frames. Only the compared columns go into it; the result is taken by position."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from . import _timejoin
from ._arrow import ArrowFrame, taken_as_arrow
from ._call import JoinCall
from ._frame import Frame, Key
from ._inputs import to_frame
from ._summary import Summary, summary_of
from ._warnings import warn, warn_of_late_rows

# What a file gains for the join to compare.
_HIDDEN = "__timejoin_"


def join(call: JoinCall, given: Sequence[Frame | None]) -> tuple[Any, Summary]:
    messages = call.messages()
    try:
        joined, frames = _run(call, given, messages.listener, reads_rows=True)
    finally:
        messages.tell()
    summary = summary_of(messages.listener.take_reports()[0])

    if call.on_late is None:
        warn_of_late_rows(summary, call.options)
    else:
        for side, reason, positions in joined.late:
            call.on_late("AB"[side], reason, _whole_rows(frames[side], positions))
    if (cause := joined.cause_of_no_match) is not None:
        warn(f"no row matched: {cause}" if cause else "no row matched")
    return _result(joined, frames[0], frames[1]), summary


def outline(call: JoinCall, empty: Sequence[Frame | None]) -> Any:
    """The result without its rows, from frames without theirs."""
    joined, frames = _run(call, empty, _timejoin.Listener(), reads_rows=False)
    return _result(joined, frames[0], frames[1])


def _run(
    call: JoinCall, frames: Sequence[Frame | None], listener: _timejoin.Listener, reads_rows: bool
) -> tuple[_timejoin.Joined, list[Frame]]:
    """Also returns both sides as frames, now that any path has been read."""
    names = [_timejoin.Names(frame.names if frame else []) for frame in frames]
    compared = [
        frame and frame.compared(call.native.compared(side, names[side], names[1 - side]))
        for side, frame in enumerate(frames)
    ]
    keeps_late = call.on_late is not None
    joined = call.native.by_position(call.with_reading(compared), names, keeps_late, reads_rows, listener)
    return joined, [frame or ArrowFrame(pa.table(joined.read[side])) for side, frame in enumerate(frames)]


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
    table, runs, frames = pa.table(joined.table), joined.runs, [a, b]
    rows = [None if pa.types.is_null(column.type) else _whole(column) for column in table.columns[:2]]

    pieces = []
    for source, places in runs:
        if source == "key":
            pieces.append(a.key(Key(places[0], places[1], table.column(places[2])), b, rows))
        elif source == "computed":
            pieces.append(a.adopt(table.select(places)))
        elif source == "A" or isinstance(a, type(b)):
            side = "AB".index(source)
            pieces.append(frames[side].take(places, rows[side]))
        else:
            pieces.append(a.adopt(taken_as_arrow(b, places, rows[1])))

    labels = pa.table(joined.names).column(0)
    # A label that is no text stays as it is, unless it has taken a suffix. An interpolated column keeps B's.
    if a.labels != a.names or b.labels != b.names:
        by_name = [dict(zip(frame.names, frame.labels, strict=True)) for frame in frames]
        sides = [
            source not in ("A", "key")
            for source, places in runs
            for _ in places[: 1 if source == "key" else None]
        ]
        labels = [by_name[side].get(name, name) for side, name in zip(sides, labels.to_pylist(), strict=True)]
    return a.assemble(pieces, labels)
