"""What the aggregating join's windows cost, as ratios of runs made in turn.

`widths` runs each function that slides over a second and over a minute. `sharing` compares the memory of
several windows with that of the widest alone. `condition` runs beside DuckDB, whose time leaves out Python's
start.
"""

from __future__ import annotations

import sys
import time

from measure import TOTALS, Args, arguments, beside_peer, in_turn, sql
from workloads import folder_of

JOIN = "aggregate_join(a, b, key => 'key', time => 't', sorted => true"
SLIDING = [
    "count(b_val)",
    "sum(b_val)",
    "avg(b_val)",
    "max(b_val)",
    "stddev(b_val)",
    "last_value(b_val)",
    "max_by(b_val % 100, b_val)",
    "min_by(b_val % 100, b_val)",
    "last_n(b_val, 3)[1]",
    "time_weighted_avg(b_val)",
    "bool_and(b_val > 999)::int",
    "bool_or(b_val < 999)::int",
    "corr(b_val, b_val % 100)",
    "covar(b_val, b_val % 100)",
    "count(DISTINCT b_val)",
    "median(b_val)",
]
CONDITION = "b_val < a_val"
# DuckDB's plain join compares all rows of a key, so it also gets a join on slots as long as the window.
PAIRS = {
    "DuckDB": "a LEFT JOIN b ON a.key = b.key",
    "DuckDB on slots": """(SELECT *, epoch_ns(t) // 1000000000 - step AS slot
        FROM a, (VALUES (0), (1)) s(step)) a
        LEFT JOIN b ON a.key = b.key AND a.slot = epoch_ns(b.t) // 1000000000""",
}
# At the full size, the plain join would take many minutes.
PLAIN_ROWS = 200_000


def widths(args: Args) -> None:
    folder = folder_of(args.folder, "ticks", args.rows)
    for item in SLIDING:
        query = f"{TOTALS} {JOIN}, aggregates => '{item} AS b_val', upper => '0s', lower => '-{{}}')"
        in_turn(args, item, {width: sql(args.binary, folder, query.format(width)) for width in ("1s", "1m")})


def sharing(args: Args) -> None:
    folder = folder_of(args.folder, "ticks", args.rows)
    query = (
        f"SELECT sum(total_1h), sum(most_1h) FROM {JOIN}, aggregates => 'sum(b_val) total, max(b_val) most'"
    )
    lists = ("1h", "1s,1m,1h")
    in_turn(
        args, "windows", {own: sql(args.binary, folder, f"{query}, windows => '{own}')") for own in lists}
    )


def in_duckdb(peer: str, folder: str) -> None:
    import duckdb

    db = duckdb.connect()
    db.sql("SET enable_progress_bar = false")
    db.sql(f"CREATE VIEW a AS FROM read_parquet('{folder}/a.parquet', file_row_number = true)")
    db.sql(f"CREATE VIEW b AS FROM '{folder}/b.parquet'")
    within = "epoch_ns(b.t) BETWEEN epoch_ns(a.t) - 1000000000 AND epoch_ns(a.t)"
    grouped = f"""SELECT any_value(a_val) AS a_val, count(b_val) + sum(b_val) AS b_val
        FROM {PAIRS[peer]} AND {within} AND {CONDITION} GROUP BY file_row_number"""
    start = time.perf_counter()
    totals = db.sql(f"{TOTALS} ({grouped})").fetchall()[0]
    print(time.perf_counter() - start, ",".join(map(str, totals)))


def condition(args: Args) -> None:
    options = f"lower => '-1s', upper => '0s', condition => '{CONDITION}'"
    query = f"{TOTALS} {JOIN}, {options}, aggregates => 'count(*) + sum(b_val) AS b_val')"
    for peer, rows in zip(PAIRS, (min(args.rows, PLAIN_ROWS), args.rows), strict=True):
        folder = folder_of(args.folder, "ticks", rows)
        command: list[object] = [sys.executable, __file__, "--peer", peer, folder]
        own, other = beside_peer(args, sql(args.binary, folder, query), command)
        print(
            f"condition, {rows} rows: timejoin {own.seconds:.2f} s, {own.mib} MiB; "
            f"{peer} {other.seconds:.2f} s, {other.mib} MiB (lead {other.seconds / own.seconds:.1f})",
            flush=True,
        )


def main() -> None:
    parts = {part.__name__: part for part in (widths, sharing, condition)}
    args = arguments(__doc__, list(parts))
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        in_duckdb(*sys.argv[2:])
    else:
        main()
