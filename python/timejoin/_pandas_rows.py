"""Takes rows of pandas columns by position, so that each keeps its type as far as an absent row allows."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ._arrow import taken as taken_from_arrow
from ._frame import Rows

FEW_COLUMNS = 16
"""More are taken as a frame."""
_MANY_ROWS = 200_000
_MANY_VALUES = 1 << 16
"""Fewer are copied at once. More are left to pandas, which from version 3 copies them when one is written."""
_KEPT = object()


def as_numpy(rows: Rows, count: int = 0) -> Any:
    """`count` is the frame's length."""
    if rows is None or len(rows) == 0:
        return np.arange(count if rows is None else 0)
    return np.frombuffer(rows.buffers()[1], np.int64, len(rows), 8 * rows.offset)


def taken(column: Any, positions: Any, absent: Any) -> Any:
    """`absent` holds the places among the positions that have -1."""
    values = _values(column)
    if isinstance(column.dtype, pd.ArrowDtype):
        rows = pa.array(positions, pa.int64(), mask=positions < 0)
        return pd.arrays.ArrowExtensionArray(taken_from_arrow(pa.array(values), rows))
    if isinstance(column.dtype, np.dtype):
        # numpy's own `take` would first copy the positions, since they cannot be written to.
        rows = values[positions] if len(values) else np.zeros(len(positions), values.dtype)
        return _with_absent(rows[np.newaxis], absent)[0] if len(absent) else rows
    if len(absent) == 0:
        return values.take(positions)
    if not _keeps_type(column.dtype):
        # As floats, sparse integers would lose digits.
        values = values.astype(pd.SparseDtype(object, values.fill_value))
    return values.take(positions, allow_fill=True)


def taken_apart(columns: Sequence[Any], rows: Rows) -> list[Any]:
    if rows is None:
        return [it.reset_index(drop=True) if len(it) > _MANY_VALUES else _values(it).copy() for it in columns]
    take = partial(taken, positions=as_numpy(rows), absent=_absent(rows))
    if len(rows) <= _MANY_ROWS or len(columns) < 2:
        return list(map(take, columns))
    with ThreadPoolExecutor(min(len(columns), os.cpu_count() or 1)) as threads:
        return list(threads.map(take, columns))


def taken_together(frame: Any, rows: Rows) -> list[Any]:
    """For many columns. pandas takes a block of them at a time, but would fill in integers with floats."""
    if rows is None:
        return [(frame if frame.size > _MANY_VALUES else frame.copy()).reset_index(drop=True)]
    dtypes = frame.dtypes.tolist() if rows.null_count else []
    changing = {dtype for dtype in set(dtypes) if not _keeps_type(dtype)}
    if not changing:
        return [_taken_by_pandas(frame, rows)]

    # There is a group for each type that changes, and one for all columns that keep theirs.
    groups: dict[Any, list[int]] = defaultdict(list)
    for place, dtype in enumerate(dtypes):
        groups[dtype if dtype in changing else _KEPT].append(place)
    parts = []
    for dtype, places in groups.items():
        if dtype is _KEPT:
            parts.append(_taken_by_pandas(some_columns(frame, places), rows))
        elif isinstance(dtype, np.dtype) and len(places) > FEW_COLUMNS and len(frame):
            block = some_columns(frame, places).to_numpy().T
            parts += _with_absent(block.take(as_numpy(rows), axis=1), _absent(rows))
        else:
            parts += taken_apart([frame.iloc[:, place] for place in places], rows)
    order = list(chain.from_iterable(groups.values()))
    return parts if order == sorted(order) else [side_by_side(parts).take(np.argsort(order), axis=1)]


def some_columns(frame: Any, places: Sequence[int]) -> Any:
    if isinstance(places, range):
        is_all = len(places) == frame.shape[1]
        return frame if is_all else frame.take(np.arange(places.start, places.stop), axis=1)
    return frame.take(np.array(places), axis=1)


def side_by_side(parts: Sequence[Any]) -> Any:
    """One frame from columns and frames that are equally long. Its labels mean nothing."""
    frames: list[Any] = []
    for are_frames, group in groupby(parts, lambda part: part.ndim == 2):
        run = list(group)
        frames += run if are_frames else [pd.DataFrame(dict(enumerate(map(_as_it_is, run))), copy=False)]
    return frames[0] if len(frames) == 1 else pd.concat(frames, axis=1, ignore_index=True)


def _absent(rows: Rows) -> Any:
    return np.flatnonzero(as_numpy(rows) < 0) if rows.null_count else ()


def _keeps_type(dtype: Any) -> bool:
    """Whether pandas fills an absent row as `taken` does. It would give objects NaN, and not None."""
    dtype = dtype.subtype if isinstance(dtype, pd.SparseDtype) else dtype
    return not (isinstance(dtype, np.dtype) and dtype.kind in "iubO")


def _values(column: Any) -> Any:
    return column.values if isinstance(column.dtype, np.dtype) else column.array


def _with_absent(block: Any, absent: Any) -> list[Any]:
    """A column for each row of a numpy array, which may be changed."""
    if block.dtype.kind in "iu":
        masks = np.zeros(block.shape, bool)
        masks[:, absent] = True
        return list(map(pd.arrays.IntegerArray, block, masks))
    if block.dtype.kind not in "fcmM":
        block = block.astype(object, copy=False)
    # numpy makes that NaN or NaT.
    block[:, absent] = None
    return list(block)


def _taken_by_pandas(frame: Any, rows: Rows) -> Any:
    if rows.null_count:
        # Only a label can be absent, so the labels must be the positions.
        index = frame.index
        is_numbered = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
        frame = (frame if is_numbered else frame.reset_index(drop=True)).reindex(as_numpy(rows))
    else:
        frame = frame.take(as_numpy(rows))
    frame.index = pd.RangeIndex(len(frame))
    return frame


def _as_it_is(column: Any) -> Any:
    """pandas would look for a narrower type in an array of objects."""
    is_objects = isinstance(column, np.ndarray) and column.dtype == object
    return pd.Series(column, dtype=object, copy=False) if is_objects else column
