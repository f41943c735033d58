"""Runs one job in another engine, and prints its seconds and totals: peer.py ENGINE JOB FOLDER."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

from measure import TOTALS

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


def clickhouse_work(job: str, folder: str) -> Work:
    import chdb

    # ClickHouse would take every column for nullable, which slows its joins.
    tables = ", ".join(f"{name} AS (SELECT * FROM file('{folder}/{name}.parquet'))" for name in "ab")
    join = CLICKHOUSE[job.split("-")[0]]
    query = f"WITH {tables} {TOTALS} {join} SETTINGS schema_inference_make_columns_nullable = 0"
    connection = chdb.connect(":memory:")
    return lambda: str(connection.query(query, "CSV")).strip().split(",")


def duckdb_work(job: str, folder: str) -> Work:
    import duckdb

    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    extension = "csv" if job.endswith("csv") else "parquet"
    for name in "ab":
        db.execute(f"CREATE VIEW {name} AS FROM '{folder}/{name}.{extension}'")
    if extension == "csv":
        copy = f"COPY (SELECT *, b.t FROM {DUCKDB['temporal']}) TO '{folder}/out.csv'"
        return lambda: db.execute(copy).fetchall()[0]
    return lambda: db.execute(TOTALS + DUCKDB.get(job, DUCKDB.get(job.split("-")[0], ""))).fetchall()[0]


def polars_work(job: str, folder: str) -> Work:
    import polars as pl

    def scan(name: str) -> pl.LazyFrame:
        if job.endswith("csv"):
            return pl.scan_csv(f"{folder}/{name}.csv", schema_overrides={"t": pl.Datetime("ns")}).set_sorted(
                "t"
            )
        rows = pl.scan_parquet(f"{folder}/{name}.parquet")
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
        return lambda: rows.select(pl.len(), pl.col("a_val", "b_val").sum()).collect().row(0)

    nearest = job.startswith("window") or job.endswith("nearest")
    pairs = scan("a").join_asof(
        scan("b"),
        on="t",
        by=["key", "venue"] if job.endswith("two_keys") else "key",
        strategy="nearest" if nearest else "backward",
        tolerance="1s" if nearest else None,
        coalesce=False,
        check_sortedness=False,
    )
    pairs = pairs.filter(pl.col("b_val").is_not_null())
    if job.endswith("csv"):
        return lambda: pairs.sink_csv(f"{folder}/out.csv") or []
    if job.endswith("wide"):
        return lambda: pairs.sink_parquet(f"{folder}/out.parquet", compression="snappy") or []
    return lambda: pairs.select(pl.len(), pl.col("a_val", "b_val").sum()).collect(engine="streaming").row(0)


def floor_work(_job: str, folder: str) -> Work:
    """Decodes both files with DataFusion, and joins nothing."""
    import datafusion

    ctx = datafusion.SessionContext()
    rows = ctx.read_parquet(f"{folder}/a.parquet").union(ctx.read_parquet(f"{folder}/b.parquet"))
    return lambda: [sum(1 for _ in rows.execute_stream())]


if __name__ == "__main__":
    engine, job, folder = sys.argv[1:]
    engines = {
        "ClickHouse": clickhouse_work,
        "DuckDB": duckdb_work,
        "Polars": polars_work,
        "floor": floor_work,
    }
    work = engines[engine](job, folder)
    start = time.perf_counter()
    totals = ",".join(map(str, work()))
    print(time.perf_counter() - start, totals)
