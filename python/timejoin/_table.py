"""A join as a table of another engine, which runs it afresh for each query."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _timejoin
from ._call import JoinCall
from ._options import Kind
from ._stream import JoinStream, call_of_stream, start_pump

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._keywords import StreamKeywords


class JoinTable:
    """A join that has not run yet, from `table`. It can be read any number of times."""

    def __init__(self, call: JoinCall) -> None:
        from ._sources import sources_of

        call.native.check()
        self._call = call
        self._sources = sources_of(call.without_paths(), rereads=True)
        with JoinStream(call, self._sources) as planned:
            self.schema: Any = planned.schema

    def _batches(self, columns: list[str]) -> Iterator[Any]:
        with JoinStream(self._call, self._sources, columns=columns) as stream:
            if stream.schema.types != [self.schema.field(name).type for name in columns]:
                raise ValueError("the types of an input have changed: call `timejoin.table` again")
            yield from stream._start()

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        reader = pa.RecordBatchReader.from_batches(self.schema, self._batches(self.schema.names))
        return reader.__arrow_c_stream__(requested_schema)

    def __datafusion_table_provider__(self, session: object = None) -> object:
        import pyarrow as pa

        # What the two libraries share has another layout in each major version, so a mismatch would crash.
        version = getattr(sys.modules.get("datafusion"), "__version__", "unknown")
        if version.split(".")[0] != str(_timejoin.DATAFUSION_MAJOR):
            raise RuntimeError(
                f"this timejoin works with datafusion {_timejoin.DATAFUSION_MAJOR}, but that package's "
                f"version is {version}: run `pip install 'datafusion=={_timejoin.DATAFUSION_MAJOR}.*'`, or "
                "pass the rows through Arrow, with `ctx.from_arrow(table, name)`"
            )

        def start(feed: _timejoin.Feed, columns: list[str]) -> None:
            start_pump(lambda: self._batches(columns), feed)

        return _timejoin.table_provider(pa.Table.from_batches([], self.schema), start)

    def __repr__(self) -> str:
        return f"JoinTable({', '.join(f'{field.name}: {field.type}' for field in self.schema)})"


def table(
    kind: Kind, a: Any, b: Any, *, memory_limit: int | str | None = 2**30, **options: Unpack[StreamKeywords]
) -> JoinTable:
    """A join as a table, for DataFusion's `register_table`, and for whatever reads an Arrow stream.

    Each query runs the join afresh, and gets its rows as they become final. One of DataFusion reads only the
    columns that it needs.

    Parameters
    ----------
    kind
        The join: "window", "interval", "temporal", "tumbling" or "aggregate".
    a, b
        Any inputs that `window_join` takes. Paths, datasets and `LazyFrame`s are read for each query.
        An input that can be read only once is copied to a temporary file now.
    memory_limit : default 1 GiB
        Past this the join spills to disk: bytes, text such as "256M", or None for no limit.
    **options
        Those of the join of that kind, with the same defaults: see `help(timejoin.window_join)`.
    """
    return JoinTable(call_of_stream(kind, a, b, {**options, "memory_limit": memory_limit}))
