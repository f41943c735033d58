"""The types of the keywords that no signature spells out. Only type checkers and a test read this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta, tzinfo
from typing import TYPE_CHECKING, Literal, TypedDict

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

if TYPE_CHECKING:
    from _typeshed import StrPath


class Reading(TypedDict, total=False):
    input_format: Literal["csv", "jsonl", "parquet", "arrow", "avro", "xlsx"] | None
    sheet: str | None
    encoding: str | None
    comment: str | None
    quote: str | None
    schema: str | None
    time_format: str | None
    timezone: str | tzinfo | None
    null: str | Sequence[str] | None
    bad_rows: StrPath | None
    cdc: Literal["debezium"] | None
    delimiter: str | None
    header: bool | None
    skip_lines: int | None
    short_rows: bool | None
    decimal: str | None
    floats: bool | None
    newest_first: bool | None
    bad_times: Literal["error", "invalid"] | None
    clock_change: Literal["error", "earlier", "later", "in-order"] | None
    no_header: bool | None
    columns: str | Sequence[str] | None
    kafka_start: str | None
    kafka_stop_at_end: bool | None
    kafka_metadata: bool | None
    kafka_skip_bad: bool | None
    kafka_registry: str | None
    kafka_config: Mapping[str, object] | Sequence[str] | None
    kafka_config_file: StrPath | None


class _ReadingBySide(Reading, total=False):
    a_input_format: Literal["csv", "jsonl", "parquet", "arrow", "avro", "xlsx"] | None
    b_input_format: Literal["csv", "jsonl", "parquet", "arrow", "avro", "xlsx"] | None
    a_sheet: str | None
    b_sheet: str | None
    a_encoding: str | None
    b_encoding: str | None
    a_comment: str | None
    b_comment: str | None
    a_quote: str | None
    b_quote: str | None
    a_schema: str | None
    b_schema: str | None
    a_time_format: str | None
    b_time_format: str | None
    a_timezone: str | tzinfo | None
    b_timezone: str | tzinfo | None
    a_null: str | Sequence[str] | None
    b_null: str | Sequence[str] | None
    a_bad_rows: StrPath | None
    b_bad_rows: StrPath | None
    a_cdc: Literal["debezium"] | None
    b_cdc: Literal["debezium"] | None
    a_delimiter: str | None
    b_delimiter: str | None
    a_header: bool | None
    b_header: bool | None
    a_skip_lines: int | None
    b_skip_lines: int | None
    a_short_rows: bool | None
    b_short_rows: bool | None
    a_decimal: str | None
    b_decimal: str | None
    a_floats: bool | None
    b_floats: bool | None
    a_newest_first: bool | None
    b_newest_first: bool | None
    a_bad_times: Literal["error", "invalid"] | None
    b_bad_times: Literal["error", "invalid"] | None
    a_clock_change: Literal["error", "earlier", "later", "in-order"] | None
    b_clock_change: Literal["error", "earlier", "later", "in-order"] | None
    a_no_header: bool | None
    b_no_header: bool | None
    a_columns: str | Sequence[str] | None
    b_columns: str | Sequence[str] | None
    a_kafka_start: str | None
    b_kafka_start: str | None
    a_kafka_stop_at_end: bool | None
    b_kafka_stop_at_end: bool | None
    a_kafka_metadata: bool | None
    b_kafka_metadata: bool | None
    a_kafka_skip_bad: bool | None
    b_kafka_skip_bad: bool | None
    a_kafka_registry: str | None
    b_kafka_registry: str | None
    a_kafka_config: Mapping[str, object] | Sequence[str] | None
    b_kafka_config: Mapping[str, object] | Sequence[str] | None
    a_kafka_config_file: StrPath | None
    b_kafka_config_file: StrPath | None


class _Running(_ReadingBySide, total=False):
    threads: int | None
    quiet: bool | None


class JoinFlags(_Running, total=False):
    """`output` and `summary` decide the type of the result, so they are in the overloads of `_typing`."""

    memory_limit: int | str | None
    batch_size: int | None
    stats: bool | None
    late: StrPath | None
    metrics: str | None
    cluster: str | None
    force: bool | None
    escape_formulas: bool | None
    keep_formulas: bool | None
    format: str | None
    checkpoint: StrPath | None
    checkpoint_every: str | float | timedelta | None
    finish: bool | None
    follow: bool | None
    accept_gap: bool | None


class _Compared(_Running, total=False):
    key: Columns | None
    a_key: Columns | None
    b_key: Columns | None
    time: Columns | None
    a_time: Columns | None
    b_time: Columns | None
    time_unit: TimeUnit | None
    a_time_unit: TimeUnit | None
    b_time_unit: TimeUnit | None
    where: Sql | None
    a_where: Sql | None
    b_where: Sql | None
    key_expr: Sql | None
    a_key_expr: Sql | None
    b_key_expr: Sql | None
    time_expr: str | None
    a_time_expr: str | None
    b_time_expr: str | None
    nulls_equal: bool | None


class GapsKeywords(_Compared, total=False):
    output: StrPath | None
    force: bool | None
    memory_limit: int | str | None


class StreamKeywords(_Compared, total=False):
    """Those of all joins."""

    end: Column | None
    a_end: Column | None
    b_end: Column | None
    end_expr: str | None
    a_end_expr: str | None
    b_end_expr: str | None
    end_inclusive: bool | None
    a_end_inclusive: bool | None
    b_end_inclusive: bool | None
    sorted: bool | None
    a_sorted: bool | None
    b_sorted: bool | None
    lateness: Length | None
    a_lateness: Length | None
    b_lateness: Length | None
    max_jump: Length | None
    a_max_jump: Length | None
    b_max_jump: Length | None
    within: Length | None
    lower: Length | None
    upper: Length | None
    policy: Policy | None
    order: Order | None
    arrival: Column | None
    rank: str | None
    a_capacity: int | None
    b_capacity: int | None
    candidates: str | bool | None
    direction: Direction | None
    strict: bool | None
    tolerance: Length | None
    valid_to: Column | None
    deleted: Column | None
    horizons: Lengths | None
    interpolate: Columns | None
    size: Length | None
    offset: Length | None
    window_zone: str | tzinfo | None
    holidays: Dates | None
    aggregates: Sql | None
    windows: Lengths | None
    prevailing: bool | None
    condition: str | None
    max_buffer_per_side: int | None
    how: How | None
    idle_timeout: str | timedelta | None
    suffixes: Sequence[str | None] | None
    gap: str | bool | None
    overlap: str | bool | None
    status: str | bool | None
    on_late: OnLate | None
    batch_size: int | None
    stats: bool | None
