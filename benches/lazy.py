"""Time and peak memory of a lazy join of two sorted Parquet scans into `sink_parquet`, as the rows grow."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import measure, median

GROUP_ROWS = 500_000
QUERY = """
import sys, polars as pl, timejoin
a, b = (pl.scan_parquet(f"{{sys.argv[1]}}/{{name}}.parquet") for name in "ab")
({}).sink_parquet(f"{{sys.argv[1]}}/out.parquet")
print(pl.scan_parquet(f"{{sys.argv[1]}}/out.parquet").select(pl.col("b_val").sum()).collect().item())
"""
JOINS = {
    "`temporal_join`": "timejoin.temporal_join(a, b, key='key', time='t', how='left')",
    "with `sorted`": "timejoin.temporal_join(a, b, key='key', time='t', how='left', sorted=True)",
    "`window_join`, sorted": "timejoin.window_join(a, b, key='key', time='t', within='1s', sorted=True)",
    "Polars' `join_asof`": "a.join_asof(b, on='t', by='key', check_sortedness=False)",
}


def write_side(path: Path, rows: int) -> None:
    """A thousand rows a second, of 500 text keys."""
    rng, keys = np.random.default_rng(ord(path.stem)), pa.array([f"S{number:04}" for number in range(500)])
    schema = pa.schema({"key": pa.string(), "t": pa.timestamp("us"), f"{path.stem}_val": pa.int64()})
    with pq.ParquetWriter(path, schema) as file:
        for start in range(0, rows, GROUP_ROWS):
            times = np.sort(rng.integers(start * 1000, (start + GROUP_ROWS) * 1000, GROUP_ROWS))
            columns = [
                keys.take(rng.integers(500, size=GROUP_ROWS)),
                times,
                rng.integers(1000, size=GROUP_ROWS),
            ]
            file.write_table(pa.table(columns, schema=schema))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the inputs are kept")
    parser.add_argument("--rows", type=int, nargs="+", default=[3_000_000, 30_000_000], help="rows a side")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    cells: dict[str, list[str]] = {title: [] for title in JOINS}
    for rows in args.rows:
        folder = args.folder / f"lazy-{rows}"
        if not folder.exists():
            folder.mkdir(parents=True)
            for name in "ab":
                write_side(folder / f"{name}.parquet", rows)
        commands = [[sys.executable, "-c", QUERY.format(join), folder] for join in JOINS.values()]
        rounds = [[measure(command) for command in commands] for _ in range(args.runs)]
        medians = [median(runs) for runs in zip(*rounds, strict=True)]
        assert medians[0].output == medians[1].output == medians[-1].output, "the as-of joins must agree"
        for title, run in zip(JOINS, medians, strict=True):
            cells[title].append(f"{run.seconds:.2f} s, {run.mib} MiB")
    print(
        f"| Join | {' | '.join(f'{rows:,} rows' for rows in args.rows)} |\n|{'---|' * (len(args.rows) + 1)}"
    )
    for title, own in cells.items():
        print(f"| {title} | {' | '.join(own)} |")
