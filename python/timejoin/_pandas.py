"""pandas frames."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ._arrow import taken as taken_from_arrow
from ._frame import Frame, Key, Rows
from ._pandas_arrow import from_arrow, in_categories_of, to_arrow

# More columns than this are taken as a frame, which pandas does a block of them at a time.
_FEW_COLUMNS = 16
_MANY_ROWS = 200_000


class PandasFrame:
    """A piece is a list of columns, each an array or a series, and of frames of further columns."""

    def __init__(self, frame: Any) -> None:
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self.frame = frame.reset_index(level=levels) if levels else frame
        self.labels: list[Hashable] = self.frame.columns.tolist()
        columns = self.frame.columns
        is_text = columns.inferred_type == "string" and not columns.hasnans
        self.names: list[str] = self.labels if is_text else list(map(str, self.labels))  # type: ignore[assignment]

    @cached_property
    def _all_columns(self) -> list[Any]:
        return [column for _, column in self.frame.items()]

    def _column(self, place: int) -> Any:
        if len(self.names) <= _FEW_COLUMNS:
            return self._all_columns[place]
        # By its name it is found in half the time.
        is_named = self.names is self.labels and self.frame.columns.is_unique
        return self.frame[self.names[place]] if is_named else self.frame.iloc[:, place]

    def compared(self, places: Sequence[int]) -> Any:
        return self.to_arrow(places)

    def to_arrow(self, places: Sequence[int]) -> Any:
        columns = [to_arrow(self._column(place), self.names[place]) for place in places]
        return pa.Table.from_arrays(columns, [self.names[place] for place in places])

    def take(self, places: Sequence[int], rows: Rows) -> Any:
        if len(places) <= _FEW_COLUMNS:
            return _taken_apart([self._column(place) for place in places], rows)
        frame = self._some_columns(places)
        if rows is None or rows.null_count == 0 or all(map(_keeps_type, set(frame.dtypes.tolist()))):
            return [_taken_together(frame, rows)]

        piece: list[Any] = []
        keep_types = dict(zip(places, map(_keeps_type, frame.dtypes.tolist()), strict=True))
        for keeps_types, group in groupby(places, keep_types.get):
            run = list(group)
            if keeps_types and len(run) > _FEW_COLUMNS:
                piece.append(_taken_together(self._some_columns(run), rows))
            else:
                piece += _taken_apart([self._all_columns[place] for place in run], rows)
        return piece

    def _some_columns(self, places: Sequence[int]) -> Any:
        if places == range(len(self.names)):
            return self.frame
        indices = np.arange(places.start, places.stop) if isinstance(places, range) else np.array(places)
        return self.frame.take(indices, axis=1)

    def adopt(self, table: Any) -> Any:
        return [from_arrow(column) for column in table.columns]

    def key(self, key: Key, b: Frame, rows: Sequence[Rows]) -> Any:
        own = self._column(key.a_place)
        other = b._column(key.b_place) if isinstance(b, PandasFrame) else None
        if other is None or _type_of_values(own) != _type_of_values(other):
            return [from_arrow(key.values, own.dtype)]

        # Arrow would not give back periods or intervals.
        in_a, in_b = _numpy(rows[0], len(own)), _numpy(rows[1], len(other))
        parts = [_plain(own.take(in_a[in_a >= 0])), _plain(other.take(in_b[in_a < 0]))]
        values = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        return [in_categories_of(own.dtype, values) if isinstance(own.dtype, pd.CategoricalDtype) else values]

    def assemble(self, pieces: Sequence[Any], labels: Sequence[Hashable]) -> Any:
        frames: list[Any] = []
        parts = (part for piece in pieces for part in piece)
        for are_frames, group in groupby(parts, lambda part: part.ndim == 2):
            run = list(group)
            frames += run if are_frames else [pd.DataFrame(dict(enumerate(map(_as_it_is, run))), copy=False)]
        frame = frames[0] if len(frames) == 1 else pd.concat(frames, axis=1, ignore_index=True)
        is_arrow = isinstance(labels, pa.ChunkedArray)
        frame.columns = pd.Index(labels.to_pandas() if is_arrow else labels, tupleize_cols=False)  # type: ignore[attr-defined]
        return frame


def time_in_index(frame: Any, time: object) -> tuple[Any, Hashable]:
    """The frame, and the name of its DatetimeIndex if that is to be the time. An unnamed one is `time`."""
    if not isinstance(frame.index, pd.DatetimeIndex):
        return frame, None
    if frame.index.name is not None:
        return frame, frame.index.name if time is None else None
    if "time" in frame.columns and time is None:
        raise ValueError(
            "both the index and the column 'time' could be the time: give `time`, or name the index"
        )
    if "time" in frame.columns or time not in (None, "time"):
        return frame, None
    return frame.rename_axis("time"), "time"


def _numpy(rows: Rows, count: int = 0) -> Any:
    """`count` is the frame's length."""
    if rows is None or len(rows) == 0:
        return np.arange(count if rows is None else 0)
    return np.frombuffer(rows.buffers()[1], np.int64, len(rows), 8 * rows.offset)


def _holds_null(dtype: Any) -> bool:
    """Whether pandas fills in an absent row as `_taken` does."""
    return not (isinstance(dtype, np.dtype) and dtype.kind in "iubO")


def _keeps_type(dtype: Any) -> bool:
    """Whether a column can gain an absent row as part of a frame."""
    return _holds_null(getattr(dtype, "subtype", dtype))


def _values(column: Any) -> Any:
    return column.values if isinstance(column.dtype, np.dtype) else column.array


def _taken(column: Any, positions: Any, has_absent: bool) -> Any:
    values = _values(column)
    if isinstance(column.dtype, pd.ArrowDtype):
        rows = pa.array(positions, pa.int64(), mask=positions < 0)
        return pd.arrays.ArrowExtensionArray(taken_from_arrow(pa.array(values), rows))
    if not has_absent:
        return values.take(positions)
    if isinstance(column.dtype, pd.SparseDtype) and not _holds_null(column.dtype.subtype):
        # As floats, integers would lose digits.
        values = values.astype(pd.SparseDtype(object, values.fill_value))
    if _holds_null(column.dtype):
        return pd.api.extensions.take(values, positions, allow_fill=True)
    taken = values.take(positions) if len(values) else np.zeros(len(positions), values.dtype)
    if values.dtype.kind in "iu":
        return pd.arrays.IntegerArray(taken, positions < 0)
    taken = taken.astype(object)
    taken[positions < 0] = None
    return taken


def _taken_apart(columns: Sequence[Any], rows: Rows) -> list[Any]:
    if rows is None:
        # Where pandas copies on write, a long column is best left to that.
        return [it.reset_index(drop=True) if len(it) > _MANY_ROWS else _values(it).copy() for it in columns]
    take = partial(_taken, positions=_numpy(rows), has_absent=rows.null_count > 0)
    if len(rows) <= _MANY_ROWS or len(columns) < 2:
        return list(map(take, columns))
    with ThreadPoolExecutor(min(len(columns), os.cpu_count() or 1)) as threads:
        return list(threads.map(take, columns))


def _taken_together(frame: Any, rows: Rows) -> Any:
    if rows is None:
        return frame.reset_index(drop=True)
    if rows.null_count:
        # Only labels can be absent, so they must be the positions.
        is_numbered = isinstance(frame.index, pd.RangeIndex) and (frame.index.start, frame.index.step) == (
            0,
            1,
        )
        frame = (frame if is_numbered else frame.reset_index(drop=True)).reindex(_numpy(rows))
    else:
        frame = frame.take(_numpy(rows))
    frame.index = pd.RangeIndex(len(frame))
    return frame


def _type_of_values(column: Any) -> str:
    values = column.dtype.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    is_objects = pd.api.types.is_object_dtype(values.dtype)
    return f"objects: {pd.api.types.infer_dtype(values)}" if is_objects else repr(values.dtype)


def _plain(column: Any) -> Any:
    """A categorical column's values."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    categories, codes = column.dtype.categories, column.array.codes.astype(np.int64)
    values = _taken(pd.Series(categories, dtype=categories.dtype), codes, bool((codes < 0).any()))
    return pd.Series(values, dtype=values.dtype)


def _as_it_is(column: Any) -> Any:
    """pandas would look for a narrower type in an array of objects."""
    is_objects = isinstance(column, np.ndarray) and column.dtype == object
    return pd.Series(column, dtype=object, copy=False) if is_objects else column
