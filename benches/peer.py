"""Runs one job in another engine, and prints its seconds and totals: peer.py ENGINE JOB FOLDER [FORM]."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

from measure import HORIZONS, TOTALS

Work = Callable[[], Iterable[Any]]

# DuckDB would compare all rows of a key, so the interval job is written on slots as wide as its bounds.
DUCKDB = {
    "window-requests": "a JOIN b ON a.key = b.key AND abs(epoch_ns(b.t) - epoch_ns(a.t)) <= 30000000000",
    "temporal": "a ASOF JOIN b USING (key, t)",
    "interval": """
        (SELECT *, epoch_ns(t) AS ns, (ns - 10000000) // 40000000 + unnest([0, 1]) AS slot FROM a) x
        JOIN (SELECT *, epoch_ns(t) AS ns, ns // 40000000 AS slot FROM b) y USING (key, slot)
        WHERE y.ns - x.ns BETWEEN -10000000 AND 30000000""",
    "tumbling": """
        (SELECT *, epoch_ns(t) // 100000000 AS slot FROM a)
        JOIN (SELECT *, epoch_ns(t) // 100000000 AS slot FROM b) USING (key, slot)""",
}
CLICKHOUSE = {
    "window": "a JOIN b USING key WHERE abs(dateDiff('nanosecond', a.t, b.t)) <= 30000000000",
    "temporal": "a ASOF JOIN b USING (key, t)",
    "tumbling": """
        (SELECT *, intDiv(toUnixTimestamp64Nano(t), 100000000) AS slot FROM a) AS x
        JOIN (SELECT *, intDiv(toUnixTimestamp64Nano(t), 100000000) AS slot FROM b) AS y USING (key, slot)""",
}


def reads_text(job: str) -> bool:
    return job.endswith(("csv", "text"))


def clickhouse_work(job: str, folder: str, algorithm: str) -> Work:
    import chdb

    # ClickHouse would take every column for nullable, which slows its joins.
    tables = ", ".join(f"{name} AS (SELECT * FROM file('{folder}/{name}.parquet'))" for name in "ab")
    join = CLICKHOUSE[job.split("-")[0]]
    settings = f"schema_inference_make_columns_nullable = 0, join_algorithm = '{algorithm}'"
    query = f"WITH {tables} {TOTALS} {join} SETTINGS {settings}"
    connection = chdb.connect(":memory:")
    return lambda: str(connection.query(query, "CSV")).strip().split(",")


def duckdb_work(job: str, folder: str) -> Work:
    import duckdb

    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    for name in "ab":
        # By itself DuckDB would cut the times to microseconds.
        text = f"read_csv('{folder}/{name}.csv', types = {{'t': 'TIMESTAMP_NS'}})"
        parquet = f"'{folder}/{name}.parquet'"
        db.execute(f"CREATE VIEW {name} AS FROM {text if reads_text(job) else parquet}")
    if job.endswith("csv"):
        copy = f"COPY (SELECT *, b.t FROM {DUCKDB['temporal']}) TO '{folder}/out.csv'"
        return lambda: db.execute(copy).fetchall()[0]
    return lambda: db.execute(TOTALS + DUCKDB.get(job, DUCKDB.get(job.split("-")[0], ""))).fetchall()[0]


def polars_work(job: str, folder: str, engine: Any) -> Work:
    import polars as pl

    def scan(name: str) -> pl.LazyFrame:
        if reads_text(job):
            rows = pl.scan_csv(f"{folder}/{name}.csv", schema_overrides={"t": pl.Datetime("ns")})
        else:
            rows = pl.scan_parquet(f"{folder}/{name}.parquet")
        # It is enough for Polars that the rows of each key are in order.
        if job.endswith("by_key"):
            return rows
        return rows.sort("t") if job.endswith("shuffled") else rows.set_sorted("t")

    if job.startswith("aggregate"):
        # Polars rolls only backward and over one frame, so A's rows go among B's, at their windows' ends.
        ends = scan("a").with_columns(pl.col("t").dt.offset_by("1s"))
        both, value = pl.concat([scan("b"), ends], how="diagonal").sort("t"), pl.col("b_val")
        total, most, least = (
            rolling("t", "2s", closed="both")
            for rolling in (value.rolling_sum_by, value.rolling_max_by, value.rolling_min_by)
        )
        rows = both.with_columns(b_val=(total + most - least).over("key")).filter(
            pl.col("a_val").is_not_null()
        )
        return lambda: rows.select(pl.len(), pl.col("a_val", "b_val").sum()).collect(engine=engine).row(0)

    nearest = job.startswith("window") or job.endswith("nearest")

    def join(left: pl.LazyFrame) -> pl.LazyFrame:
        return left.join_asof(
            scan("b"),
            on="t",
            by=["key", "venue"] if job.endswith("two_keys") else "key",
            strategy="nearest" if nearest else "backward",
            tolerance="1s" if nearest else None,
            coalesce=False,
            check_sortedness=False,
        ).filter(pl.col("b_val").is_not_null())

    if job.endswith("horizons"):
        moves = (pl.col("t") + pl.duration(seconds=seconds, time_unit="ns") for seconds in HORIZONS)
        pairs = pl.concat(join(scan("a").with_columns(move).set_sorted("t")) for move in moves)
    else:
        pairs = join(scan("a"))
    if job.endswith("csv"):
        return lambda: pairs.sink_csv(f"{folder}/out.csv", engine=engine) or []
    if job.endswith("wide"):
        return lambda: pairs.sink_parquet(f"{folder}/out.parquet", compression="snappy", engine=engine) or []
    return lambda: pairs.select(pl.len(), pl.col("a_val", "b_val").sum()).collect(engine=engine).row(0)


def floor_work(job: str, folder: str) -> Work:
    """Decodes both files with DataFusion, and joins nothing."""
    import datafusion

    ctx = datafusion.SessionContext()
    a, b = (
        ctx.read_csv(f"{folder}/{name}.csv")
        if reads_text(job)
        else ctx.read_parquet(f"{folder}/{name}.parquet")
        for name in "ab"
    )
    rows = a.union(b)
    return lambda: [sum(1 for _ in rows.execute_stream())]


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    engines: dict[str, Callable[..., Work]] = {
        "ClickHouse": clickhouse_work,
        "DuckDB": duckdb_work,
        "Polars": polars_work,
        "floor": floor_work,
    }
    work = engines[name](*arguments)
    start = time.perf_counter()
    totals = ",".join(map(str, work()))
    print(time.perf_counter() - start, totals)
