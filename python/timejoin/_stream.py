"""Joins that take readers and give a reader."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _timejoin
from ._call import JoinCall
from ._flags import OF_JOBS, WRITING, refuse
from ._options import Kind
from ._summary import Summary, summary_of
from ._warnings import warn, warn_of_late_rows

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._keywords import StreamKeywords
    from ._sources import Source


class JoinStream:
    """A running join, from `stream_join`. Iterate over it for Arrow record batches."""

    def __init__(
        self,
        call: JoinCall,
        sources: Sequence[Source | None],
        *,
        live: bool | None = False,
        columns: list[str] | None = None,
        is_in_row_order: bool = False,
    ) -> None:
        """Plans the join. No source is read before `_start`."""
        import pyarrow as pa

        are_live = [_streams(side, call.options) if live is None else live for side in ("a_", "b_")]
        self._sources = sources
        self._feeds = [
            None if source is None else _timejoin.Feed(source.example(), is_live)
            for source, is_live in zip(sources, are_live, strict=True)
        ]
        self._call, self._messages = call, call.messages()
        self._running = call.native.stream(
            call.with_reading(self._feeds),
            live,
            call.on_late is not None,
            columns,
            is_in_row_order,
            self._messages.listener,
        )
        self._watches_for_late_rows = call.on_late is None
        self._has_ended = False
        # The join has one wait for its next rows, so threads take turns. `on_late` may read too.
        self._reading = threading.RLock()
        self.schema: Any = pa.table(self._running.empty()).schema

    def _start(self) -> JoinStream:
        for source, feed in zip(self._sources, self._feeds, strict=True):
            if source and feed and (places := feed.columns()) is not None:
                start_pump(partial(source.read, places), feed)
        return self

    @property
    def counts(self) -> Summary:
        """The pairs, and each side's rows by status, so far."""
        return summary_of(self._running.report(), self._has_ended)

    def __iter__(self) -> JoinStream:
        return self

    def __next__(self) -> Any:
        with self._reading:
            return next(batch for batch in self._batches_and_pauses() if batch is not None)

    def _batches_and_pauses(self) -> Iterator[Any]:
        """It gives None whenever no row has come for a while."""
        import pyarrow as pa

        while event := self._running.next_event():
            rows, late = event
            self._tell()
            if late is None:
                yield next(iter(pa.RecordBatchReader.from_stream(rows)), None)
            elif self._call.on_late is not None:
                self._call.on_late(*late, pa.table(rows))
        has_ended, self._has_ended = self._has_ended, True
        self._tell()
        counts = self.counts
        if not has_ended and counts.a.rows and counts.b.rows and not counts.a.matched:
            warn("no row matched; a join of whole frames would give the likely cause")

    def _tell(self) -> None:
        self._messages.tell()
        if self._watches_for_late_rows:
            self._watches_for_late_rows = not warn_of_late_rows(self.counts, self._call.options)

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
    **options: Unpack[StreamKeywords],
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
    **options
        Those of the join of that kind, with the same defaults: see `help(timejoin.window_join)`.
        `on_late` is called on the thread that reads the result.

    Returns
    -------
        A `JoinStream`, which yields Arrow record batches.
    """
    from ._sources import sources_of

    call = call_of_stream(kind, a, b, {**options, "memory_limit": memory_limit})
    return JoinStream(call, sources_of(call.without_paths(), rereads=False), live=live)._start()


def call_of_stream(kind: str, a: Any, b: Any, keywords: dict[str, Any]) -> JoinCall:
    call = JoinCall(kind, a, b, keywords)
    refuse(
        call.flags, OF_JOBS | WRITING, f"is for a join that writes its rows: call {kind}_join with `output`"
    )
    return call


def _streams(side: str, options: dict[str, Any]) -> bool:
    asked = (options.get(side + name, options.get(name)) for name in ("sorted", "lateness"))
    return (
        any(value is not None and value is not False for value in asked) or options.get("order") == "stream"
    )


def start_pump(batches: Callable[[], Iterable[Any]], feed: _timejoin.Feed) -> None:
    """Pushes the batches into the feed, on a thread of their own, for as long as it wants them."""

    def pump() -> None:
        try:
            if all(feed.push(batch) for batch in batches()):
                feed.end(None)
        except BaseException as error:
            feed.end(error)

    threading.Thread(target=pump, daemon=True).start()
