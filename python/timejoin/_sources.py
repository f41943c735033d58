"""Inputs that are read batch by batch, for just the columns that a query wants."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from ._frame import is_a
from ._inputs import is_lazy, own_frame, to_reader, to_table

_BATCH_ROWS = 1 << 16


class Source:
    """`read` takes the places of some columns, and gives batches of those."""

    def __init__(self, schema: Any, read: Callable[[list[int]], Iterable[Any]], first: Any = None) -> None:
        self.schema, self.read = schema, read
        self._empty = [] if first is None else [first.slice(0, 0)]

    def example(self) -> Any:
        """No rows, but the order of any ordered categories, if a first batch has shown it."""
        return pa.RecordBatchReader.from_batches(self.schema, self._empty)


def sources_of(inputs: Sequence[Any], rereads: bool) -> list[Source | None]:
    """Sources that take no rows from each other. A path's place holds None.

    If the caller `rereads` them, one that can be read only once is copied to a temporary file now.
    """
    a, b = inputs
    if a is b and rereads:
        return [None if a is None else source_of(a, copies=True)] * 2
    if a is b and (isinstance(a, Iterator) or is_a(a, "pyarrow", "RecordBatchReader")):
        raise ValueError("one reader cannot be both sides, as each would get only some of its rows: give two")
    # A DuckDB connection ends one result when it starts the next, and relations do not say which is theirs.
    share_connection = all(is_a(given, "duckdb", "DuckDBPyRelation") for given in inputs)
    copies = [rereads or share_connection, rereads]
    return [
        None if given is None else source_of(given, copy) for given, copy in zip(inputs, copies, strict=True)
    ]


def source_of(given: Any, copies: bool) -> Source:
    if is_lazy(given):
        from ._polars import PolarsFrame, check_streams

        check_streams()
        return of_query(given, lambda rows: to_table(PolarsFrame(rows)))
    if frame := own_frame(given):
        return of_table(to_table(frame))
    if is_a(given, "pyarrow.dataset", "Dataset"):
        names = given.schema.names
        return Source(given.schema, lambda places: given.to_batches(columns=[names[at] for at in places]))
    # A stream of our own is read directly, which keeps the type of its exceptions.
    reader = given if is_a(given, "timejoin", "JoinStream") else to_reader(given)
    return _copied(reader) if copies else Source(reader.schema, lambda places: _selected(reader, places))


def of_table(table: Any) -> Source:
    batches = table.to_batches(_BATCH_ROWS)
    return Source(table.schema, lambda places: _selected(batches, places), next(iter(batches), None))


def of_query(query: Any, to_arrow: Callable[[Any], Any]) -> Source:
    """A Polars `LazyFrame`, which is run afresh for each reading."""
    import polars as pl

    empty = pl.DataFrame(schema=query.collect_schema())

    def read(places: list[int]) -> Iterator[Any]:
        for rows in query.select(pl.nth(places)).collect_batches():
            yield from to_arrow(rows).to_batches(_BATCH_ROWS)

    # Even the empty array of an `Enum` has all of its categories.
    table = to_arrow(empty)
    first = pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
    return Source(table.schema, read, first)


def _selected(batches: Iterable[Any], places: list[int]) -> Iterator[Any]:
    return (batch.select(places) for batch in batches)


def _copied(reader: Any) -> Source:
    """The same batches, from a temporary file that lasts as long as the source."""
    descriptor, path = tempfile.mkstemp(prefix="timejoin-", suffix=".arrows")

    def read(places: list[int]) -> Iterator[Any]:
        with pa.OSFile(path) as copy:
            yield from _selected(pa.ipc.open_stream(copy), places)

    weakref.finalize(read, _remove, path, os.getpid())
    with open(descriptor, "wb") as file, pa.ipc.new_stream(file, reader.schema) as writer:
        for batch in reader:
            writer.write(batch)
    return Source(reader.schema, read)


def _remove(path: str, owner: int) -> None:
    """A forked child must leave it to its parent."""
    if os.getpid() == owner:
        os.remove(path)
