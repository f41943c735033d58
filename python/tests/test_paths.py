"""Inputs that are given by their paths."""

import logging
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
import timejoin


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "join",
    [
        lambda a: timejoin.window_join(a, a, key="k", time="t", within=0),
        lambda a: timejoin.stream_join("window", a, a, key="k", time="t", within=0).read_all(),
        lambda a: timejoin.sql("FROM window_join(a, a, key => 'k', time => 't', within => 0)", a=a),
    ],
)
def test_a_doubt_is_a_warning_and_a_proven_guess_is_logged(saved, caplog, join):
    with caplog.at_level(logging.INFO), pytest.warns(timejoin.TimejoinWarning) as caught:
        assert join(saved("a.csv", "Title\nk,t\n2.1,1\n2.10,2\n")).num_rows == 2
    [warning] = caught
    assert "'2.1' and '2.10'" in str(warning.message)
    assert "`schema`" in str(warning.message)
    assert warning.filename == __file__
    assert "`skip_lines`" in caplog.text


def test_keys_are_read_by_their_part_and_rows_keep_their_order(saved):
    a = saved("a.jsonl", '{"user": {"id": "24-06-12"}, "t": 9}\n{"user": {"id": "23-05-11"}, "t": 1}\n')
    b = saved("b.csv", "k,t\n23-05-11,1\n24-06-12,9\nunknown,2\n")
    with pytest.warns(timejoin.TimejoinWarning) as caught:
        pairs = timejoin.window_join(a, b, a_key="user.id", b_key="k", time="t", within=0)
    told = " ".join(str(warning.message) for warning in caught)
    assert "year" in told
    assert "'unknown' is no number or time" in told
    assert pairs["user.id"].to_pylist() == ["24-06-12", "23-05-11"]


def test_an_unknown_column_comes_with_the_line_of_the_header(saved):
    a = saved("a.csv", "x,y\nk,t\na,1\n")
    with pytest.raises(ValueError, match=r"line 1 is taken as the header.*`skip_lines`"):
        timejoin.window_join(a, a, time="t", within=0)


def test_every_flag_for_reading_is_an_option(saved):
    a = saved("a.csv", "x|y\n%note\n'k|1'|25.10.2026 02:30|1,5\nsum|Total\n")
    options = {
        "input_format": "csv",
        "delimiter": "|",
        "encoding": "utf-8",
        "no_header": True,
        "columns": ["k", "t", "v"],
        "skip_lines": 1,
        "comment": "%",
        "quote": "'",
        "short_rows": True,
        "decimal": ",",
        "floats": True,
        "schema": "k TEXT",
        "time_format": "day-first",
        "timezone": ZoneInfo("Europe/Berlin"),
        "clock_change": "later",
        "bad_times": "invalid",
    }
    b = pd.DataFrame({"t": pd.to_datetime(["2026-10-25T01:30:00Z"])})
    join = {"time": "t", "within": "0s", "how": "semi"}
    for result in (
        timejoin.window_join(a, b, **join, **options),
        timejoin.window_join(a, b, **join, **{f"a_{name}": value for name, value in options.items()}),
        timejoin.stream_join("window", timejoin.File(a, **options), b, **join).read_all(),
    ):
        assert result.to_pylist() == [{"k": "k|1", "t": "25.10.2026 02:30", "v": 1.5}]
    assert len(timejoin.sql("FROM a", a=timejoin.File(a, **options))) == 2
    assert all(f"{name}:" in timejoin.File.__doc__ for name in [*options, "sheet"])

    with pytest.raises(TypeError, match="`b_skip_lines` is for reading a path"):
        timejoin.window_join(a, b, **join, b_skip_lines=1)
    with pytest.raises(TypeError, match="`header` cannot be 0"):
        timejoin.window_join(a, b, **join, header=0)


def test_a_path_may_start_at_home_and_a_missing_one_is_not_found(saved, tmp_path, monkeypatch):
    saved("a.csv", "t\n1\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert len(timejoin.window_join("~/a.csv", "~/a*.csv", time="t", within=0)) == 1
    for missing in ("~/b.csv", "~/b*.csv"):
        with pytest.raises(FileNotFoundError, match="b.*csv"):
            timejoin.window_join("~/a.csv", missing, time="t", within=0)
