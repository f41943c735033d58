"""Joins of ranges beside the tools that are built for them, taking turns on the same files.

polars-bio and DuckDB read Parquet and sum the result, and their times leave out Python's start.
bedtools reads BED files and writes every row, and so does timejoin beside it.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from measure import TOTALS, Measured, arguments, in_turn, measure, median, sql
from workloads import folder_of

RANGES = "a, b, key => 'key', time => 't', end => 'until'"
OVERLAP = "a JOIN b ON a.t < b.until AND b.t < a.until"
QUERIES = {
    "pairs": f"{TOTALS} interval_join({RANGES})",
    "counts": f"SELECT count(*), sum(n) FROM aggregate_join({RANGES}, aggregates => 'count(*) AS n')",
    "keyless": TOTALS + OVERLAP,
}
# A job is named by its query, and then by its workload or by the files of the reads that bedtools gets.
PEERS = {
    **{f"{query}-{kind}": "polars-bio" for kind in ("reads", "stays") for query in ("pairs", "counts")},
    **{f"{query}-{files}": "bedtools" for files in ("unsorted", "sorted") for query in ("pairs", "counts")},
    "counts-parquet": "bedtools",
    "keyless-reads": "DuckDB",
    "keyless-stays": "DuckDB",
}


def polars_bio_work(query: str, folder: str) -> Callable[[], Iterable[Any]]:
    import polars as pl
    import polars_bio as pb

    pb.set_option("datafusion.execution.target_partitions", str(os.cpu_count()))
    pb.set_option(pb.POLARS_BIO_COORDINATE_SYSTEM_ZERO_BASED, True)
    pb.set_option(pb.POLARS_BIO_COORDINATE_SYSTEM_CHECK, False)
    files, columns = [f"{folder}/{name}.parquet" for name in "ab"], ["key", "t", "until"]
    join, sums = (pb.overlap, ["a_val_1", "b_val_2"]) if query == "pairs" else (pb.count_overlaps, ["count"])

    def work() -> Iterable[Any]:
        rows = join(*files, cols1=columns, cols2=columns)
        return list(rows.select(pl.len(), pl.col(sums).sum()).collect(engine="streaming").row(0))

    return work


def duckdb_work(query: str, folder: str) -> Callable[[], Iterable[Any]]:
    import duckdb

    db = duckdb.connect()
    db.sql("SET enable_progress_bar = false")
    for name in "ab":
        db.sql(f"CREATE VIEW {name} AS FROM '{folder}/{name}.parquet'")
    return lambda: db.sql(QUERIES[query]).fetchall()[0]


def bed_files(args: argparse.Namespace, folder: Path, is_sorted: bool) -> list[Path]:
    files = {name: folder / f"{name}{'-sorted' * is_sorted}.bed" for name in "ab"}
    for name, file in files.items():
        if not file.exists():
            rows, query = folder / "rows.tsv", f"SELECT * FROM {name}{' ORDER BY key, t' * is_sorted}"
            measure(sql(args.binary, folder, query, "-o", rows))
            measure(["sh", "-c", f"tail -n +2 {rows} > {file} && rm {rows}"])
    return list(files.values())


def beside_bedtools(args: argparse.Namespace, query: str, files: str) -> tuple[Measured, Measured]:
    """Each writes to a file, whose rows must be as many. With `parquet`, bedtools still has sorted BED."""
    folder, is_sorted = folder_of(args.folder, "reads", args.rows), files != "unsorted"
    a, b = bed_files(args, folder, is_sorted)
    inputs = [a, b, "--no-header", "--key=column_1", "--time=column_2", "--end=column_3"]
    if files == "parquet":
        inputs = [folder / "a.parquet", folder / "b.parquet", "--key=key", "--time=t", "--end=until"]
    ours, theirs = folder / "ours.tsv", folder / "theirs.tsv"
    join = ["interval"] if query == "pairs" else ["aggregate", "--aggregates=count(*) AS n"]
    flags = ("-wa -wb" if query == "pairs" else "-c") + " -sorted" * is_sorted
    runs = (
        measure([args.binary, *join, *inputs, "--quiet", "-o", ours]),
        measure(["sh", "-c", f"exec bedtools intersect {flags} -a {a} -b {b} > {theirs}"]),
    )
    lines = [int(measure(["wc", "-l", file]).output.split()[0]) for file in (ours, theirs)]
    if lines[0] - 1 != lines[1]:
        sys.exit(f"bedtools wrote {lines[1]} rows, timejoin {lines[0] - 1}")
    return runs


def beside_peer(args: argparse.Namespace, job: str) -> tuple[Measured, Measured]:
    peer, (query, kind) = PEERS[job], job.split("-")
    if peer == "bedtools":
        return beside_bedtools(args, query, kind)
    folder = folder_of(args.folder, kind, args.rows)
    ours = measure(sql(args.binary, folder, QUERIES[query]))
    process = measure([sys.executable, __file__, "--peer", peer, query, folder])
    seconds, _, totals = process.output.partition(" ")
    if totals != ours.output:
        sys.exit(f"{peer} has the totals {totals}, timejoin {ours.output}")
    return ours, Measured(float(seconds), process.mib, totals)


def one_long_range(args: argparse.Namespace) -> None:
    folders = {kind: folder_of(args.folder, kind, args.rows) for kind in ("stays", "one_long_stay")}
    for name in ("pairs", "counts"):
        query = QUERIES[name].replace(RANGES, f"{RANGES}, sorted => true")
        commands = {kind: sql(args.binary, folder, query) for kind, folder in folders.items()}
        in_turn(args, f"{name}, streamed", commands)


def main() -> None:
    args = arguments(__doc__, [*PEERS, "long"])
    print("| Job | timejoin | Peer | Lead |\n|---|---|---|---|")
    for job in (job for job in args.only if job in PEERS):
        peer, rounds = PEERS[job], [beside_peer(args, job) for _ in range(args.runs)]
        ours, theirs = (median(runs) for runs in zip(*rounds, strict=True))
        cells = [f"{run.seconds:.2f} s, {run.mib} MiB" for run in (ours, theirs)]
        print(
            f"| {job} | {cells[0]} | {peer}: {cells[1]} | {theirs.seconds / ours.seconds:.1f}x |", flush=True
        )
    if "long" in args.only:
        one_long_range(args)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        work = {"polars-bio": polars_bio_work, "DuckDB": duckdb_work}[sys.argv[2]](*sys.argv[3:])
        start = time.perf_counter()
        totals = ",".join(map(str, work()))
        print(time.perf_counter() - start, totals)
    else:
        main()
