"""Joins that take readers and give a reader."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any, Literal

from . import _frames, _timejoin
from ._options import OnLate, as_text, with_tables
from ._warnings import Guesses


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


class JoinStream:
    """A running join, from `stream_join`. Iterate over it for Arrow record batches."""

    def __init__(self, running: _timejoin.Running, guesses: Guesses) -> None:
        import pyarrow as pa

        self._running = running
        self._guesses = guesses
        self.schema: Any = pa.table(running.empty()).schema

    @property
    def counts(self) -> Counts:
        """The pairs, and each side's rows by status."""
        pairs, a, b = self._running.counts()
        return Counts(pairs, SideCounts(*a), SideCounts(*b))

    def __iter__(self) -> JoinStream:
        return self

    def __next__(self) -> Any:
        import pyarrow as pa

        batch = self._running.next_batch()
        self._guesses.tell()
        if batch is None:
            raise StopIteration
        return pa.RecordBatchReader.from_stream(batch).read_next_batch()

    def read_all(self) -> Any:
        """The rest of the result, as an Arrow table."""
        import pyarrow as pa

        return pa.Table.from_batches(list(self), self.schema)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        return pa.RecordBatchReader.from_batches(self.schema, self).__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        """Stop the join, and free its state and spill files."""
        self._running.close()

    def __enter__(self) -> JoinStream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def stream_join(
    kind: Literal["window", "interval", "temporal", "tumbling"],
    a: Any,
    b: Any,
    *,
    live: bool | None = None,
    memory_limit: int | None = 2**30,
    on_late: OnLate | None = None,
    **options: Any,
) -> JoinStream:
    """Join readers that are larger than memory, or live. `options` are those of the join of that `kind`.

    Rows leave as they become final. An input that has `sorted` or `lateness`, or is taken in `stream`
    order, counts as unbounded unless `live` says otherwise. Any other is sorted, on disk once the join
    holds `memory_limit` bytes.
    """
    import pyarrow as pa

    inputs: list[tuple[object, bool]] = []
    pumps = []
    for side, given in (("a_", a), ("b_", b)):
        source = _frames.to_input(given)
        if not isinstance(source, _timejoin.Location):
            # A reader of pyarrow's own is read directly, which keeps the type of its exceptions.
            is_own = isinstance(source, pa.RecordBatchReader | JoinStream)
            reader: Any = source if is_own else pa.RecordBatchReader.from_stream(source)
            source = _timejoin.Feed(pa.Table.from_batches([], reader.schema))
            pumps.append(threading.Thread(target=_pump, args=(reader, source), daemon=True))
        asked = (options.get(side + name, options.get(name)) for name in ("sorted", "lateness"))
        streams = any(value is not None and value is not False for value in asked)
        inputs.append((source, (streams or options.get("order") == "stream") if live is None else live))
    running = _timejoin.start(kind, inputs, as_text(options), with_tables(on_late), memory_limit)
    for pump in pumps:
        pump.start()
    return JoinStream(running, Guesses(source for source, _ in inputs))


def _pump(reader: Any, feed: _timejoin.Feed) -> None:
    try:
        if all(feed.push(batch) for batch in reader):
            feed.end(None)
    except BaseException as error:
        feed.end(error)
