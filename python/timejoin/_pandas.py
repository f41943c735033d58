"""pandas frames."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ._frame import Frame, Key, Rows
from ._pandas_arrow import from_arrow, in_categories_of, to_arrow
from ._pandas_rows import (
    FEW_COLUMNS,
    as_numpy,
    side_by_side,
    some_columns,
    taken,
    taken_apart,
    taken_together,
)


class PandasFrame:
    """A piece is a list of columns, each an array or a series, and of frames of further columns."""

    def __init__(self, frame: Any) -> None:
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self.frame = frame.reset_index(level=levels) if levels else frame
        columns = self.frame.columns
        self.labels: list[Any] = columns.tolist()
        is_text = columns.inferred_type == "string" and not columns.hasnans
        self.names: list[str] = self.labels if is_text else list(map(str, self.labels))

    @cached_property
    def _all_columns(self) -> list[Any]:
        return [column for _, column in self.frame.items()]

    def _column(self, place: int) -> Any:
        if len(self.names) <= FEW_COLUMNS:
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
        if len(places) <= FEW_COLUMNS:
            return taken_apart([self._column(place) for place in places], rows)
        return taken_together(some_columns(self.frame, places), rows)

    def adopt(self, table: Any) -> Any:
        return [from_arrow(column) for column in table.columns]

    def key(self, key: Key, b: Frame, rows: Sequence[Rows]) -> Any:
        own = self._column(key.a_place)
        other = b._column(key.b_place) if isinstance(b, PandasFrame) else None
        if other is None or _type_of_values(own) != _type_of_values(other):
            return [from_arrow(key.values, own.dtype)]

        # Arrow would not give back periods or intervals.
        in_a, in_b = as_numpy(rows[0], len(own)), as_numpy(rows[1], len(other))
        parts = [_plain(own.take(in_a[in_a >= 0])), _plain(other.take(in_b[in_a < 0]))]
        values = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        return [in_categories_of(own.dtype, values) if isinstance(own.dtype, pd.CategoricalDtype) else values]

    def assemble(self, pieces: Sequence[Any], labels: Sequence[Hashable]) -> Any:
        frame = side_by_side([part for piece in pieces for part in piece])
        given: Any = labels
        is_arrow = isinstance(given, pa.ChunkedArray)
        frame.columns = pd.Index(given.to_pandas().array if is_arrow else given, tupleize_cols=False)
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


def _type_of_values(column: Any) -> str:
    values = column.dtype.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    is_objects = pd.api.types.is_object_dtype(values.dtype)
    return f"objects: {pd.api.types.infer_dtype(values)}" if is_objects else repr(values.dtype)


def _plain(column: Any) -> Any:
    """A categorical column's values."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    categories, codes = column.dtype.categories, column.array.codes.astype(np.int64)
    values = taken(pd.Series(categories, dtype=categories.dtype), codes, np.flatnonzero(codes < 0))
    return pd.Series(values, dtype=values.dtype)
