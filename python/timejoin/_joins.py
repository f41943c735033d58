"""The joins on whole frames."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta, tzinfo
from typing import TYPE_CHECKING, Any, Literal

from ._options import (
    Column,
    Columns,
    Dates,
    Direction,
    How,
    Length,
    Lengths,
    OnLate,
    Order,
    Policy,
    Sql,
    TimeUnit,
)
from ._typing import join_function
from ._ways import join

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._keywords import JoinFlags

__all__ = ["aggregate_join", "interval_join", "temporal_join", "tumbling_join", "window_join"]


@join_function
def window_join(
    a: Any,
    b: Any,
    *,
    key: Columns | None = None,
    a_key: Columns | None = None,
    b_key: Columns | None = None,
    nulls_equal: bool | None = False,
    time: Columns | None = None,
    a_time: Columns | None = None,
    b_time: Columns | None = None,
    within: Length | None = None,
    lower: Length | None = None,
    upper: Length | None = None,
    window_zone: str | tzinfo | None = None,
    holidays: Dates | None = None,
    policy: Policy | None = None,
    order: Order | None = "time",
    arrival: Column | None = None,
    rank: str | None = None,
    a_capacity: int | None = None,
    b_capacity: int | None = None,
    candidates: str | bool | None = None,
    max_buffer_per_side: int | None = None,
    condition: str | None = None,
    how: How | None = "inner",
    where: Sql | None = None,
    a_where: Sql | None = None,
    b_where: Sql | None = None,
    key_expr: Sql | None = None,
    a_key_expr: Sql | None = None,
    b_key_expr: Sql | None = None,
    time_expr: str | None = None,
    a_time_expr: str | None = None,
    b_time_expr: str | None = None,
    time_unit: TimeUnit | None = None,
    a_time_unit: TimeUnit | None = None,
    b_time_unit: TimeUnit | None = None,
    sorted: bool | None = False,
    a_sorted: bool | None = None,
    b_sorted: bool | None = None,
    lateness: Length | None = None,
    a_lateness: Length | None = None,
    b_lateness: Length | None = None,
    max_jump: Length | None = None,
    a_max_jump: Length | None = None,
    b_max_jump: Length | None = None,
    idle_timeout: str | timedelta | None = None,
    suffixes: Sequence[str | None] | None = ("A", "B"),
    gap: str | bool | None = None,
    status: str | bool | None = None,
    on_late: OnLate | None = None,
    **flags: Unpack[JoinFlags],
) -> Any:
    """Pair each row with at most one partner of equal key, with `lower <= tB - tA <= upper`.

    The default policy decides as a live system must, without looking ahead. For the closest pairs in data
    that is all there, give `policy="closest_first"`, and for the most pairs `policy="optimal"`.
    """
    return join("window", **locals())


@join_function
def interval_join(
    a: Any,
    b: Any,
    *,
    key: Columns | None = None,
    a_key: Columns | None = None,
    b_key: Columns | None = None,
    nulls_equal: bool | None = False,
    time: Columns | None = None,
    a_time: Columns | None = None,
    b_time: Columns | None = None,
    end: Column | None = None,
    a_end: Column | None = None,
    b_end: Column | None = None,
    end_expr: str | None = None,
    a_end_expr: str | None = None,
    b_end_expr: str | None = None,
    end_inclusive: bool | None = False,
    a_end_inclusive: bool | None = None,
    b_end_inclusive: bool | None = None,
    within: Length | None = None,
    lower: Length | None = None,
    upper: Length | None = None,
    window_zone: str | tzinfo | None = None,
    holidays: Dates | None = None,
    max_buffer_per_side: int | None = None,
    condition: str | None = None,
    how: How | None = "inner",
    where: Sql | None = None,
    a_where: Sql | None = None,
    b_where: Sql | None = None,
    key_expr: Sql | None = None,
    a_key_expr: Sql | None = None,
    b_key_expr: Sql | None = None,
    time_expr: str | None = None,
    a_time_expr: str | None = None,
    b_time_expr: str | None = None,
    time_unit: TimeUnit | None = None,
    a_time_unit: TimeUnit | None = None,
    b_time_unit: TimeUnit | None = None,
    sorted: bool | None = False,
    a_sorted: bool | None = None,
    b_sorted: bool | None = None,
    lateness: Length | None = None,
    a_lateness: Length | None = None,
    b_lateness: Length | None = None,
    max_jump: Length | None = None,
    a_max_jump: Length | None = None,
    b_max_jump: Length | None = None,
    idle_timeout: str | timedelta | None = None,
    suffixes: Sequence[str | None] | None = ("A", "B"),
    gap: str | bool | None = None,
    overlap: str | bool | None = None,
    status: str | bool | None = None,
    on_late: OnLate | None = None,
    **flags: Unpack[JoinFlags],
) -> Any:
    """Return every pair of equal keys `within` a length, or with `lower <= tB - tA <= upper`.

    With `end`, the rows are ranges, and this is the overlap join.
    """
    return join("interval", **locals())


@join_function
def temporal_join(
    a: Any,
    b: Any,
    *,
    key: Columns | None = None,
    a_key: Columns | None = None,
    b_key: Columns | None = None,
    nulls_equal: bool | None = False,
    time: Columns | None = None,
    a_time: Columns | None = None,
    b_time: Columns | None = None,
    direction: Direction | None = "backward",
    strict: bool | None = False,
    tolerance: Length | None = None,
    window_zone: str | tzinfo | None = None,
    holidays: Dates | None = None,
    valid_to: Column | None = None,
    deleted: Column | None = None,
    horizons: Lengths | None = None,
    interpolate: Columns | None = None,
    condition: str | None = None,
    how: How | None = "inner",
    where: Sql | None = None,
    a_where: Sql | None = None,
    b_where: Sql | None = None,
    key_expr: Sql | None = None,
    a_key_expr: Sql | None = None,
    b_key_expr: Sql | None = None,
    time_expr: str | None = None,
    a_time_expr: str | None = None,
    b_time_expr: str | None = None,
    time_unit: TimeUnit | None = None,
    a_time_unit: TimeUnit | None = None,
    b_time_unit: TimeUnit | None = None,
    sorted: bool | None = False,
    a_sorted: bool | None = None,
    b_sorted: bool | None = None,
    lateness: Length | None = None,
    a_lateness: Length | None = None,
    b_lateness: Length | None = None,
    max_jump: Length | None = None,
    a_max_jump: Length | None = None,
    b_max_jump: Length | None = None,
    idle_timeout: str | timedelta | None = None,
    suffixes: Sequence[str | None] | None = ("A", "B"),
    gap: str | bool | None = None,
    status: str | bool | None = None,
    on_late: OnLate | None = None,
    **flags: Unpack[JoinFlags],
) -> Any:
    """Give each row of A the version of B that holds at its time: an as-of join.

    Unlike `merge_asof`, it takes unsorted frames, and keeps rows without a version only with
    `how="left"`.
    """
    return join("temporal", **locals())


@join_function
def tumbling_join(
    a: Any,
    b: Any,
    *,
    key: Columns | None = None,
    a_key: Columns | None = None,
    b_key: Columns | None = None,
    nulls_equal: bool | None = False,
    time: Columns | None = None,
    a_time: Columns | None = None,
    b_time: Columns | None = None,
    size: Length | None = None,
    offset: Length | None = 0,
    window_zone: str | tzinfo | None = None,
    max_buffer_per_side: int | None = None,
    condition: str | None = None,
    how: How | None = "inner",
    where: Sql | None = None,
    a_where: Sql | None = None,
    b_where: Sql | None = None,
    key_expr: Sql | None = None,
    a_key_expr: Sql | None = None,
    b_key_expr: Sql | None = None,
    time_expr: str | None = None,
    a_time_expr: str | None = None,
    b_time_expr: str | None = None,
    time_unit: TimeUnit | None = None,
    a_time_unit: TimeUnit | None = None,
    b_time_unit: TimeUnit | None = None,
    sorted: bool | None = False,
    a_sorted: bool | None = None,
    b_sorted: bool | None = None,
    lateness: Length | None = None,
    a_lateness: Length | None = None,
    b_lateness: Length | None = None,
    max_jump: Length | None = None,
    a_max_jump: Length | None = None,
    b_max_jump: Length | None = None,
    idle_timeout: str | timedelta | None = None,
    suffixes: Sequence[str | None] | None = ("A", "B"),
    gap: str | bool | None = None,
    status: str | bool | None = None,
    on_late: OnLate | None = None,
    **flags: Unpack[JoinFlags],
) -> Any:
    """Return every pair of equal keys in the same window of `size`, counted from the epoch plus `offset`."""
    return join("tumbling", **locals())


@join_function
def aggregate_join(
    a: Any,
    b: Any,
    *,
    key: Columns | None = None,
    a_key: Columns | None = None,
    b_key: Columns | None = None,
    nulls_equal: bool | None = False,
    time: Columns | None = None,
    a_time: Columns | None = None,
    b_time: Columns | None = None,
    end: Column | None = None,
    a_end: Column | None = None,
    b_end: Column | None = None,
    end_expr: str | None = None,
    a_end_expr: str | None = None,
    b_end_expr: str | None = None,
    end_inclusive: bool | None = False,
    a_end_inclusive: bool | None = None,
    b_end_inclusive: bool | None = None,
    within: Length | None = None,
    lower: Length | None = None,
    upper: Length | None = None,
    window_zone: str | tzinfo | None = None,
    holidays: Dates | None = None,
    aggregates: str | Sequence[str] | None = None,
    windows: Lengths | None = None,
    prevailing: bool | None = False,
    condition: str | None = None,
    how: Literal["left", "inner"] | None = "left",
    where: Sql | None = None,
    a_where: Sql | None = None,
    b_where: Sql | None = None,
    key_expr: Sql | None = None,
    a_key_expr: Sql | None = None,
    b_key_expr: Sql | None = None,
    time_expr: str | None = None,
    a_time_expr: str | None = None,
    b_time_expr: str | None = None,
    time_unit: TimeUnit | None = None,
    a_time_unit: TimeUnit | None = None,
    b_time_unit: TimeUnit | None = None,
    sorted: bool | None = False,
    a_sorted: bool | None = None,
    b_sorted: bool | None = None,
    lateness: Length | None = None,
    a_lateness: Length | None = None,
    b_lateness: Length | None = None,
    max_jump: Length | None = None,
    a_max_jump: Length | None = None,
    b_max_jump: Length | None = None,
    idle_timeout: str | timedelta | None = None,
    suffixes: Sequence[str | None] | None = ("A", "B"),
    overlap: str | bool | None = None,
    status: str | bool | None = None,
    on_late: OnLate | None = None,
    **flags: Unpack[JoinFlags],
) -> Any:
    """Give each row of A aggregates of the rows of B with equal key and `lower <= tB - tA <= upper`.

    The result has A's columns, and then one for each item of `aggregates` and each of any `windows`.
    """
    return join("aggregate", **locals())
