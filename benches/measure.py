"""Time and peak memory of one process."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

TOTALS = "SELECT count(*), sum(a_val), sum(b_val) FROM "
# In seconds.
HORIZONS = [-1, 0, 1, 5, 60]
Args = argparse.Namespace


class Measured(NamedTuple):
    seconds: float
    mib: int
    output: str


def measure(command: Sequence[object]) -> Measured:
    """GNU time reports the memory, since a child of this process would inherit its peak."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        timed = ["time", "-f", "%M", "-o", peak.name, *map(str, command)]
        done = subprocess.run(timed, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stderr}")
        return Measured(seconds, int(peak.read()) // 1024, done.stdout.strip().rpartition("\n")[2])


def median(runs: Sequence[Measured]) -> Measured:
    return sorted(runs)[len(runs) // 2]


def in_turn(args: Args, title: str, commands: dict[str, list[object]]) -> None:
    rounds = [[measure(command) for command in commands.values()] for _ in range(args.runs)]
    medians: list[Measured] = [median(runs) for runs in zip(*rounds, strict=True)]
    cells = [
        f"{name} {run.seconds:.2f} s, {run.mib} MiB" for name, run in zip(commands, medians, strict=True)
    ]
    same = ", same result" if len({run.output for run in medians}) == 1 else ""
    print(
        f"{title}: {'; '.join(cells)} (last/first {medians[-1].seconds / medians[0].seconds:.2f}{same})",
        flush=True,
    )


def beside_peer(args: Args, ours: list[object], peer: list[object]) -> tuple[Measured, Measured]:
    """The medians of runs made in turn. The peer prints its own time, and then totals that must be ours."""
    own, theirs = [], []
    for _run in range(args.runs):
        own.append(measure(ours))
        process = measure(peer)
        seconds, _, totals = process.output.partition(" ")
        if totals != own[-1].output:
            sys.exit(f"{peer} has the totals {totals}, timejoin {own[-1].output}")
        theirs.append(Measured(float(seconds), process.mib, totals))
    return median(own), median(theirs)


def sql(binary: Path, folder: Path, query: str, *flags: object, extension: str = "parquet") -> list[object]:
    tables = [f"--table={name}={folder}/{name}.{extension}" for name in "ab"]
    return [binary, "sql", "--quiet", *tables, *flags, query]


def arguments(about: str | None, parts: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("folder", type=Path, help="where the workloads are kept")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--binary", type=Path, default=Path("target/release/timejoin"))
    parser.add_argument("--before", type=Path, help="an earlier binary, to compare with on Kafka")
    parser.add_argument("--rows", type=int, default=10_000_000, help="rows a side")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="draw the result as SVG")
    return parser.parse_args()
