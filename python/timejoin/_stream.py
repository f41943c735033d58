"""Joins that take readers and give a reader."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from . import _timejoin
from ._inputs import is_a, to_reader, with_times_from_indexes
from ._joins import Kind
from ._options import OnLate, as_text
from ._reading import locations, zone_of_the_run
from ._warnings import Guesses, warn, warn_of_late_rows


@dataclass(frozen=True)
class SideCounts:
    """One input's rows by status. When the join has ended, the five add up to `rows`."""

    rows: int
    invalid: int
    late: int
    matched: int
    overflow: int
    unmatched: int


@dataclass(frozen=True)
class Counts:
    """What has become of a join's rows so far."""

    pairs: int
    a: SideCounts
    b: SideCounts
    doubtful_pairs: int | None = None
    """With `candidates`, the pairs in which a row had another candidate too."""


class JoinStream:
    """A running join, from `stream_join`. Iterate over it for Arrow record batches."""

    def __init__(
        self, running: _timejoin.Running, guesses: Guesses, on_late: OnLate | None, options: dict[str, Any]
    ) -> None:
        import pyarrow as pa

        self._running = running
        self._guesses = guesses
        self._on_late = on_late
        self._options = options
        self._watches_for_late_rows = on_late is None
        self._has_ended = False
        self.schema: Any = pa.table(running.empty()).schema

    @property
    def counts(self) -> Counts:
        """The pairs, and each side's rows by status."""
        pairs, a, b, doubtful = self._running.counts()
        return Counts(pairs, SideCounts(*a), SideCounts(*b), doubtful)

    def __iter__(self) -> JoinStream:
        return self

    def __next__(self) -> Any:
        import pyarrow as pa

        while event := self._running.next_event():
            rows, late = event
            self._tell()
            if late is None:
                return pa.RecordBatchReader.from_stream(rows).read_next_batch()
            if self._on_late is not None:
                self._on_late(*late, pa.table(rows))
        self._tell()
        counts, has_ended, self._has_ended = self.counts, self._has_ended, True
        if not has_ended and counts.a.rows and counts.b.rows and not counts.a.matched:
            warn("no row matched; a join of whole frames would give the likely cause")
        raise StopIteration

    def _tell(self) -> None:
        self._guesses.tell()
        if self._watches_for_late_rows:
            self._watches_for_late_rows = not warn_of_late_rows(self._running.counts()[1:3], self._options)

    def read_all(self) -> Any:
        """The rest of the result, as an Arrow table."""
        import pyarrow as pa

        return pa.Table.from_batches(list(self), self.schema)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        return pa.RecordBatchReader.from_batches(self.schema, self).__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        """Stop the join, and free its state and spill files."""
        self._has_ended = True
        self._running.close()

    def __enter__(self) -> JoinStream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def stream_join(
    kind: Kind,
    a: Any,
    b: Any,
    *,
    live: bool | None = None,
    memory_limit: int | str | None = 2**30,
    on_late: OnLate | None = None,
    **options: Any,
) -> JoinStream:
    """Join inputs that are larger than memory, or live. Rows leave as they become final.

    Parameters
    ----------
    kind
        The join: "window", "interval", "temporal", "tumbling" or "aggregate".
    a, b
        Any inputs that `window_join` takes. All their columns go through Arrow.
    live : optional
        Whether the inputs count as unbounded. By default one does if it has `sorted` or `lateness`, or is
        taken in "stream" order. Any other is read to its end and sorted.
    memory_limit : default 1 GiB
        Past this the join spills to disk: bytes, text such as "256M", or None for no limit.
    on_late : optional
        Called as on_late(side, reason, table) with late and overflowed rows, on the thread that reads the
        result. Without it they cause a warning.
    **options
        Those of the join of that kind, with the same defaults: see `help(timejoin.window_join)`.

    Returns
    -------
        A `JoinStream`, which yields Arrow record batches.
    """
    import pyarrow as pa

    if isinstance(memory_limit, bool):
        raise TypeError(f"`memory_limit` cannot be {memory_limit}")
    limit = None if memory_limit is None else _timejoin.parse_size(str(memory_limit))
    if a is None or b is None:
        raise TypeError("an input cannot be None")
    paths, given = locations(a, b, options), with_times_from_indexes([a, b], options)
    are_live = [_streams(side, options) if live is None else live for side in ("a_", "b_")]
    readers = _readers([None if path else one for path, one in zip(paths, given, strict=True)])

    sources = [
        path or _timejoin.Feed(pa.Table.from_batches([], reader.schema))
        for path, reader in zip(paths, readers, strict=True)
    ]
    inputs = list(zip(sources, are_live, strict=True))
    zone = zone_of_the_run(options)
    running = _timejoin.Running(kind, inputs, as_text(options), on_late is not None, limit, zone)
    for reader, source in zip(readers, sources, strict=True):
        if isinstance(source, _timejoin.Feed):
            threading.Thread(target=_pump, args=(reader, source), daemon=True).start()
    return JoinStream(running, Guesses(paths), on_late, options)


def _streams(side: str, options: dict[str, Any]) -> bool:
    asked = (options.get(side + name, options.get(name)) for name in ("sorted", "lateness"))
    return (
        any(value is not None and value is not False for value in asked) or options.get("order") == "stream"
    )


def _readers(inputs: Sequence[Any]) -> list[Any]:
    """Readers that do not take rows from each other. A path's place holds None."""
    a, b = inputs
    if a is b and (isinstance(a, Iterator) or is_a(a, "pyarrow", "RecordBatchReader")):
        raise ValueError("one reader cannot be both sides, as each would get only some of its rows: give two")
    # A DuckDB connection ends one result when it starts the next, and relations do not say which is theirs.
    if all(is_a(given, "duckdb", "DuckDBPyRelation") for given in inputs):
        return [_spooled(to_reader(a)), to_reader(b)]
    # A stream of our own is read directly, which keeps the type of its exceptions.
    return [given if given is None or isinstance(given, JoinStream) else to_reader(given) for given in inputs]


def _spooled(reader: Any) -> Any:
    """The same batches, from a temporary file."""
    import pyarrow as pa

    def batches() -> Iterator[Any]:
        with tempfile.TemporaryFile() as copy:
            with pa.ipc.new_stream(copy, reader.schema) as writer:
                for batch in reader:
                    writer.write(batch)
            yield None
            copy.seek(0)
            yield from pa.ipc.open_stream(copy)

    # The generator owns the file, and has written it by its first step.
    copied = batches()
    next(copied)
    return pa.RecordBatchReader.from_batches(reader.schema, copied)


def _pump(reader: Any, feed: _timejoin.Feed) -> None:
    try:
        if all(feed.push(batch) for batch in reader):
            feed.end(None)
    except BaseException as error:
        feed.end(error)
