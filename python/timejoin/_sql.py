"""SQL over frames and files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _timejoin
from ._flags import FLAGS, WRITING, Keywords, check_type, flags_as_text, given_flags, path_as_text, refuse
from ._frame import is_a
from ._help import list_keywords_of_scripts
from ._inputs import frames_of, is_lazy, to_frame, to_table
from ._job import as_files, run_job
from ._options import as_text
from ._reading import is_for_reading, is_path, located, reading_as_text, reading_of_the_job
from ._summary import Summary
from ._warnings import Messages

if TYPE_CHECKING:
    from _typeshed import StrPath

_BY_TABLE = ("event_time", "lateness")


@overload
def sql(query: StrPath, /, *, summary: Literal[True], **named: Any) -> tuple[Any, list[Summary]]: ...
@overload
def sql(query: StrPath, /, **named: Any) -> Any: ...
def sql(query: StrPath, /, **named: Any) -> Any:
    """Run SQL, which may use the joins as functions, and `ASOF JOIN`.

    Parameters
    ----------
    query
        One statement or several, or the `Path` of a file of them. A name in single quotes is a file, as in
        `FROM 'clicks.csv'`.
    summary : default False
        Also returns a list with the `Summary` of each time join that has run.
    **named
        The tables by name, each any input that `window_join` takes. All their columns go through Arrow.
        Unless the query reads a table by that name, a keyword may also be an option for reading, which
        `help(timejoin.File)` lists, or one of those below.

    Returns
    -------
        The rows of the last statement. They are the same kind of frame as the first table if that is from
        pandas or Polars, else an Arrow table.
    """
    import pyarrow as pa

    script = _Script(query, named)
    refuse(script.flags, WRITING, "is for a script that writes its rows: call `timejoin.run`")
    frames = frames_of(script.without_paths())
    rows, summaries = script.run([frame and to_table(frame) for frame in frames])

    table = pa.table({} if rows is None else rows)
    kind = next(iter(frames), None) or to_frame(table)
    result = kind.assemble([kind.adopt(table)], table.column_names)
    if is_lazy(next(iter(script.tables.values()), None)):
        result = result.lazy()
    return (result, summaries) if script.keywords.get("summary") else result


def run(query: StrPath, /, *, output: StrPath, **named: Any) -> Summary | None:
    """Run SQL as `timejoin sql` does, and write the rows of its last statement to `output`.

    With a `checkpoint`, its runs together write exactly the rows of one run over all the data. It must then
    be one query of one time join, with only row-by-row steps above and below that.

    Parameters
    ----------
    query
        As for `sql`.
    **named
        The tables by name, as for `sql`. Under a checkpoint, a frame must stay the same from run to run.
        Unless the query reads a table by that name, a keyword may also be an option for reading, which
        `help(timejoin.File)` lists, or one of those below.

    Returns
    -------
        The `Summary` of the last time join, or None if there is none.
    """
    script = _Script(query, named, output)
    with as_files(script.without_paths(), script.flags) as copies:
        _, summaries = script.run(copies)
    return summaries[-1] if summaries else None


list_keywords_of_scripts(sql, [name for name in FLAGS if name not in WRITING])
list_keywords_of_scripts(run, list(FLAGS))


class _Script:
    def __init__(self, query: StrPath, named: Mapping[str, Any], output: StrPath | None = None) -> None:
        check_type("query", query, (str, os.PathLike))
        self.text = query if isinstance(query, str) else Path(path_as_text(query)).read_text("utf-8-sig")

        # A table may have any name, so the query decides whether `late` or `schema` is one.
        options = {name for name in named if name in (*FLAGS, *_BY_TABLE, "summary") or _is_reading(name)}
        read = {name.lower() for name in _timejoin.tables_read_by(self.text)} if options else set()
        options = {name for name in options if name not in read and not _is_only_a_table(named[name])}
        self.tables = {name: given for name, given in named.items() if name not in options}
        self.keywords = {name: named[name] for name in options if named[name] is not None}
        self.flags = given_flags({"output": output} | self.keywords)
        if any(given is None for given in self.tables.values()):
            raise TypeError("a table cannot be None")

    def without_paths(self) -> list[Any]:
        return [None if is_path(given) else given for given in self.tables.values()]

    def run(self, others: list[Any]) -> tuple[_timejoin.Batches | None, list[Summary]]:
        """`others` holds what stands for each table that is no path."""
        reading = {name: value for name, value in self.keywords.items() if _is_reading(name)}
        times, tables = self._event_times(), []
        for (name, given), other in zip(self.tables.items(), others, strict=True):
            path, own = located(given, reading, self.flags)
            tables.append((name, (other if path is None else path, own), times.get(name, [])))
        flags = flags_as_text(self.flags) + reading_of_the_job(reading)
        job = _timejoin.sql_job(self.text, tables, reading_as_text(reading), flags)
        return run_job(job, Messages("quiet" in self.flags))

    def _event_times(self) -> dict[str, Keywords]:
        times, latenesses = (self.keywords.get(name, {}) for name in _BY_TABLE)
        if not (isinstance(times, Mapping) and isinstance(latenesses, Mapping)):
            raise TypeError('`event_time` and `lateness` go by the name of a table, as in {"clicks": "t"}')
        for table in times.keys() - self.tables.keys():
            raise ValueError(f"`event_time` names {table}, which is none of the tables")
        for table in latenesses.keys() - times.keys():
            raise ValueError(f"`lateness` for {table} needs its `event_time`")
        return {
            table: as_text({"event_time": time, "lateness": latenesses.get(table)})
            for table, time in times.items()
        }


def _is_reading(name: str) -> bool:
    return is_for_reading(name) and name[:2] not in ("a_", "b_")


def _is_only_a_table(given: object) -> bool:
    """No option takes such a value."""
    return hasattr(given, "__arrow_c_stream__") or is_lazy(given) or is_a(given, "timejoin", "File")
