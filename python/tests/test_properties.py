import pandas as pd
import pyarrow as pa
import pytest
import timejoin
from hypothesis import given, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


def events(keys):
    return st.lists(st.tuples(st.sampled_from(keys), st.integers(-15, 15)), min_size=1, max_size=25)


def frame(rows, value):
    keys, times = zip(*rows, strict=True)
    return pd.DataFrame({"key": keys, "t": times, value: range(len(rows))})


# Some of the random rows happen to run backwards.
@pytest.mark.filterwarnings("ignore:B runs backwards in time")
@seeded
@given(
    a=events("xyz"),
    b=events("xyz"),
    direction=st.sampled_from(["backward", "forward", "nearest"]),
    strict=st.booleans(),
    tolerance=st.none() | st.integers(0, 6),
)
def test_temporal_join_finds_the_pairs_of_merge_asof(a, b, direction, strict, tolerance):
    a, b = frame(a, "i"), frame(b, "j")
    shared = {"direction": direction, "tolerance": tolerance}
    ours = timejoin.temporal_join(a, b, key="key", time="t", how="left", strict=strict, **shared)
    a, b = (side.sort_values("t", kind="stable") for side in (a, b))
    theirs = pd.merge_asof(a, b, on="t", by="key", allow_exact_matches=not strict, **shared).sort_values("i")
    assert list(ours.i) == list(theirs.i)
    assert list(ours.j.fillna(-1)) == list(theirs.j.fillna(-1))


@seeded
@given(a=events(["x", "y", None]), b=events(["x", "y", None]), within=st.integers(0, 6))
def test_window_join_equals_window_joiner(a, b, within):
    joiner, pairs = timejoin.WindowJoiner(within), []
    log = [(t, side, row, key) for side, rows in (("a", a), ("b", b)) for row, (key, t) in enumerate(rows)]
    for t, side, row, key in sorted(log):
        if pair := getattr(joiner, f"push_{side}")(key, t, row):
            pairs.append((pair.a_val, pair.b_val))
    a, b = pa.table(frame(a, "i")), pa.table(frame(b, "j"))
    ours = timejoin.window_join(a, b, key="key", time="t", within=within)
    assert [(row["i"], row["j"]) for row in ours.to_pylist()] == sorted(pairs)
