"""Each flag of the command is a keyword, and means the same."""

import inspect
import re
import subprocess
import sys
import typing
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin
from timejoin import _gaps, _keywords, _options

KINDS = typing.get_args(_options.Kind)
A = {"k": ["x", "X", "y", "y"], "s": [10, 20, 30, 40], "v": [1, 2, 3, 4]}
B = {"k": ["X", "y", "y"], "ms": [21_000, 30_000, 41_000], "w": [5, 6, 7]}


def command(*words):
    return subprocess.run([sys.executable, "-m", "timejoin", *words], capture_output=True, text=True)


def flags_of(name):
    """As keywords. The help lists a flag once, under a heading that says if it has forms for one side."""
    found, prefixes = set(), [""]
    for line in command(name, "--help").stdout.splitlines():
        if line.endswith(":") and not line.startswith(" "):
            prefixes = ["", "a_", "b_"] if "--a-NAME" in line else [""]
        elif flag := re.match(r" {2}(?:-\w,| {3}) --([a-z-]+)", line):
            found |= {prefix + flag[1].replace("-", "_") for prefix in prefixes}
    assert len(found) > 20
    return found - {"help"}


def keys(typed):
    return set(typed.__annotations__)


def test_each_command_has_a_function():
    listed = re.findall(r"^  ([a-z]+) ", command("--help").stdout.split("Example")[0], re.MULTILINE)
    functions = {f"{name}_join" if name in KINDS else name for name in listed}
    # `replay` is WindowJoiner. The others are programs, which the wheel's own command starts.
    assert functions - set(timejoin.__all__) == {"replay", "scheduler", "executor", "completions", "help"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_join_has_just_the_keywords_that_its_command_has_flags(kind):
    flags, join = flags_of(kind), getattr(timejoin, f"{kind}_join")
    shown = set(inspect.signature(join).parameters) - {"a", "b", "flags", "on_late", "summary"}
    sided = {name for name in flags if name[:2] in ("a_", "b_") and name[2:] in keys(_keywords.Reading)}
    assert shown == flags - sided
    assert set(join.__kwdefaults__) - {"on_late"} | keys(_keywords.JoinFlags) | {"output"} == flags
    length = {"temporal": {}, "tumbling": {"size": 1}}.get(kind, {"within": 0})
    given = (
        dict.fromkeys(flags)
        | length
        | {"time": "s"}
        | ({"aggregates": "count(*)"} if kind == "aggregate" else {})
    )
    assert len(join(A, A, **given)) == 4


def test_the_other_functions_have_the_flags_of_their_commands():
    reading = keys(_keywords.Reading)
    assert flags_of("gaps") == keys(_keywords.GapsKeywords)
    assert flags_of("gaps") == _gaps.KEYWORDS | {side + name for name in reading for side in ("", "a_", "b_")}
    assert flags_of("inspect") <= reading | {"time"}
    assert reading == {option.name for option in timejoin._timejoin.options_for_reading()}
    # A table is a keyword of its own name, and a file of statements is a Path.
    listed = set(re.findall(r"^(\w+)$", timejoin.run.__doc__.split("Other Parameters")[1], re.MULTILINE))
    assert flags_of("sql") - {"table", "file"} == listed | reading

    of_jobs = set(timejoin._flags.OF_JOBS | timejoin._flags.WRITING) | {"memory_limit"}
    assert keys(_keywords.StreamKeywords) - {"on_late"} == set().union(*map(flags_of, KINDS)) - of_jobs


def as_file(rows, path):
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


WAYS = {
    "dict": lambda a, b, folder, **options: timejoin.interval_join(a, b, **options),
    "pandas": lambda a, b, folder, **options: timejoin.interval_join(
        pd.DataFrame(a), pd.DataFrame(b), **options
    ),
    "lazy": lambda a, b, folder, **options: timejoin.interval_join(pl.LazyFrame(a), b, **options).collect(),
    "path": lambda a, b, folder, **options: timejoin.interval_join(
        as_file(a, folder / "a.csv"), b, **options
    ),
    "stream": lambda a, b, folder, **options: timejoin.stream_join("interval", a, b, **options).read_all(),
    "table": lambda a, b, folder, **options: timejoin.table("interval", a, b, **options),
    "output": lambda a, b, folder, **options: (
        timejoin.interval_join(a, b, output=folder / "o.parquet", **options)
        and pl.read_parquet(folder / "o.parquet")
    ),
}


@pytest.fixture(params=WAYS)
def joined(request, tmp_path):
    return lambda a, b, **options: pa.table(WAYS[request.param](a, b, tmp_path, **options))


def test_sql_shapes_the_inputs_and_adds_no_column(joined):
    shaped = {"key_expr": "lower(k)", "a_time": "s", "b_time_expr": "ms // 1000", "within": 1}
    result = joined(A, B, **shaped)
    assert result.column_names == ["s", "kA", "v", "kB", "ms", "w"]
    assert sorted(zip(*result.select(["v", "w"]).to_pydict().values(), strict=True)) == [
        (2, 5),
        (3, 6),
        (4, 7),
    ]

    kept = joined(A, B, **shaped, a_where=["v > 1", "V <> 3"], where="k <> 'z'", how="full")
    assert set(zip(*kept.select(["v", "w"]).to_pydict().values(), strict=True)) == {(2, 5), (4, 7), (None, 6)}

    ranges = joined(A, B, key="k", a_time="s", a_end_expr="s + v", b_time_expr="ms // 1000")
    assert sorted(ranges["w"].to_pylist()) == [5, 6, 7]
    with pytest.raises(Exception, match=r"(?s)nope.*Valid fields are [^?]*\bv\b[^?']*$"):
        joined(A, B, **shaped, a_where="nope > 1")


def test_a_date_and_a_time_of_day_are_one_time(joined):
    a = {"day": [date(2026, 1, 2)] * 2, "clock": [time(3), time(5)], "v": [1, 2]}
    b = {"t": [datetime(2026, 1, 2, 5)]}
    assert joined(a, b, a_time=["day", "clock"], b_time="t", within="0s")["v"].to_pylist() == [2]


def test_a_zone_places_the_times_of_a_frame(joined):
    a = {"t": [datetime(2026, 1, 2, 5), datetime(2026, 1, 2, 6)], "v": [1, 2]}
    b = {"at": pd.Series(pd.to_datetime(["2026-01-02T05:00Z"]))}
    options = {"a_time": "t", "b_time": "at", "within": "0s"}
    assert joined(a, b, **options, timezone="Europe/Berlin")["v"].to_pylist() == [2]


def test_shaping_leaves_the_frame_as_it_is():
    a = pd.DataFrame({"t": pd.to_datetime(["2026-01-02 06:00", "2026-01-02 05:00"]), "any": [{1}, object]})
    result = timejoin.window_join(
        a, a, time="t", within="0s", a_where="date_part('hour', t) = 5", timezone="Asia/Tokyo"
    )
    assert result.to_dict("list") == {"tA": [a.t[1]], "anyA": [object], "tB": [a.t[1]], "anyB": [object]}


@pytest.mark.parametrize(
    "given", [{"time_expr": "(" * 5000 + "s" + ")" * 5000}, {"time_expr": "s" + "+1" * 100_000}]
)
def test_an_expression_that_is_too_deep_is_refused(given):
    with pytest.raises(ValueError, match="time_expr"):
        timejoin.window_join(A, A, within=0, **given)


def test_deep_sql_needs_no_deep_stack_of_the_callers():
    script = """
import threading, timejoin
threading.stack_size(1 << 19)
a, deep = {"t": [1]}, "+0" * 400
for given in ({"time_expr": "t" + deep}, {"time": "t", "condition": "a.t = b.t" + deep}):
    thread = threading.Thread(target=lambda: print(len(timejoin.window_join(a, a, within=0, **given))))
    thread.start()
    thread.join()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n1\n"


def test_the_summary_is_the_commands(tmp_path):
    a, b = {"t": [0, 10, None, 50]}, {"t": [9, 19, 70]}
    pairs, summary = timejoin.window_join(a, b, time="t", lower=-10, upper=10, summary=True, stats=True)
    assert (len(pairs), summary.pairs, summary.was_hasty, summary.is_finished) == (2, 2, True, True)
    assert summary.a == timejoin.SideCounts(rows=4, invalid=1, late=0, matched=2, overflow=0, unmatched=1)
    assert (summary.histogram, summary.waiting) == ([("9", 2)], 0)

    files = [
        as_file(pd.DataFrame(rows, dtype="Int64").assign(n=1), tmp_path / name)
        for rows, name in ((a, "a"), (b, "b"))
    ]
    said = command("window", *files, "--time=t", "--within=10", "--stats").stderr
    written = timejoin.window_join(*files, time="t", within=10, stats=True, output=tmp_path / "o.csv")
    assert (written, f"{written}\n") == (summary, said)
    _, read = timejoin.window_join(*files, time="t", within=10, stats=True, summary=True)
    assert read == summary


def test_a_join_writes_and_resumes_as_its_command_does(tmp_path):
    a, b = as_file({"t": [1, 10, 4]}, tmp_path / "a.csv"), as_file({"t": [2, 10]}, tmp_path / "b.csv")
    files = {name: tmp_path / name for name in ("output", "checkpoint")} | {"late": tmp_path / "late.csv"}
    job = {"time": "t", "within": 1, "lateness": 0, "format": "jsonl", "threads": 1, "checkpoint_every": 0.5}
    paused = timejoin.window_join(a, b, **files, **job)
    assert (paused.pairs, paused.a.late, paused.is_finished) == (1, 1, False)
    assert "not finished" in timejoin.inspect(files["checkpoint"])
    flags = [
        f"--{name.replace('_', '-')}={value}"
        for name, value in (files | job | {"checkpoint_every": "1s"}).items()
    ]
    assert command("window", a, b, "--finish", *flags).returncode == 0
    assert files["output"].read_text() == '{"tA":1,"tB":2}\n{"tA":10,"tB":10}\n'
    assert timejoin.window_join(a, b, **files, **job).is_finished

    with pytest.raises(ValueError, match="input"):
        timejoin.window_join(a, b, time="t", within=1, output=a)
    assert a.read_text() == "t\n1\n10\n4\n"


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        (
            {"checkpoint": "state"},
            TypeError,
            "`checkpoint` is for a join that writes its rows: give `output`",
        ),
        ({"late": "late.csv"}, TypeError, "`on_late` receives"),
        ({"stats": True}, TypeError, "give `summary=True`"),
        ({"output": "o.csv", "on_late": print}, TypeError, "give `late`"),
        ({"output": "o.csv", "cluster": "df://127.0.0.1:1"}, TypeError, "`cluster` needs inputs"),
        ({"threads": 0}, ValueError, "`threads` is '0'"),
        ({"threads": True}, TypeError, "`threads` cannot be True"),
        ({"output": "o.csv", "checkpoint_every": timedelta(0)}, ValueError, "above zero"),
        ({"time_expr": "s"}, ValueError, "`time` and `time_expr` clash"),
    ],
)
def test_a_keyword_that_cannot_work_is_refused_by_name(given, error, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=words):
        timejoin.window_join(A, A, time="s", within=0, **given)
    assert not list(tmp_path.iterdir())


def test_limits_apply_to_frames():
    a = {"t": np.arange(300_000)[::-1]}
    for limits in ({"memory_limit": "4M"}, {"threads": 1, "batch_size": 100}):
        assert timejoin.window_join(a, a, time="t", within=0, **limits)["tB"].to_pylist() == a["t"].tolist()
    with pytest.raises(MemoryError):
        timejoin.aggregate_join(a, a, time="t", within=10**6, aggregates="median(b.t)", memory_limit="1M")


def test_holidays_may_be_a_file(tmp_path):
    (tmp_path / "days.csv").write_text("date,name\n2026-12-25,Christmas\n")
    a, b = {"t": [date(2026, 12, 24)]}, {"t": [date(2026, 12, 28)]}
    for days in (tmp_path / "days.csv", str(tmp_path / "days.csv"), "2026-12-25"):
        assert len(timejoin.window_join(a, b, time="t", within="1bd", holidays=days)) == 1


def test_a_dict_of_arrays_is_a_frame():
    minutes = np.array(["2026-01-01T00:01", "2026-01-01T00:05"], "datetime64[m]")
    a = {
        "t": minutes,
        "n": np.array([1, 2]),
        7: pd.Series([0.5, None]),
        "p": pl.Series(["u", "v"]),
        "q": (1, None),
    }
    result = timejoin.window_join(a, {"t": [datetime(2026, 1, 1, 0, 5)]}, time="t", within="0s", how="semi")
    a["n"][1] = 0
    assert result.to_pylist() == [{"t": datetime(2026, 1, 1, 0, 5), "n": 2, "7": None, "p": "v", "q": None}]
    assert len(timejoin.window_join(iter([{"t": [1]}, {"t": [2]}]), {"t": [2]}, time="t", within=0)) == 1
    for wrong, error, words in [
        ({"t": [1], "u": [1, 2]}, ValueError, "of one length"),
        ({"t": [1], "u": "x"}, TypeError, "column u must be a list"),
        ({"t": [1, "x"]}, ValueError, "column t must be of one type"),
    ]:
        with pytest.raises(error, match=words):
            timejoin.window_join(wrong, wrong, time="t", within=0)


def test_gaps_are_those_of_the_command_and_draw_themselves(tmp_path):
    till, terminal = "data/recipes/till.csv", "data/recipes/terminal.csv"
    said = command(
        "gaps", till, terminal, "--key", "shop", "--time", "at", "-o", tmp_path / "said.svg"
    ).stdout
    found = timejoin.gaps(till, terminal, key="shop", time="at", output=tmp_path / "found.svg")
    assert said.endswith(f"suggested: --lower {found.lower} --upper {found.upper}\n")
    assert repr(found) == said.replace("--lower", "lower").replace("--upper", "upper").rstrip()
    assert found._repr_svg_() == (tmp_path / "said.svg").read_text() == (tmp_path / "found.svg").read_text()

    a, b = (pd.read_csv(path, parse_dates=["at"]).assign(odd=object()) for path in (till, terminal))
    assert timejoin.gaps(a, b.set_index("at"), key_expr="upper(shop)", a_time="at").bounds == found.bounds
    assert len(timejoin.window_join(a, b, key="shop", time="at", **found.bounds)) > 0.8 * min(len(a), len(b))

    nothing = timejoin.gaps(A, A, a_key="k", b_key_expr="'none'", time="s")
    assert nothing.lower is None and "<svg" in nothing.svg
    with pytest.raises(ValueError, match="nothing stands out"):
        _ = nothing.bounds
    with pytest.raises(TypeError, match="within"):
        timejoin.gaps(A, A, time="s", within=1)


def test_inspect_says_what_the_command_does(tmp_path):
    (tmp_path / "a.csv").write_text("Title\nk;t\nx;5\ny;3\n")
    said = command("inspect", tmp_path / "a.csv", "--time", "t").stdout
    assert timejoin.inspect(tmp_path / "a.csv", time="t") == said.replace(
        "--skip-lines", "`skip_lines`"
    ).replace("--delimiter", "`delimiter`")
    assert "column_1" in timejoin.inspect(tmp_path / "a.csv", no_header=True, skip_lines=2)


def test_a_build_without_kafka_says_so_and_shows_no_secret():
    topic = timejoin.File(
        "kafka://127.0.0.1:1/t", kafka_config={"sasl.password": "secret"}, kafka_start="latest"
    )
    assert "secret" not in repr(topic)
    with pytest.raises(ValueError, match="feature kafka"):
        timejoin.window_join(topic, A, time="s", within=0)


def test_values_as_python_has_them(tmp_path):
    indexed = pd.DataFrame({"s": [10]}, index=pd.date_range("2026", periods=1))
    assert (
        len(timejoin.window_join(indexed, A, time_expr="s", within=0, memory_limit=1e9, threads=np.int8(1)))
        == 1
    )
    one = timejoin.File(as_file({"x": [1]}, tmp_path / "a.csv"), columns=["last, first"])
    assert timejoin.sql("FROM a", a=one).column_names == ["last, first"]
    assert "within" in typing.get_type_hints(timejoin.window_join)
    with pytest.raises(TypeError, match="`query` cannot be"):
        timejoin.sql(b"SELECT 1")
