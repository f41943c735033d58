"""timejoin beside its peers, taking turns on the same files. It prints a Markdown table of medians.

A peer's time leaves out Python's start and its imports. timejoin's is its whole process.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from measure import HORIZONS, TOTALS, Measured, arguments, measure, median, sql
from workloads import folder_of

AGGREGATES = "sum(b_val) + max(b_val) - min(b_val) AS b_val"
OPTIONS = {
    "window": "within => '1s'",
    "temporal": "direction => 'backward'",
    "interval": "lower => '-10ms', upper => '30ms'",
    "tumbling": "size => '100ms'",
    "aggregate": f"within => '1s', aggregates => '{AGGREGATES}'",
}
# These run on the ticks.
VARIANTS = {
    "window-outer": "lower => '-200ms', upper => '1s', how => 'full'",
    "window-oldest": "within => '1s', policy => 'oldest_waiting'",
    "window-closest": "within => '1s', policy => 'closest_first'",
    "temporal-nearest": "direction => 'nearest', tolerance => '1s'",
    "temporal-horizons": f"horizons => {[f'{seconds}s' for seconds in HORIZONS]}",
}
ENGINES = ("timejoin", "Polars", "DuckDB", "ClickHouse")
# Where a peer documents several ways to run a join, each is tried once, and the fastest is timed.
FORMS = {"Polars": ["streaming", "in-memory"], "ClickHouse": ["parallel_hash,hash", "full_sorting_merge"]}
PEERS = {
    "window-ticks": ["Polars"],
    "window-oldest": ["Polars"],
    "window-outer": ["Polars"],
    "window-closest": ["Polars"],
    "window-requests": ["DuckDB", "ClickHouse"],
    "window-shuffled": ["Polars"],
    "temporal-ticks": ["Polars", "DuckDB", "ClickHouse"],
    "temporal-nearest": ["Polars"],
    "temporal-shuffled": ["Polars", "DuckDB", "ClickHouse"],
    "temporal-by_key": ["Polars", "DuckDB"],
    "temporal-text": ["Polars", "DuckDB"],
    "temporal-horizons": ["Polars"],
    "interval-ticks": ["DuckDB"],
    "tumbling-ticks": ["DuckDB", "ClickHouse"],
    "aggregate-ticks": ["Polars"],
    **{
        f"{join}-{kind}": ["Polars"]
        for kind in ("uuids", "two_keys", "wide")
        for join in ("window", "temporal")
    },
    "temporal-csv": ["Polars", "DuckDB"],
}


def workload(job: str) -> str:
    return "ticks" if job in VARIANTS else job.split("-")[1]


def call(job: str, streaming: str = "sorted => true") -> str:
    join, kind = job.split("-")
    own = VARIANTS.get(job, "within => '30s'" if kind == "requests" else OPTIONS[join])
    options = [own] if kind in ("shuffled", "by_key") else [own, streaming]
    keys = "['key', 'venue']" if kind == "two_keys" else "'key'"
    return f"{join}_join(a, b, key => {keys}, time => 't', {', '.join(options)})"


def prepare(job: str, args: argparse.Namespace) -> tuple[Path, list[object]]:
    kind = workload(job)
    if kind in ("csv", "text"):
        folder = folder_of(args.folder, "ticks", args.rows)
        files = [folder / f"{name}.csv" for name in "ab"]
        for file in (file for file in files if not file.exists()):
            measure(sql(args.binary, folder, f"SELECT * FROM {file.stem}", "--threads=1", "-o", file))
        if kind == "text":
            return folder, sql(args.binary, folder, TOTALS + call(job), extension="csv")
        return folder, [args.binary, "temporal", *files, "--key=key", "--time=t", "-o", folder / "out.csv"]
    folder = folder_of(args.folder, kind, args.rows)
    if kind == "wide":
        return folder, sql(args.binary, folder, f"SELECT * FROM {call(job)}", "-o", folder / "out.parquet")
    return folder, sql(args.binary, folder, TOTALS + call(job))


def shared_totals(job: str, peer: str) -> int:
    """How many of the count, A's sum and B's sum the peer must agree on."""
    if peer == "floor" or (peer == "Polars" and job.startswith("window")):
        return 0
    # Between two versions that are equally near, Polars takes the later and timejoin the earlier.
    return 2 if job == "temporal-nearest" else 3


def run_peer(peer: str, job: str, folder: Path, *form: str) -> Measured:
    process = measure([sys.executable, Path(__file__).with_name("peer.py"), peer, job, folder, *form])
    seconds, _, totals = process.output.partition(" ")
    return Measured(float(seconds), process.mib, totals)


def run(job: str, args: argparse.Namespace) -> dict[str, Measured]:
    folder, command = prepare(job, args)
    peers = PEERS[job] + ["floor"] * (not job.endswith(("csv", "wide")))
    runs: dict[str, list[Measured]] = {engine: [] for engine in ["timejoin", *peers]}
    best = {
        peer: [min((run_peer(peer, job, folder, form).seconds, form) for form in FORMS[peer])[1]]
        for peer in peers
        if peer in FORMS
    }
    for _ in range(args.runs):
        runs["timejoin"].append(ours := measure(command))
        for peer in peers:
            runs[peer].append(run_peer(peer, job, folder, *best.get(peer, [])))
            totals, shared = runs[peer][-1].output, shared_totals(job, peer)
            if ours.output and totals.split(",")[:shared] != ours.output.split(",")[:shared]:
                sys.exit(f"{job}: {peer} has the totals {totals}, timejoin {ours.output}")
    return {engine: median(measured) for engine, measured in runs.items()}


def draw(results: dict[str, dict[str, Measured]], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 0.5 * len(results) + 1), layout="constrained")
    series = {
        "fastest peer": (
            "#999999",
            [min(row[peer].seconds for peer in PEERS[job]) for job, row in results.items()],
        ),
        "timejoin": ("#1f6feb", [row["timejoin"].seconds for row in results.values()]),
    }
    for shift, (label, (color, seconds)) in zip((0.2, -0.2), series.items(), strict=True):
        bars = axes.barh([at + shift for at in range(len(results))], seconds, 0.4, color=color, label=label)
        axes.bar_label(bars, fmt="%.2f", padding=2)
    axes.set_yticks(range(len(results)), list(results))
    axes.set_xlabel("seconds (less is better)")
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    args, results = arguments(__doc__, list(PEERS)), {}
    print(f"| Job | {' | '.join(ENGINES)} | Floor | Lead |\n|{'---|' * (len(ENGINES) + 3)}")
    for job in args.only:
        row = results[job] = run(job, args)
        cells = [f"{row[e].seconds:.2f} s, {row[e].mib} MiB" if e in row else "" for e in ENGINES]
        floor = f"{row['floor'].seconds:.2f} s" if "floor" in row else ""
        lead = min(row[peer].seconds for peer in PEERS[job]) / row["timejoin"].seconds
        print(f"| {job} | {' | '.join(cells)} | {floor} | {lead:.1f}x |", flush=True)
    if args.chart:
        draw(results, args.chart)


if __name__ == "__main__":
    main()
