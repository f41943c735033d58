"""Seeded pairs of Parquet files with the columns key, t and a_val or b_val. Each is written on first use.

Those of ranges have whole numbers as times, and the column until.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

Rng = np.random.Generator
NEW_YEAR = int(np.datetime64("2026-01-01", "ns").astype(np.int64))


def clock(rng: Rng, rows: int) -> Any:
    """Nanoseconds of a Poisson process with a thousand events a second."""
    return NEW_YEAR + rng.geometric(1e-6, rows).cumsum()


def side(rng: Rng, name: str, keys: Any, times: Any) -> Any:
    values = rng.integers(0, 1_000_000, len(times))
    return pa.table({"key": keys, "t": pa.array(times, pa.timestamp("ns")), f"{name}_val": values})


def skewed_symbols(rng: Rng, rows: int) -> Any:
    """A thousand short names, the n-th of which is a n-th as frequent as the first."""
    shares = np.cumsum(1 / np.arange(1, 1001))
    names = pa.array(f"S{rank:05}" for rank in range(1000))
    return names.take(np.searchsorted(shares, rng.random(rows) * shares[-1]))


def ticks(rng: Rng, rows: int) -> list[Any]:
    return [side(rng, name, skewed_symbols(rng, rows), clock(rng, rows)) for name in "ab"]


def shuffled(rng: Rng, rows: int) -> list[Any]:
    return [table.take(rng.permutation(rows)) for table in ticks(rng, rows)]


def by_key(rng: Rng, rows: int) -> list[Any]:
    return [table.sort_by([("key", "ascending"), ("t", "ascending")]) for table in ticks(rng, rows)]


def requests(rng: Rng, rows: int) -> list[Any]:
    """No key comes twice. Nineteen in twenty requests get a reply, typically after 50 ms."""
    ids, asked = rng.integers(0, 2**62, rows), clock(rng, rows)
    replied = asked + (50e6 * np.exp(1.5 * rng.standard_normal(rows))).astype(np.int64)
    replies = side(rng, "b", ids, replied).filter(rng.random(rows) >= 0.05)
    return [side(rng, "a", ids, asked), replies.sort_by("t")]


def uuids(rng: Rng, rows: int) -> list[Any]:
    """A million keys of 36 characters."""
    digits = (rng.bytes(16).hex() for _ in range(1_000_000))
    names = pa.array(f"{h[:8]}-{h[8:12]}-{h[12:16]}-{h[16:20]}-{h[20:]}" for h in digits)
    return [side(rng, name, names.take(rng.integers(0, len(names), rows)), clock(rng, rows)) for name in "ab"]


def two_keys(rng: Rng, rows: int) -> list[Any]:
    return [table.append_column("venue", pa.array(rng.integers(0, 4, rows))) for table in ticks(rng, rows)]


def wide(rng: Rng, rows: int) -> list[Any]:
    """Five more columns of text on each side."""
    tables = ticks(rng, rows)
    for index, name in enumerate("ab"):
        for column in range(5):
            numbers = pa.array(rng.integers(0, 10 ** (2 + column), rows)).cast(pa.string())
            texts = pc.binary_join_element_wise("some text", numbers, " ")
            tables[index] = tables[index].append_column(f"{name}_text{column}", texts)
    return tables


def ranges(rng: Rng, name: str, starts: Any, lengths: Any) -> Any:
    """Two dozen keys, as a genome has chromosomes."""
    keys = pa.array(f"chr{number:02}" for number in range(24)).take(rng.integers(0, 24, len(starts)))
    values = rng.integers(0, 1_000_000, len(starts))
    return pa.table({"key": keys, "t": starts, "until": starts + lengths, f"{name}_val": values})


def reads(rng: Rng, rows: int) -> list[Any]:
    """Short reads against a tenth as many features, of which a few are long. They are in no order."""
    features = 1 + rng.lognormal(np.log(1000), 1.5, rows // 10).astype(np.int64)
    lengths = {"a": rng.integers(100, 151, rows), "b": features}
    return [ranges(rng, name, rng.integers(0, 12 * rows, len(own)), own) for name, own in lengths.items()]


def stays(rng: Rng, rows: int) -> list[Any]:
    """In time order, in milliseconds. About twenty are open on each side at any time."""
    starts = {name: (clock(rng, rows) - NEW_YEAR) // 1_000_000 for name in "ab"}
    return [ranges(rng, name, own, rng.geometric(1 / 20, rows)) for name, own in starts.items()]


def one_long_stay(rng: Rng, rows: int) -> list[Any]:
    """The same, but the first row of each side lasts longer than the whole input."""
    tables = stays(rng, rows)
    ends = [np.concatenate([[2 * rows], table["until"].to_numpy()[1:]]) for table in tables]
    return [table.set_column(2, "until", pa.array(own)) for table, own in zip(tables, ends, strict=True)]


KINDS: dict[str, Callable[[Rng, int], list[Any]]] = {
    kind.__name__: kind
    for kind in (ticks, shuffled, by_key, requests, uuids, two_keys, wide, reads, stays, one_long_stay)
}


def folder_of(root: Path, kind: str, rows: int, seed: int = 1) -> Path:
    folder = root / f"{kind}-{rows}-{seed}"
    if not (folder / "b.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in zip("ab", KINDS[kind](np.random.default_rng(seed), rows), strict=True):
            pq.write_table(table, folder / f"{name}.parquet")
    return folder
