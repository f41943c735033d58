"""Jobs: queries that write to an output, and go on from a checkpoint."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import TYPE_CHECKING, Any

from . import _timejoin
from ._inputs import own_frame, to_reader
from ._options import Length, as_text
from ._reading import location, zone_of_the_run
from ._stream import SideCounts
from ._warnings import Lines

if TYPE_CHECKING:
    from _typeshed import StrPath


@dataclass(frozen=True)
class JobSummary:
    """What a job has done. Under a checkpoint it counts all runs together."""

    pairs: int
    a: SideCounts
    b: SideCounts
    doubtful_pairs: int | None
    """With `candidates`, the pairs in which a row had another candidate too."""
    waiting: int
    """The rows of both sides that have no status yet."""
    is_finished: bool


def run(
    query: str,
    /,
    *,
    output: StrPath,
    checkpoint: StrPath | None = None,
    finish: bool = False,
    follow: bool = False,
    accept_gap: bool = False,
    checkpoint_every: float | timedelta | None = None,
    late: StrPath | None = None,
    force: bool = False,
    event_time: Mapping[str, str] | None = None,
    lateness: Mapping[str, Length] | None = None,
    timezone: str | tzinfo | None = None,
    memory_limit: int | str | None = None,
    metrics: str | None = None,
    **tables: Any,
) -> JobSummary:
    """Run a query as `timejoin sql` does, and write its rows to `output`.

    With a `checkpoint`, its runs together write exactly the rows of one run over all the data. On Ctrl-C it
    saves, and then raises `KeyboardInterrupt`.

    Parameters
    ----------
    query
        To be resumed, it must be one time join, with only row-by-row steps above and below it.
    output
        A file in the format that its extension names, or with a checkpoint a folder such as "out/".
    checkpoint
        The folder that keeps the job's state, so that the next run goes on where this one stops.
    finish
        Ends the job: no more rows will come, so every row gets its status.
    follow
        Waits for more at the end of the files, as `tail -F` does.
    accept_gap
        Goes on past rows that are gone from an input or an output, and warns of them.
    checkpoint_every
        How often a running job saves, in seconds. The default is 10.
    late
        Saves the late and overflowed rows here.
    force
        Lets a live run or a new checkpoint overwrite its files.
    event_time, lateness
        A table's time column and how far out of order that may be, by the table's name. `ASOF JOIN`
        needs them for a table that grows.
    timezone
        The zone of the whole run.
    memory_limit
        Sorts and waiting rows spill to disk past this size, such as "256M".
    metrics
        Serves Prometheus metrics at this address, such as "127.0.0.1:9464", while the job runs.
    **tables
        The query's tables by name, each a path or a `File`. A frame will do for a table that stays the same.
    """
    seconds = (
        checkpoint_every.total_seconds() if isinstance(checkpoint_every, timedelta) else checkpoint_every
    )
    if seconds is not None and not seconds > 0:
        raise ValueError("`checkpoint_every` must be above zero")
    settings = {
        "output": _path(output),
        "checkpoint": checkpoint and _path(checkpoint),
        "checkpoint_every": seconds,
        "late": late and _path(late),
        "finish": finish,
        "follow": follow,
        "accept_gap": accept_gap,
        "force": force,
        "metrics": metrics,
        "timezone": zone_of_the_run({"timezone": timezone}),
        "memory_limit": None if memory_limit is None else _timejoin.parse_size(str(memory_limit)),
        "event_times": _event_times(event_time or {}, lateness or {}, tables),
    }
    with ExitStack() as copies:
        opened = [(name, _location(given, copies)) for name, given in tables.items()]
        pairs, a, b, doubtful, waiting, is_finished = _timejoin.run(query, opened, settings, Lines().tell)
    return JobSummary(pairs, SideCounts(*a), SideCounts(*b), doubtful, waiting, is_finished)


def _path(given: StrPath) -> str:
    return os.path.expanduser(os.fsdecode(given))


def _event_times(
    times: Mapping[str, str], latenesses: Mapping[str, Length], tables: Mapping[str, object]
) -> list[tuple[str, str, str | None]]:
    for table in times.keys() - tables.keys():
        raise ValueError(f"`event_time` names {table}, which is none of the tables")
    for table in latenesses.keys() - times.keys():
        raise ValueError(f"`lateness` for {table} needs its `event_time`")
    texts = {table: as_text({"lateness": length})[0][1][0] for table, length in latenesses.items()}
    return [(table, time, texts.get(table)) for table, time in times.items()]


def _location(given: Any, copies: ExitStack) -> _timejoin.Location:
    """A checkpoint knows an input by its content, so a frame is written to a file for the run."""
    import pyarrow as pa

    # A file that is missing may just have been rotated, which is for the job to find out.
    if found := location(given, {}, must_exist=False):
        return found
    frame = own_frame(given)
    rows = pa.table(_timejoin.Batches(to_reader(frame.to_arrow(range(len(frame.names))) if frame else given)))
    path = os.path.join(copies.enter_context(tempfile.TemporaryDirectory()), "frame.arrows")
    with pa.ipc.new_stream(path, rows.schema.remove_metadata()) as file:
        file.write_table(rows.combine_chunks())
    return _timejoin.Location(path, [], [])
