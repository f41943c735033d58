"""SQL over frames and files."""

from __future__ import annotations

from datetime import tzinfo
from typing import Any

from . import _timejoin
from ._inputs import own_frame, to_frame, to_reader
from ._reading import location, zone_of_the_run
from ._warnings import Guesses


def sql(query: str, /, **tables: Any) -> Any:
    """Run one SQL statement, which may use the joins as functions, and `ASOF JOIN`.

    Parameters
    ----------
    query
        The statement.
    **tables
        Its tables by name, each any input that `window_join` takes. All their columns go through Arrow.
        A `timezone` that is text or a `tzinfo` is no table, but the zone of the whole statement.

    Returns
    -------
        The same kind of frame as the first table if that is from pandas or Polars, else an Arrow table.
    """
    import pyarrow as pa

    zoned = {"timezone": tables.pop("timezone")} if isinstance(tables.get("timezone"), str | tzinfo) else {}

    # What stands under two names is read only once, as a reader allows no more.
    distinct = {id(given): given for given in tables.values()}
    frames = {identity: own_frame(given) for identity, given in distinct.items()}
    sources: dict[int, object] = {}
    for identity, given in distinct.items():
        frame = frames[identity]
        rows = frame.to_arrow(range(len(frame.names))) if frame else given
        sources[identity] = location(given, zoned) or _timejoin.Batches(to_reader(rows))

    named = {name: sources[id(given)] for name, given in tables.items()}
    result = pa.table(_timejoin.sql(query, named, zone_of_the_run(zoned)))
    Guesses(sources.values()).tell()
    first = next(iter(frames.values()), None) or to_frame(result)
    return first.assemble([first.adopt(result)], result.column_names)
