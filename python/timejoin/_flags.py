"""The keywords that say how a call runs, and what it writes. Each is a flag of the command."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, NamedTuple

Keywords = list[tuple[str, list[str]]]
"""Keywords in the form that the crate takes: each with its values as text."""


class Flag(NamedTuple):
    types: type | tuple[type, ...]
    help: str


_PATH = (str, os.PathLike)

RUNNING = {
    "threads": Flag(Integral, "The number of worker threads. The default is one for each core."),
    "memory_limit": Flag(
        (str, Real), 'Sorts and waiting rows spill to disk past this size: bytes, or text such as "256M".'
    ),
    "batch_size": Flag(Integral, "The number of rows in a batch."),
    "stats": Flag(bool, "Adds a histogram of the gaps to the summary."),
    "quiet": Flag(bool, "Sends no notes to the logger `timejoin`. Warnings stay."),
}
"""Every call takes these."""

OF_JOBS = {
    "late": Flag(_PATH, "Saves the late and overflowed rows in this file or topic."),
    "metrics": Flag(str, 'Serves Prometheus metrics at this address, such as "127.0.0.1:9464", meanwhile.'),
    "cluster": Flag(str, 'Runs the query on the cluster of this scheduler, such as "df://127.0.0.1:50050".'),
    "force": Flag(bool, "Lets a live run or a new checkpoint overwrite its files, and a result an input."),
    "escape_formulas": Flag(bool, "Puts ' before all text in CSV and TSV that starts with =, +, - or @."),
    "keep_formulas": Flag(bool, "Writes text as it is, even if a spreadsheet would run it."),
}
"""A script takes these too, since it may write with `COPY`. A join takes them only with `output`."""

WRITING = {
    "output": Flag(
        _PATH,
        "Writes the rows to this file, in the format that its extension names, or to a kafka:// topic. With "
        'a checkpoint it can be a folder, such as "out/". The call then returns the `Summary`.',
    ),
    "format": Flag(str, 'The format of `output`, such as "jsonl", where its name does not say it.'),
    "checkpoint": Flag(
        _PATH,
        "Keeps the job's state in this folder, so that the next run goes on where this one stops. On Ctrl-C "
        "the job saves, and then raises `KeyboardInterrupt`.",
    ),
    "checkpoint_every": Flag(
        (str, Real, timedelta), 'How often a running job saves: seconds, or text such as "10s", the default.'
    ),
    "finish": Flag(bool, "Ends the job: no more rows will come, so every row gets its status."),
    "follow": Flag(bool, "Waits for more at the end of the files, as `tail -F` does."),
    "accept_gap": Flag(
        bool, "Goes on past rows that are gone from an input or an output, and warns of them."
    ),
}
"""These are for a call with `output`."""

FLAGS = RUNNING | OF_JOBS | WRITING


def path_as_text(path: Any) -> str:
    return os.path.expanduser(os.fsdecode(path))


def check_type(name: str, value: object, types: type | tuple[type, ...]) -> None:
    """A bool is no number here."""
    if not isinstance(value, types) or (isinstance(value, bool) and types is not bool):
        raise TypeError(f"`{name}` cannot be {value!r}")


def given_flags(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that ask for something."""
    flags = {name: value for name, value in keywords.items() if name in FLAGS and value is not None}
    for name, value in flags.items():
        check_type(name, value, FLAGS[name].types)
    return {name: value for name, value in flags.items() if value is not False}


def refuse(flags: Mapping[str, object], names: Collection[str], reason: str) -> None:
    for name in flags:
        if name in names:
            raise TypeError(f"`{name}` {reason}")


def flags_as_text(flags: Mapping[str, Any]) -> Keywords:
    return [(name, [_text(name, value)]) for name, value in flags.items()]


def _text(name: str, value: Any) -> str:
    if FLAGS[name].types is _PATH:
        return path_as_text(value)
    if name == "checkpoint_every" and not isinstance(value, str):
        # No job runs for longer than this, and infinity has no text.
        seconds = min(value.total_seconds() if isinstance(value, timedelta) else float(value), 10**9)
        return f"{seconds:.6f}s"
    return str(value)
