import logging
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import timejoin

BANK = {"t": [10, 11, 30], "ref": ["x", None, "z"], "amount": [5, 5, 7], "payer": ["p", "q", "r"]}
BOOKS = {"t": [11, 12, 14], "ref": ["y", "y", "x"], "amount": [9, 5, 5], "entry": [1, 2, 3]}
OPTIONS = {
    "time": "t",
    "within": 5,
    "condition": "a.amount = b.amount",
    "rank": "CASE WHEN a.ref = b.ref THEN 1 ELSE 2 END",
    "candidates": "n",
}
PAIRS = {"payer": ["p", "q"], "entry": [3, 2], "nA": [2, 2], "nB": [2, 2]}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_matched_by_a_condition_and_a_rank(frame):
    pairs = timejoin.window_join(frame(BANK), frame(BOOKS), **OPTIONS)
    assert pa.table(pairs).select(list(PAIRS)).to_pydict() == PAIRS


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_get_the_best_matching_and_several_partners(frame):
    a, b = frame({"t": [1, 4, 20]}), frame({"t": [5, 7, 8]})

    def pairs(**options):
        result = pa.table(timejoin.window_join(a, b, time="t", within=4, **options))
        return sorted(zip(result["tA"].to_pylist(), result["tB"].to_pylist(), strict=True))

    assert pairs(policy="optimal") == [(1, 5), (4, 7)]
    assert pairs(policy="optimal", rank="-b.t") == [(1, 5), (4, 8)]
    assert pairs(a_capacity=2) == [(4, 5), (4, 7)]
    assert pairs(b_capacity=2) == [(1, 5), (4, 5)]
    assert pairs(a_capacity=2, policy="optimal") == [(1, 5), (4, 7), (4, 8)]


def test_a_stream_counts_the_pairs_in_doubt():
    a, b = pa.table(BANK).to_reader(), pa.table(BOOKS).to_reader()
    stream = timejoin.stream_join("window", a, b, sorted=True, **OPTIONS)
    assert stream.read_all().sort_by("payer").select(list(PAIRS)).to_pydict() == PAIRS
    assert stream.counts.doubtful_pairs == 2


def test_an_expression_reads_an_index_and_categories():
    bank = pd.DataFrame(BANK).set_index("payer")
    books = pd.DataFrame(BOOKS).astype({"ref": "category"})
    pairs = timejoin.interval_join(bank, books, time="t", within=5, condition="payer = 'q' AND b.ref = 'y'")
    assert sorted(pairs.entry) == [1, 2]


def test_a_bad_expression_lists_every_column_of_both_frames():
    with pytest.raises(
        ValueError, match="`condition`: 'amout'.*t, ref, amount, payer.*t, ref, amount, entry"
    ):
        timejoin.window_join(pd.DataFrame(BANK), pd.DataFrame(BOOKS), time="t", within=5, condition="amout")


def test_days_are_local_or_said_not_to_be(caplog):
    rows = pd.DataFrame({"t": pd.to_datetime(["2026-10-25T22:50:00Z"])})
    with caplog.at_level(logging.INFO, "timejoin"):
        days = timejoin.tumbling_join(rows, rows, time="t", size="1d", window_zone=ZoneInfo("Europe/Berlin"))
        assert (days.window_end - days.window_start)[0] == pd.Timedelta("25h")
        assert not caplog.messages

        timejoin.tumbling_join(rows, rows, time="t", size="1d")
        timejoin.sql("SELECT * FROM tumbling_join(a, a, time => 't', size => '1d')", a=rows)
        timejoin.stream_join("tumbling", rows, rows.copy(), time="t", size="1d").read_all()
    assert ["`window_zone`" in message for message in caplog.messages] == [True] * 3
