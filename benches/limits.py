"""Memory and time with late text, dictionaries, large values, many threads, columns and many waiting rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import Args, arguments, in_turn, measure

Groups = Callable[[], Iterator[Any]]


def parquet(args: Args, name: str, groups: Groups) -> Path:
    """Written on first use, with a row group for each table."""
    path: Path = args.folder / f"{name}.parquet"
    if not path.exists():
        args.folder.mkdir(parents=True, exist_ok=True)
        with pq.ParquetWriter(path, next(groups()).schema) as writer:
            for group in groups():
                writer.write_table(group)
    return path


def texts(prefix: str, numbers: Any) -> Any:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), " ")


def stretches(rows: int, each: int) -> Iterator[Any]:
    return (np.arange(start, min(start + each, rows)) for start in range(0, rows, each))


def join(args: Args, kind: str, a: Path, b: Path, flags: str) -> list[object]:
    return [args.binary, kind, a, b, "--time=t", "--quiet", *flags.split()]


def late_text(args: Args) -> None:
    def command(rows: int) -> list[object]:
        def groups() -> Iterator[Any]:
            for n in stretches(rows, 500_000):
                yield pa.table({"key": n % 1000, "t": n + n * 7919 % 90, "text": texts("some text " * 4, n)})

        path = parquet(args, f"late-text-{rows}", groups)
        return join(
            args, "window", path, path, "--key=key --within=50 --lateness=100 --memory-limit=32M -o /dev/null"
        )

    in_turn(args, "lateness and text, 32M", {f"{n:,}": command(n) for n in (args.rows // 10, args.rows)})


def dictionaries(args: Args) -> None:
    """Each row group has a large dictionary of its own, and the rows are in no order."""

    def command(rows: int) -> list[object]:
        def groups() -> Iterator[Any]:
            for n in stretches(rows, 500_000):
                key, kind = texts("customer", n * 7919 % 200_003), texts("a kind of thing", n // 2)
                columns = {"key": key.dictionary_encode(), "kind": kind.dictionary_encode()}
                yield pa.table(columns | {"t": n * 104_729 % rows})

        path = parquet(args, f"dictionaries-{rows}", groups)
        return join(args, "window", path, path, "--key=key --within=50 --memory-limit=64M -o /dev/null")

    sizes = (args.rows * 45 // 1000, args.rows * 45 // 100)
    in_turn(args, "large dictionaries, 64M", {f"{n:,}": command(n) for n in sizes})


def large_values(args: Args) -> None:
    def shuffled_text() -> Iterator[Any]:
        for n in stretches(22_000, 500):
            yield pa.table({"t": n * 7919 % 22_003, "text": texts("x" * 100_000, n)})

    many = parquet(args, "many", lambda: iter([pa.table({"t": np.arange(10_000)})]))
    one = parquet(args, "one", lambda: iter([pa.table({"t": [0], "text": ["x" * 300_000]})]))
    large = parquet(args, "large", shuffled_text)
    for title, a, b in (("300 KB, 10,000 times", many, one), ("2.2 GB of text, sorted", large, many)):
        flags = "--memory-limit=64M -o /dev/null --format="
        in_turn(
            args, f"{title}, 64M", {to: join(args, "temporal", a, b, flags + to) for to in ("csv", "parquet")}
        )


def threads(args: Args) -> None:
    """A join that is made to partition, however small the limit."""
    rows = args.rows * 3 // 10

    def groups() -> Iterator[Any]:
        for n in stretches(rows, 100_000):
            yield pa.table({"key": n % 1000, "t": n * 104_729 % rows, "text": texts("x" * 90, n)})

    path = parquet(args, f"shuffled-text-{rows}", groups)
    query = (
        "SET timejoin.partitioning = 'partitioned'; "
        "SELECT max(textA), max(textB) FROM window_join(a, a, key => 'key', time => 't', within => 5)"
    )
    flags = ("--threads=4", "--threads=64", "--threads=64 --batch-size=1000000")
    command = [args.binary, "sql", "--quiet", "--memory-limit=128M", f"--table=a={path}", query]
    in_turn(args, "partitions, 128M", {these: [*command, *these.split()] for these in flags})


def columns(args: Args) -> None:
    def command(count: int, extension: str) -> list[object]:
        table = {"t": [1, 2, 3]} | {f"c{n}": [n, n + 1, n + 2] for n in range(count - 1)}
        path = parquet(args, f"columns-{count}", lambda: iter([pa.table(table)])).with_suffix(extension)
        if not path.exists():
            lines = [list(table), *zip(*table.values(), strict=True)]
            path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
        return join(args, "window", path, path, f"--within=1 -o /dev/null --format={extension[1:]}")

    for extension in (".csv", ".parquet"):
        in_turn(args, f"columns of {extension}", {f"{n:,}": command(n, extension) for n in (2000, 20_000)})


def waiting(args: Args) -> None:
    """The growth of the process for each further row that waits under a key of its own, with no payload."""
    sizes = (args.rows // 10, args.rows * 3 // 10)
    for kind, options in (
        ("window", "within => 1e9"),
        ("window", "lower => 0, upper => 1e9"),
        ("window", "within => 1e9, policy => 'closest_first'"),
        ("interval", "within => 1e9"),
        ("temporal", "direction => 'backward'"),
        ("temporal", "direction => 'forward'"),
    ):
        peaks = []
        for rows in sizes:
            sides = [
                f"(SELECT value AS key, value AS t FROM range({rows}))",
                f"(SELECT -1 AS key, {rows} AS t)",
            ]
            inputs = ", ".join(reversed(sides) if "backward" in options else sides)
            shared = "key => 'key', time => 't', sorted => true"
            query = f"SELECT count(*) FROM {kind}_join({inputs}, {shared}, {options})"
            peaks.append(measure([args.binary, "sql", query]).mib)
        print(
            f"{kind}, {options}: {((peaks[1] - peaks[0]) << 20) // (sizes[1] - sizes[0])} bytes a waiting row"
        )


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (late_text, dictionaries, large_values, threads, columns, waiting)
    }
    given = arguments(__doc__, list(parts))
    for chosen in given.only:
        parts[chosen](given)
