"""A join of a Polars `LazyFrame`, as a source that Polars runs when its query is collected.

The inputs stream through the join, for just the columns that the query needs. The result has the rows, the
order and the types that the join of the collected frames would have.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from . import _positions
from ._arrow import ArrowFrame
from ._call import JoinCall
from ._frame import Frame, Key
from ._inputs import frames_of
from ._polars import PolarsFrame, check_streams
from ._sources import Source, of_query, source_of
from ._stream import JoinStream

MEMORY_LIMIT = "256M"
"""The default. Without one, the result would wait for its order in memory."""


def lazy_join(call: JoinCall) -> pl.LazyFrame:
    check_streams()
    call.native.check()
    join = _LazyJoin(call)
    return register_io_source(join.scan, schema=lambda: join.schema)


class _LazyJoin:
    def __init__(self, call: JoinCall) -> None:
        self._call = call
        inputs = call.without_paths()
        self._inputs = [given.lazy() if isinstance(given, pl.DataFrame) else given for given in inputs]

    @cached_property
    def _other_b(self) -> Source | None:
        """B, if it is neither a path nor from Polars."""
        b = self._inputs[1]
        return None if b is None or isinstance(b, pl.LazyFrame) else source_of(b, copies=True)

    @cached_property
    def _schemas(self) -> list[pl.Schema | None]:
        return [it.collect_schema() if isinstance(it, pl.LazyFrame) else None for it in self._inputs]

    @cached_property
    def schema(self) -> pl.Schema:
        empty: list[Frame | None] = [
            None if schema is None else _Outline(pl.DataFrame(schema=schema)) for schema in self._schemas
        ]
        if self._other_b:
            empty[1] = ArrowFrame(self._other_b.example().read_all())
        return pl.Schema(_positions.outline(self._call, empty).schema)

    def scan(
        self, columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        """`rows` counts those before the predicate."""
        wanted = self.schema.names() if columns is None else columns
        tested = [] if predicate is None else predicate.meta.root_names()
        # A frame without any column would not know its length.
        needed = [name for name in self.schema if name in wanted or name in tested] or self.schema.names()[:1]
        types = {name: self.schema[name] for name in needed}
        for batch in self._streamed(needed) if self._can_stream() else self._collected(needed):
            batch = batch.cast(types)  # type: ignore[arg-type]
            if rows is not None:
                batch, rows = batch.head(rows), rows - batch.height
            batch = batch if predicate is None else batch.filter(predicate)
            yield batch.select(map(_named, wanted)) if wanted else batch
            if rows is not None and rows <= 0:
                return

    def _can_stream(self) -> bool:
        """Whether every column would come back from the stream as it went in."""
        dtypes = [list((schema or {}).values()) for schema in self._schemas]
        has_zoneless = [any(map(_is_zoneless, own)) for own in dtypes]
        if other := self._other_b:
            has_zoneless[1] = any(pa.types.is_timestamp(own) and own.tz is None for own in other.schema.types)
        is_placed = ["timezone" in dict(reading) for reading in self._call.reading]
        has_placed_times = any(map(all, zip(has_zoneless, is_placed, strict=True)))
        return not has_placed_times and all(map(_crosses_whole, dtypes[0] + dtypes[1]))

    def _streamed(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        def to_arrow(rows: pl.DataFrame) -> Any:
            # At this level, text crosses without a copy.
            return rows.to_arrow(compat_level=pl.CompatLevel.newest())

        sources = [of_query(it, to_arrow) if isinstance(it, pl.LazyFrame) else None for it in self._inputs]
        sources[1] = sources[1] or self._other_b
        with JoinStream(self._call, sources, columns=columns, is_in_row_order=True) as stream:
            for batch in stream._start()._batches_and_pauses():
                if batch is None:
                    # Polars heeds Ctrl-C only between two frames.
                    yield pl.DataFrame(schema={name: self.schema[name] for name in columns})
                else:
                    # A field may still have Polars' note of the categories that it had.
                    yield pl.DataFrame(list(map(pl.Series, columns, batch.columns)))

    def _collected(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        a, b = self._inputs
        if other := self._other_b:
            b = pa.Table.from_batches(other.read(list(range(len(other.schema)))), other.schema)
        result, _ = _positions.join(self._call, frames_of([a, b]))
        yield result.select(map(_named, columns))


class _Outline(PolarsFrame):
    """A frame without rows that stands for one with any."""

    def key(self, key: Key, b: Frame, rows: Any) -> Any:
        """Nobody knows yet whether B's keys are all among the categories of A's `Enum`."""
        own = self.columns[key.a_place].dtype
        is_shared = isinstance(b, PolarsFrame) and b.columns[key.b_place].dtype == own
        if isinstance(own, pl.Enum) and not is_shared:
            return [pl.Series(dtype=pl.String)]
        return super().key(key, b, rows)


def _named(column: str) -> pl.Expr:
    """`pl.col` would take some names for patterns."""
    return pl.selectors.by_name(column)


def _is_zoneless(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Datetime) and dtype.time_zone is None


def _crosses_whole(dtype: Any, is_nested: bool = False) -> bool:
    if isinstance(dtype, pl.List | pl.Array):
        return _crosses_whole(dtype.inner, is_nested=True)
    if isinstance(dtype, pl.Struct):
        return all(_crosses_whole(field.dtype, is_nested=True) for field in dtype.fields)
    if isinstance(dtype, pl.Enum | pl.Categorical):
        return not is_nested
    is_plain = isinstance(dtype, pl.String | pl.Binary | pl.Boolean | pl.Null) or dtype.is_temporal()
    return bool(is_plain or (dtype.is_numeric() and not str(dtype).endswith("Int128")))
