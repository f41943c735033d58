"""The Python package on topics. It must be installed with the feature kafka."""

import json

import pytest
import timejoin


def test_topics_are_inputs_and_outputs_by_the_keywords_of_the_flags(site):
    topic, pairs = site.topic(), site.topic()
    topic.send(json.dumps({"k": "x", "t": t}).encode() for t in (1, 5, 9))
    b, join = {"k": ["x", "x"], "t": [2, 9]}, {"key": "k", "time": "t", "within": 1, "a_sorted": True}
    reading = {"kafka_stop_at_end": True, "kafka_config": {"check.crcs": True}}

    rows = timejoin.window_join(topic.url, b, **join, **reading, a_kafka_start="0:1", kafka_metadata=True)
    assert rows.select(["tA", "kafka_offset"]).to_pylist() == [{"tA": 9, "kafka_offset": 2}]
    assert timejoin.sql(f"SELECT count(*) AS n FROM '{topic.url}'", **reading)["n"].to_pylist() == [3]
    assert timejoin.window_join(topic.url, b, **join, **reading, output=pairs.url).pairs == 2
    assert [json.loads(value)["tB"] for value in pairs.values()] == [2, 9]

    with timejoin.stream_join("window", topic.url, b, **join) as live:
        assert next(live)["tB"][0].as_py() == 2
    for whole in (
        lambda: timejoin.window_join(topic.url, b, **join),
        lambda: timejoin.sql(f"FROM '{topic.url}'"),
    ):
        with pytest.raises(ValueError, match="has no end, and all of it is needed: give `kafka_stop_at_end`"):
            whole()
