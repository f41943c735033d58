"""What the policy `optimal` costs, as ratios of runs made in turn.

`ranked` matches one connected group by a rank, beside SciPy. SciPy's time is that of its matching alone,
from a matrix that is ready. Ours is that of the whole command. `ticks` runs beside `closest_first`.
"""

from __future__ import annotations

import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import TOTALS, Args, arguments, beside_peer, in_turn, sql
from workloads import folder_of

GROUP_ROWS = 100_000
# Rows are 1,000 ticks apart on average, so each has about 20 candidates.
SPACING, WITHIN = 1000, 10_000


def one_group(folder: Path) -> Path:
    """Each row of B is within the bounds of its own row of A, as SciPy needs every row to get a partner."""
    rng = np.random.default_rng(1)
    times = SPACING * np.arange(GROUP_ROWS) + rng.integers(0, 3 * SPACING, GROUP_ROWS)
    folder.mkdir(parents=True, exist_ok=True)
    for side, own in (("a", times), ("b", times + rng.integers(-WITHIN, WITHIN, GROUP_ROWS))):
        table = pa.table({"t": np.sort(own), "amount": rng.integers(0, 10**6, GROUP_ROWS)})
        pq.write_table(table, folder / f"{side}.parquet")
    return folder


def in_scipy(folder: str) -> None:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

    (ta, xa), (tb, xb) = (
        [column.to_numpy() for column in pq.read_table(f"{folder}/{side}.parquet").columns] for side in "ab"
    )
    first, last = np.searchsorted(tb, ta - WITHIN), np.searchsorted(tb, ta + WITHIN, side="right")
    starts = np.concatenate([[0], np.cumsum(last - first)])
    rows = np.repeat(np.arange(len(ta)), last - first)
    columns = first[rows] + np.arange(starts[-1]) - starts[rows]
    # To SciPy, a weight of zero is no candidate.
    weights = csr_array((np.abs(xa[rows] - xb[columns]) + 1.0, columns, starts))
    groups, _ = connected_components(weights @ weights.T)
    if groups > 1:
        sys.exit(f"the rows are {groups} groups")

    start = time.perf_counter()
    a, b = min_weight_full_bipartite_matching(weights)
    print(time.perf_counter() - start, f"{len(a)},{np.abs(xa[a] - xb[b]).sum()}")


def ranked(args: Args) -> None:
    folder = one_group(args.folder / "one-group")
    options = f"time => 't', within => {WITHIN}, policy => 'optimal', rank => 'abs(a.amount - b.amount)'"
    query = f"SELECT count(*), sum(abs(amountA - amountB)) FROM window_join(a, b, {options})"
    own, other = beside_peer(
        args, sql(args.binary, folder, query), [sys.executable, __file__, "--peer", folder]
    )
    print(
        f"ranked, pairs and total {own.output} in both: timejoin {own.seconds:.2f} s, {own.mib} MiB; "
        f"SciPy {other.seconds:.2f} s (lead {other.seconds / own.seconds:.1f})",
        flush=True,
    )


def ticks(args: Args) -> None:
    folder = folder_of(args.folder, "ticks", args.rows)
    options = "key => 'key', time => 't', sorted => true, within => '1s'"
    query = f"{TOTALS} window_join(a, b, {options}, policy => '{{}}')"
    policies = ("closest_first", "optimal")
    in_turn(args, "ticks", {policy: sql(args.binary, folder, query.format(policy)) for policy in policies})


def main() -> None:
    parts = {part.__name__: part for part in (ranked, ticks)}
    args = arguments(__doc__, list(parts))
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        in_scipy(sys.argv[2])
    else:
        main()
