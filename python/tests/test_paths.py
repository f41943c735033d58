"""Inputs that are given by their paths."""

import logging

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
    with pytest.warns(timejoin.TimejoinWarning, match="year"):
        pairs = timejoin.window_join(a, b, a_key="user.id", b_key="k", time="t", within=0)
    assert pairs["user.id"].to_pylist() == ["24-06-12", "23-05-11"]


def test_an_unknown_column_comes_with_the_line_of_the_header(saved):
    a = saved("a.csv", "x,y\nk,t\na,1\n")
    with pytest.raises(ValueError, match=r"line 1 is taken as the header.*`skip_lines`"):
        timejoin.window_join(a, a, time="t", within=0)
