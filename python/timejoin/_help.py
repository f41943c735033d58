"""What each parameter means, said once for all the joins."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable

_PARAMETERS = """
a: The left input: a pandas or Polars frame, an Arrow table or dataset, a path or `File`, an iterable of
    batches, or anything with `__arrow_c_stream__`.
b: The right input, of any of those kinds.
key: The column or columns that must be equal. Without one, any row can pair with any.
nulls_equal: Whether a missing key matches a missing key. Otherwise its row is invalid.
time: The time column. Without one, a pandas DatetimeIndex is the time, called `time` if it has no name.
within: The greatest distance between the times of a pair. A length is text such as "5s" or "1h30m", a
    timedelta, or a bare number for a numeric time. Give this, or `lower` and `upper`.
lower: The least tB - tA, which may be negative.
upper: The greatest tB - tA.
policy: How a partner is picked. "nearest_waiting" goes through the rows in time order, and gives each the
    nearest row that is already waiting. It never looks ahead, so a closer partner that comes later is
    missed, and the gaps are biased. "closest_first" takes the closest of all possible pairs first: choose
    it when the data is all there and the distance matters, as in case-control matching, reconciliation or
    pairing sensors. "oldest_waiting" serves a queue, and finds the most pairs.
order: The sequence in which rows are taken: "time", or "stream" for each side in its row order.
arrival: A column of both sides by which rows are taken, to replay a recorded log.
max_buffer_per_side: How many rows one key may keep waiting on one side; past that the earliest overflows.
    Without it there is no limit.
direction: Where to look for a version: "backward" for the latest at or before the row's time, "forward" for
    the earliest at or after it, or "nearest".
strict: Whether to leave out versions at exactly the row's time.
tolerance: The greatest distance between a row and its version. Without it there is no limit. A length is
    text such as "5s" or "1h30m", a timedelta, or a bare number for a numeric time.
valid_to: The column of B with the time at which a version ends. A missing value is open-ended.
deleted: The column of B that is true for a version that deletes its key.
size: The length of a window. It is required. A length is text such as "5s" or "1h30m", a timedelta, or a
    bare number for a numeric time.
offset: How far the windows are shifted from the epoch.
how: Which rows are returned: "inner" for pairs alone; "left", "right" or "full" to add rows without a
    partner; "semi" or "anti" for the rows of A that have a partner, or have none.
time_unit: What a numeric time counts, so that durations apply to it: "s", "ms", "us" or "ns".
sorted: A promise that the inputs are in time order; a row that is not is an error. Frames need none.
lateness: A row is late, and matches nothing, if its time is more than this below that of an earlier row of
    its input. Without it, no row is late.
idle_timeout: How long a silent live input may hold the join back. Without it there is no limit.
suffixes: The endings for column names that both sides have. None is no ending.
gap: Adds a column of this name with tB - tA. True names it `gap`.
status: Adds a column of this name with "matched", "unmatched", "invalid", "late" or "overflow". True names
    it `status`.
on_late: Called as on_late(side, reason, table) with late and overflowed rows, as an Arrow table. Without it
    they cause a warning.
reading: Options for inputs that are paths, such as `skip_lines=3` or `b_timezone="UTC"`.
    `help(timejoin.File)` lists them.
"""
_MEANINGS = dict(entry.split(": ", 1) for entry in re.sub(r"\n +", " ", _PARAMETERS).strip().splitlines())

_RESULT = """
The same kind of frame as `a` if that is from pandas or Polars, else an Arrow table. It has the keys, A's
other columns and B's, in A's row order with rows of B alone last. Columns keep their types, but pandas
needs a nullable type for integers that gain a missing value, and objects for booleans.
"""


def _wrapped(text: str) -> str:
    return textwrap.fill(text.strip(), 100, initial_indent="    ", subsequent_indent="    ")


def _entry(parameter: inspect.Parameter) -> str:
    name, default = parameter.name, parameter.default
    for_one_side = name[:2] in ("a_", "b_")
    meaning = f"`{name[2:]}` for {name[0].upper()} alone." if for_one_side else _MEANINGS[name]
    stars = "**" if parameter.kind is parameter.VAR_KEYWORD else ""
    note = (
        "" if default is parameter.empty else " : optional" if default is None else f" : default {default!r}"
    )
    return f"{stars}{name}{note}\n{_wrapped(meaning)}"


def describe(join: Callable[..., object]) -> None:
    """Add the parameters and the result to a join's docstring."""
    entries = "\n".join(map(_entry, inspect.signature(join).parameters.values()))
    summary = inspect.cleandoc(join.__doc__ or "")
    join.__doc__ = f"{summary}\n\nParameters\n----------\n{entries}\n\nReturns\n-------\n{_wrapped(_RESULT)}"
