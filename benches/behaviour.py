"""How time and memory follow the size and shape of the input. Each line compares runs made in turn."""

from __future__ import annotations

import shlex
import tempfile

from compare import OPTIONS, VARIANTS, call, workload
from measure import TOTALS, Args, arguments, in_turn, measure, sql
from workloads import folder_of


def job(args: Args, name: str, *flags: object, rows: int = 0, query: str = "") -> list[object]:
    folder = folder_of(args.folder, workload(name), rows or args.rows)
    return sql(args.binary, folder, query or TOTALS + call(name), *flags)


def growth(args: Args) -> None:
    layouts = ("window-requests", "window-shuffled", "temporal-shuffled", "temporal-by_key")
    for name in (*(f"{join}-ticks" for join in OPTIONS), *VARIANTS, *layouts):
        sizes = (args.rows * 3 // 10, args.rows * 3)
        in_turn(args, name, {f"{rows:,}": job(args, name, rows=rows) for rows in sizes})


def settings(args: Args) -> None:
    for name in ("window-shuffled", "temporal-shuffled"):
        in_turn(args, name, {f"{n} threads": job(args, name, "--threads", n) for n in (2, 1)})
    name = "window-shuffled"
    in_turn(args, name, {"no limit": job(args, name), "256M": job(args, name, "--memory-limit", "256M")})
    name, late = "window-ticks", TOTALS + call("window-ticks", "lateness => '1s'")
    in_turn(args, name, {"sorted": job(args, name), "lateness": job(args, name, query=late)})


def rewrite(args: Args) -> None:
    band = TOTALS + "a JOIN b ON a.key = b.key AND b.t BETWEEN a.t - INTERVAL '{}' AND a.t + INTERVAL '{}'"
    ticks, requests = (
        band.format("10 milliseconds", "30 milliseconds"),
        band.format("30 seconds", "30 seconds"),
    )
    function, off = TOTALS + call("interval-ticks", "how => 'inner'"), "SET timejoin.rewrite_joins = false; "
    for title, name, rows, queries in (
        ("range join", "interval-ticks", args.rows // 500, {"rule": ticks, "stock": off + ticks}),
        ("range join", "interval-ticks", args.rows, {"function": function, "rule": ticks}),
        ("unique keys", "window-requests", args.rows, {"stock": off + requests, "rule": requests}),
    ):
        commands = {label: job(args, name, rows=rows, query=query) for label, query in queries.items()}
        in_turn(args, f"{title}, {rows:,} rows", commands)


def conditions(args: Args) -> None:
    bounds, condition = (
        "key => 'key', time => 't', within => '20ms', sorted => true",
        "abs(a_val - b_val) < 100000",
    )
    queries = {
        "interval": f"{TOTALS} interval_join(a, b, {bounds})",
        "window with a condition": f"{TOTALS} window_join(a, b, {bounds}, condition => '{condition}')",
    }
    for rows in (args.rows, 3 * args.rows):
        commands = {
            name: job(args, "window-ticks", rows=rows, query=query) for name, query in queries.items()
        }
        in_turn(args, f"ticks, {rows:,} rows", commands)

    side = "(SELECT value AS t FROM range(20000))"
    options = "time => 't', within => 20000, condition => 'a.t + b.t = 19999'"
    query = f"SELECT count(*) FROM window_join({side}, {side}, {options}, policy => '{{}}')"
    limited: dict[str, list[object]] = {
        policy: [args.binary, "sql", "--memory-limit=256M", query.format(policy)]
        for policy in ("nearest_waiting", "closest_first")
    }
    in_turn(args, "400 million pairs, of which few pass", limited)


def checkpoints(args: Args) -> None:
    def afresh(command: list[object]) -> list[object]:
        """In an empty folder, so that no run finds the one before it."""
        line = f'd=$(mktemp -d); cd "$d"; {shlex.join(map(str, command))}; s=$?; rm -r "$d"; exit $s'
        return ["sh", "-c", line]

    binary, folder = args.binary.resolve(), folder_of(args.folder, "ticks", 3 * args.rows).resolve()
    join = [binary, "window", folder / "a.parquet", folder / "b.parquet", "--key=key", "--time=t", "--sorted"]
    join += ["--within=1s"]
    saving = ["-o", "out/", "--checkpoint=state", "--checkpoint-every=1s", "--finish"]
    commands = {"no checkpoint": afresh([*join, "-o", "out.parquet"]), "every second": afresh(join + saving)}
    in_turn(args, f"window-ticks to Parquet, {3 * args.rows:,} rows", commands)

    # Every request waits, for a reply that never comes.
    with tempfile.TemporaryDirectory() as scratch:
        a, b = (f"{scratch}/{name}.parquet" for name in "ab")
        requests = "SELECT value * 7919 AS key, value AS t, value AS a_val FROM range(1000000) ORDER BY t"
        measure([binary, "sql", requests, "-o", a])
        measure([binary, "sql", "SELECT -1 AS key, 1000000 AS t", "-o", b])
        join = [binary, "window", a, b, "--key=key", "--time=t", "--sorted", "--within=9000000"]
        paused = [*join, f"--checkpoint={scratch}/state"]
        measure(paused)
        commands = {
            "read and hold": join,
            "read, hold and save": afresh([*join, "--checkpoint=state"]),
            "resume and save": paused,
        }
        in_turn(args, "a million waiting rows", commands)


def corners(args: Args) -> None:
    """One key throughout. `value` counts the events of both sides, and `n` is their number."""
    shapes = {
        "one key": ("value * 7 + value * value % 5", "50"),
        "one time": ("0 * value", "50"),
        "wide window": ("value / 2 + value % 2 * {n}", "1000000000000"),
        "shrinking gaps": ("value * (2 * {n} - value)", "1000000000000"),
    }
    joins = [
        ("window", f"policy => '{policy}', within")
        for policy in ("nearest_waiting", "oldest_waiting", "closest_first")
    ]
    joins += [
        ("temporal", f"direction => '{direction}', tolerance")
        for direction in ("backward", "forward", "nearest")
    ]
    for shape, (t, width) in shapes.items():
        for join, options in joins:
            sides = ", ".join(f"(SELECT {t} AS t FROM range({first}, {{n}}, 2))" for first in (0, 1))
            query = f"SELECT count(*) FROM {join}_join({sides}, time => 't', {options} => {width})"
            sizes = (args.rows // 50, args.rows // 5)
            commands: dict[str, list[object]] = {
                f"{n:,}": [args.binary, "sql", query.format(n=n)] for n in sizes
            }
            in_turn(args, f"{shape}, {options.split(chr(39))[1]}", commands)


def streams(args: Args) -> None:
    def query(rows: int, ahead: int = 0, select: str = "count(*), sum(vA)") -> str:
        """Keys never return, and there is an event every millisecond."""
        sides = [
            f"(SELECT value AS key, value + {shift} AS t, value AS v FROM range({rows}))"
            for shift in (ahead, 5)
        ]
        options = "key => 'key', time => 't', time_unit => 'ms', within => '1s', lateness => '1s'"
        return f"SELECT {select} FROM window_join({', '.join(sides)}, {options})"

    sizes = (args.rows // 2, 5 * args.rows)
    for title, ahead in (("keys that never return", 0), ("A an hour ahead", 3_600_000)):
        in_turn(args, title, {f"{2 * n:,} events": [args.binary, "sql", query(n, ahead)] for n in sizes})
    written = shlex.join([str(args.binary), "sql", query(args.rows, select="*")])
    in_turn(
        args, "consumer", {f"stalled {s} s": ["sh", "-c", f"{written} | (sleep {s}; wc -l)"] for s in (0, 5)}
    )
    a = "(SELECT value AS key, value AS t, repeat(md5(value::text), 64) AS text FROM range(1048576))"
    b = "(SELECT value * 7919 % 1048576 AS key, value + 1048576 AS t FROM range(1048576))"
    options = "key => 'key', time => 't', within => 9000000, sorted => true"
    wide = f"SELECT sum(length(text)) FROM window_join({a}, {b}, {options})"
    limits = {"no limit": [], "256M": ["--memory-limit=256M"]}
    in_turn(args, "2 GiB waiting", {name: [args.binary, "sql", *flag, wide] for name, flag in limits.items()})


if __name__ == "__main__":
    benchmarks = (growth, settings, rewrite, conditions, checkpoints, corners, streams)
    parts = {part.__name__: part for part in benchmarks}
    given = arguments(__doc__, list(parts))
    for chosen in given.only:
        parts[chosen](given)
