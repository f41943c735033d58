"""The Python package beside `merge_asof` and `join_asof`, on frames that are sorted and in memory."""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import timejoin


def frame(rows: int, keys: int, columns: int, name: str, as_text: bool) -> Any:
    rng = np.random.default_rng(ord(name))
    key = rng.integers(keys, size=rows)
    compared = {
        "key": pd.Index([f"S{number:04}" for number in range(keys)]).take(key) if as_text else key,
        "t": np.sort(rng.integers(10**13, size=rows)).astype("datetime64[ns]"),
    }
    values = pd.DataFrame(rng.random((rows, columns)), columns=[f"{name}{at}" for at in range(columns)])
    return pd.concat([pd.DataFrame(compared), values], axis=1)


def race(title: str, ours: Callable[[], Any], peer: Callable[[], Any], peer_name: str, runs: int) -> None:
    """They take turns. The first call of each is not timed, and shows that they agree."""
    assert np.array_equal(ours()["b0"].to_numpy(), peer()["b0"].to_numpy(), equal_nan=True)
    seconds: list[list[float]] = [[], []]
    for _ in range(runs):
        for call, own in zip((ours, peer), seconds, strict=True):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    own_ms, peer_ms = (statistics.median(own) * 1000 for own in seconds)
    print(f"| {title} | {own_ms:.3g} ms | {peer_name}: {peer_ms:.3g} ms | {peer_ms / own_ms:.2f}x |")


def compare(rows: int, keys: int, columns: int, as_text: bool, runs: int) -> None:
    a, b = (frame(rows, keys, columns, name, as_text) for name in "ab")
    title = f"{rows:,} rows, {keys} {'text' if as_text else 'integer'} keys, {columns + 2:,} columns"

    def ours(a: Any, b: Any) -> Callable[[], Any]:
        return lambda: timejoin.temporal_join(a, b, key="key", time="t", how="left")

    race(title, ours(a, b), lambda: pd.merge_asof(a, b, on="t", by="key"), "`merge_asof`", runs)
    if rows > 10_000:
        left, right = pl.from_pandas(a), pl.from_pandas(b)
        race(
            f"{title}, in Polars",
            ours(left, right),
            lambda: left.join_asof(right, on="t", by="key", check_sortedness=False),
            "`join_asof`",
            runs,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--runs", type=int, default=15, help="for the large frames; the small ones get 30 times more"
    )
    runs = parser.parse_args().runs
    print("| Each frame | timejoin | Peer | Lead |\n|---|---|---|---|")
    for as_text in (True, False):
        compare(3_000_000, 500, 1, as_text, runs)
        compare(100, 5, 1, as_text, 30 * runs)
        compare(200, 5, 998, as_text, 30 * runs)
