"""Jobs: joins and scripts that write to an output, and can go on from a checkpoint."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from . import _timejoin
from ._call import JoinCall
from ._inputs import to_frame, to_table
from ._summary import Summary, summary_of
from ._warnings import Messages


def write_join(call: JoinCall) -> Summary:
    if call.on_late is not None:
        raise TypeError("`on_late` is for a join that returns its rows: with `output`, give `late`")
    with as_files(call.without_paths(), call.flags) as copies:
        _, [summary] = run_job(call.native.job(call.with_reading(copies)), call.messages())
    return summary


def run_job(job: _timejoin.Job, messages: Messages) -> tuple[_timejoin.Batches | None, list[Summary]]:
    """Any rows that it has kept, and a summary for each of its joins."""
    is_finished, rows = job.run(messages.listener, messages.tell)
    return rows, [summary_of(report, is_finished) for report in messages.listener.take_reports()]


@contextmanager
def as_files(inputs: Sequence[Any], flags: Mapping[str, object]) -> Iterator[list[str | None]]:
    """A checkpoint knows an input by its content, so a job reads a frame from a file. None stays None."""
    import pyarrow as pa

    from ._sources import source_of

    distinct = {id(given): given for given in inputs if given is not None}
    if distinct and "cluster" in flags:
        raise TypeError("`cluster` needs inputs that its executors can read: write the frame to Parquet")
    with tempfile.TemporaryDirectory() as folder:
        paths = {identity: os.path.join(folder, f"frame{at}.arrows") for at, identity in enumerate(distinct)}
        for identity, given in distinct.items():
            # The same rows must give the same bytes in every run, however they come in batches.
            rows = to_table(to_frame(given)).combine_chunks() if "checkpoint" in flags else given
            source = source_of(rows, copies=False)
            with pa.ipc.new_stream(paths[identity], source.schema.remove_metadata()) as file:
                for batch in source.read(list(range(len(source.schema)))):
                    file.write_batch(batch)
        yield [paths.get(id(given)) for given in inputs]
