"""Options, inputs, warnings and help as Python users expect them."""

import inspect
import subprocess
import sys
import warnings

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import timejoin

A = pa.table({"t": [5, 1, 9]})
JOINS = [timejoin.window_join, timejoin.interval_join, timejoin.temporal_join, timejoin.tumbling_join]


def whole(a, b, **options):
    return timejoin.window_join(a, b, **options)


def streamed(a, b, **options):
    return timejoin.stream_join("window", a, b, **options).read_all()


both_ways = pytest.mark.parametrize("join", [whole, streamed])


@both_ways
def test_options_keep_their_types(join):
    def columns(**options):
        return join(A, A, time="t", within=0, **options).column_names

    assert columns(suffixes=(None, "_q"), gap=False, status=False) == ["t", "t_q"]
    assert columns(gap=True, status=True) == ["tA", "tB", "gap", "status"]
    for wrong in ({"key": True}, {"key": ["t", None]}, {"a_key": {"t"}}, {"lateness": False}):
        with pytest.raises(TypeError, match=next(iter(wrong))):
            columns(**wrong)


def test_a_memory_limit_may_be_text():
    assert len(streamed(A, A, time="t", within=0, memory_limit="256M")) == 3
    with pytest.raises(ValueError, match="`memory_limit` is 'lots'"):
        streamed(A, A, time="t", within=0, memory_limit="lots")


@both_ways
def test_on_late_may_call_the_package(join):
    found = []

    def on_late(side, reason, rows):
        found.extend(len(again(rows, A, time="t", within=0)) for again in (whole, streamed))

    assert len(join(A, A, time="t", within=0, a_lateness=0, on_late=on_late)) == 2
    assert found == [1, 1]


def test_late_rows_arrive_whole_even_if_arrow_has_no_type_for_them():
    late, a = [], pd.DataFrame({"t": [5, 1, 2], "mixed": [None, 1, "x"], "n": [7, 8, 9]})
    whole(a, A, time="t", within=0, a_lateness=0, on_late=lambda _, __, rows: late.extend(rows.to_pylist()))
    assert late == [{"t": 1, "mixed": "1", "n": 8}, {"t": 2, "mixed": "x", "n": 9}]


@both_ways
def test_late_rows_that_nobody_sees_are_a_warning(join):
    with pytest.warns(
        timejoin.TimejoinWarning, match="A had 1 late and 0 overflowed rows; `on_late`"
    ) as caught:
        join(A, A, time="t", within=0, a_lateness=0)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        join(A, A, time="t", within=0, a_lateness=0, how="left", status=True)
        join(A, A[:0], time="t", within=0)


def test_no_match_is_a_warning_with_its_likely_cause():
    a = pd.DataFrame({"k": ["x", "y"], "t": pd.to_datetime(["2026-01-01", "2026-01-02"])})
    options = {"key": "k", "time": "t", "within": "1s"}
    with pytest.warns(timejoin.TimejoinWarning, match="no row matched: .* steady offset of about 2h"):
        whole(a, a.assign(t=a.t + pd.Timedelta("2h")), **options)
    with pytest.warns(timejoin.TimejoinWarning, match="no key in common: A has keys like 'x', B like 'X'"):
        whole(a, a.assign(k=["X", "Y"]), **options)
    with pytest.warns(timejoin.TimejoinWarning, match="no row matched"):
        streamed(a, a.assign(k=["X", "Y"]), **options)


@both_ways
def test_a_datetime_index_is_the_time(join):
    times = pd.date_range("2026-01-01", periods=2)
    a, b = pd.DataFrame({"v": [1, 2]}, index=times), pd.DataFrame({"w": [3, 4]}, index=times.rename("at"))
    assert pa.table(join(a, b, within="1s")).column_names == ["time", "v", "at", "w"]
    assert pa.table(join(a, a, within="1s")).column_names == ["timeA", "vA", "timeB", "vB"]
    assert len(join(a, pd.DataFrame({"time": times}), time="time", within="1s")) == 2
    with pytest.raises(ValueError, match="both the index and the column 'time'"):
        join(a.assign(time=1), b, within="1s")


@both_ways
def test_datasets_and_iterables_of_batches(join):
    batches = A.to_batches(max_chunksize=1)
    chunks = (batch.to_pandas() for batch in batches)
    for a in (ds.dataset(A), ds.dataset(A).scanner(), batches, iter(batches), chunks, A.to_batches()[0]):
        assert len(join(a, A, time="t", within=0)) == 3
    with pytest.raises(ValueError, match="no batch"):
        join([], A, time="t", within=0)
    with pytest.raises(ValueError, match="but the first had"):
        join([A, A.rename_columns(["u"])], A, time="t", within=0)


@pytest.mark.parametrize("join", JOINS)
def test_help_explains_every_parameter_with_its_real_default(join):
    for name, parameter in inspect.signature(join).parameters.items():
        entry = join.__doc__.replace("**", "").split(f"\n{name}", 1)[1]
        assert "\n    " in entry
        if parameter.default not in (None, parameter.empty):
            assert f"\n{name} : default {parameter.default!r}\n" in join.__doc__
    length = {"temporal_join": {}, "tumbling_join": {"size": 4}}.get(join.__name__, {"within": 4})
    unset = {name: None for name in join.__kwdefaults__}
    b = pa.table({"t": [2, 3, 6, 8]})
    assert join(A, b, time="t", **length) == join(A, b, **unset | {"time": "t", **length})


def test_the_result_is_typed_as_the_kind_of_a(tmp_path):
    (tmp_path / "use.py").write_text(
        "import polars as pl, timejoin\n"
        "reveal_type(timejoin.window_join(pl.DataFrame(), 'b.csv', within=1))\n"
        "reveal_type(timejoin.temporal_join(a=pl.LazyFrame(), b='b.csv'))\n"
        "timejoin.window_join('a.csv', 'b.csv', how='sideways')\n"
        "reveal_type(timejoin.window_join(pl.DataFrame(), 'b.csv', summary=True, b_skip_lines=1))\n"
        "reveal_type(timejoin.window_join(pl.DataFrame(), 'b.csv', output='c.csv', threads=2))\n"
        "timejoin.window_join(pl.DataFrame(), 'b.csv', b_skip_lines='one')\n"
        "timejoin.table('window', 'a.csv', 'b.csv', witin=1)\n"
        "timejoin.window_join('a.csv', 'b.csv', **timejoin.gaps('a.csv', 'b.csv', time='t').bounds)\n"
    )
    said = subprocess.run(
        [sys.executable, "-m", "mypy", "use.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert 'use.py:2: note: Revealed type is "polars.dataframe.frame.DataFrame"' in said.stdout
    assert 'use.py:3: note: Revealed type is "polars.lazyframe.frame.LazyFrame"' in said.stdout
    assert (
        'use.py:5: note: Revealed type is "tuple[polars.dataframe.frame.DataFrame, timejoin.' in said.stdout
    )
    assert 'use.py:6: note: Revealed type is "timejoin._summary.Summary"' in said.stdout
    assert [line for line in range(1, 10) if f"use.py:{line}: error" in said.stdout] == [4, 7, 8]
