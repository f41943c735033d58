"""The four joins on whole frames, and SQL."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Literal

from . import _frames, _timejoin
from ._options import Columns, Length, OnLate, as_text, with_tables
from ._warnings import Guesses

How = Literal["inner", "left", "right", "full", "semi", "anti"]
TimeUnit = Literal["s", "ms", "us", "ns"]


def _join(kind: str, a: Any, b: Any, on_late: OnLate | None, **options: object) -> Any:
    inputs = _frames.to_input(a), _frames.to_input(b)
    result, sources = _timejoin.join(kind, *inputs, as_text(options), with_tables(on_late))
    Guesses(inputs).tell()
    return _frames.like(a, result, _frames.source_dtypes(a, b, sources))


def window_join(
    a: Any,
    b: Any,
    *,
    key: Columns | None = None,
    a_key: Columns | None = None,
    b_key: Columns | None = None,
    nulls_equal: bool | None = None,
    time: str | None = None,
    a_time: str | None = None,
    b_time: str | None = None,
    within: Length | None = None,
    lower: Length | None = None,
    upper: Length | None = None,
    policy: Literal["nearest_waiting", "oldest_waiting", "closest_first"] | None = None,
    order: Literal["time", "stream"] | None = None,
    arrival: str | None = None,
    max_buffer_per_side: int | None = None,
    how: How | None = None,
    time_unit: TimeUnit | None = None,
    a_time_unit: TimeUnit | None = None,
    b_time_unit: TimeUnit | None = None,
    sorted: bool | None = None,
    a_sorted: bool | None = None,
    b_sorted: bool | None = None,
    lateness: Length | None = None,
    a_lateness: Length | None = None,
    b_lateness: Length | None = None,
    idle_timeout: str | timedelta | None = None,
    suffixes: Sequence[str] | None = None,
    gap: str | None = None,
    status: str | None = None,
    on_late: OnLate | None = None,
) -> Any:
    """Pair each row with at most one partner of equal key.

    The partner is `within` a length of the row's time, or `lower <= tB - tA <= upper`. A length is text
    such as "5s", a `timedelta`, or a bare number for a numeric time. `policy` picks among candidates.

    `a` and `b` are pandas or Polars frames, paths, or anything with `__arrow_c_stream__`. The result is
    the same kind of frame as `a`, else an Arrow table. It is in A's row order, with rows of B alone last.
    `on_late(side, reason, table)` receives late and overflowed rows.
    """
    return _join("window", **locals())


def interval_join(
    a: Any,
    b: Any,
    *,
    key: Columns | None = None,
    a_key: Columns | None = None,
    b_key: Columns | None = None,
    nulls_equal: bool | None = None,
    time: str | None = None,
    a_time: str | None = None,
    b_time: str | None = None,
    within: Length | None = None,
    lower: Length | None = None,
    upper: Length | None = None,
    max_buffer_per_side: int | None = None,
    how: How | None = None,
    time_unit: TimeUnit | None = None,
    a_time_unit: TimeUnit | None = None,
    b_time_unit: TimeUnit | None = None,
    sorted: bool | None = None,
    a_sorted: bool | None = None,
    b_sorted: bool | None = None,
    lateness: Length | None = None,
    a_lateness: Length | None = None,
    b_lateness: Length | None = None,
    idle_timeout: str | timedelta | None = None,
    suffixes: Sequence[str] | None = None,
    gap: str | None = None,
    status: str | None = None,
    on_late: OnLate | None = None,
) -> Any:
    """Return every pair of equal keys `within` a length, or with `lower <= tB - tA <= upper`.

    Inputs, lengths and the result are as for `window_join`.
    """
    return _join("interval", **locals())


def temporal_join(
    a: Any,
    b: Any,
    *,
    key: Columns | None = None,
    a_key: Columns | None = None,
    b_key: Columns | None = None,
    nulls_equal: bool | None = None,
    time: str | None = None,
    a_time: str | None = None,
    b_time: str | None = None,
    direction: Literal["backward", "forward", "nearest"] | None = None,
    strict: bool | None = None,
    tolerance: Length | None = None,
    valid_to: str | None = None,
    deleted: str | None = None,
    how: How | None = None,
    time_unit: TimeUnit | None = None,
    a_time_unit: TimeUnit | None = None,
    b_time_unit: TimeUnit | None = None,
    sorted: bool | None = None,
    a_sorted: bool | None = None,
    b_sorted: bool | None = None,
    lateness: Length | None = None,
    a_lateness: Length | None = None,
    b_lateness: Length | None = None,
    idle_timeout: str | timedelta | None = None,
    suffixes: Sequence[str] | None = None,
    gap: str | None = None,
    status: str | None = None,
    on_late: OnLate | None = None,
) -> Any:
    """Give each row of A the version of B that holds at its time: an as-of join.

    Unlike `merge_asof`, it takes unsorted frames, and keeps rows without a version only with
    `how="left"`. Inputs, lengths and the result are as for `window_join`.
    """
    return _join("temporal", **locals())


def tumbling_join(
    a: Any,
    b: Any,
    *,
    key: Columns | None = None,
    a_key: Columns | None = None,
    b_key: Columns | None = None,
    nulls_equal: bool | None = None,
    time: str | None = None,
    a_time: str | None = None,
    b_time: str | None = None,
    size: Length | None = None,
    offset: Length | None = None,
    max_buffer_per_side: int | None = None,
    how: How | None = None,
    time_unit: TimeUnit | None = None,
    a_time_unit: TimeUnit | None = None,
    b_time_unit: TimeUnit | None = None,
    sorted: bool | None = None,
    a_sorted: bool | None = None,
    b_sorted: bool | None = None,
    lateness: Length | None = None,
    a_lateness: Length | None = None,
    b_lateness: Length | None = None,
    idle_timeout: str | timedelta | None = None,
    suffixes: Sequence[str] | None = None,
    gap: str | None = None,
    status: str | None = None,
    on_late: OnLate | None = None,
) -> Any:
    """Return every pair of equal keys in the same window of `size`, counted from the epoch plus `offset`.

    Inputs, lengths and the result are as for `window_join`.
    """
    return _join("tumbling", **locals())


def sql(query: str, /, **tables: Any) -> Any:
    """Run one SQL statement over the frames or paths given by name.

    It may use the four joins as functions, and `ASOF JOIN`. The result is the same kind of frame as the
    first table, else an Arrow table.
    """
    inputs = {name: _frames.to_input(table) for name, table in tables.items()}
    result = _timejoin.sql(query, inputs)
    Guesses(inputs.values()).tell()
    return _frames.like(next(iter(tables.values()), None), result)
