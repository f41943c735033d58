"""One change log in each of Debezium's forms gives the same rows."""

import base64
import json
from datetime import datetime, timezone
from decimal import Decimal

import fastavro
import pytest
from conftest import record

NOON = int(datetime(2026, 3, 1, 12, tzinfo=timezone.utc).timestamp())


def digits(number):
    return number.to_bytes(16, "big", signed=True)


def named(plain, name, **more):
    return ["null", {"type": plain, "connect.name": name, **more}]


VARIABLE = record("VariableScaleDecimal", scale="int", value="bytes")
COLUMNS = {
    "born": ("int32", "int", "io.debezium.time.Date"),
    "wakes": ("int64", "long", "io.debezium.time.MicroTime"),
    "seen": ("int64", "long", "io.debezium.time.MicroTimestamp"),
    "joined": ("string", "string", "io.debezium.time.ZonedTimestamp"),
}
DECIMAL = "org.apache.kafka.connect.data.Decimal"
ROW = record(
    "Value",
    id="int",
    tier=["null", "string"],
    **{column: named(plain, name) for column, (_, plain, name) in COLUMNS.items()},
    credit=named("bytes", DECIMAL, logicalType="decimal", precision=64, scale=2),
    score=["null", VARIABLE | {"connect.name": "io.debezium.data.VariableScaleDecimal"}],
)
ENVELOPE = record(
    "Envelope",
    before=["null", ROW],
    after=["null", "Value"],
    source=record("Source", ts_ms="long", ts_us=["null", "long"]),
    op="string",
    ts_ms=["null", "long"],
)
CONNECT_FIELDS = [
    {"field": "id", "type": "int32"},
    *({"field": column, "type": plain, "name": name} for column, (plain, _, name) in COLUMNS.items()),
    {"field": "credit", "type": "bytes", "name": DECIMAL, "parameters": {"scale": "2"}},
    {"field": "score", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
]
CONNECT_SCHEMA = {
    "type": "struct",
    "fields": [{"field": part, "fields": CONNECT_FIELDS} for part in ("before", "after")],
}


def customer(number, tier, scale=1):
    return {
        "id": number,
        "tier": tier,
        "born": -1,
        "wakes": 25_200_500_000,
        "seen": 1_529_507_596_945_104,
        "joined": "2018-06-20T17:13:16.5+02:00",
        "credit": Decimal("-12.05"),
        "score": {"scale": scale, "value": digits(125)},
    }


def change(op, second, before=None, after=None, micros=None):
    source = {"ts_ms": 1000 * (NOON + second), "ts_us": micros and 10**6 * (NOON + second) + micros}
    return {"before": before, "after": after, "source": source, "op": op, "ts_ms": 1000 * (NOON + 999)}


CHANGES = [
    change("r", 0, after=customer(1, "basic")),
    change("c", 1, after=customer(2, "basic")),
    change("u", 10, customer(1, "basic"), customer(1, "gold", scale=3), micros=7),
    change("d", 20, dict.fromkeys(customer(2, None)) | {"id": 2}),
    None,
    change("c", 30, after=customer(2, "again")),
]
ORDERS = [
    (1, 5, "basic"),
    (1, 10, "basic"),
    (1, 11, "gold"),
    (2, 19, "basic"),
    (2, 20, None),
    (2, 31, "again"),
]


def as_json(event):
    def encoded(value):
        return base64.b64encode(digits(int(100 * value)) if isinstance(value, Decimal) else value).decode()

    return json.dumps({"schema": CONNECT_SCHEMA, "payload": event} if event else None, default=encoded)


def log_in(form, site):
    if form == "JSON file":
        (site.folder / "log").write_text("".join(as_json(event) + "\n" for event in CHANGES))
        return "log"
    if form == "Avro file":
        with open(site.folder / "log", "wb") as file:
            fastavro.writer(file, ENVELOPE, filter(None, CHANGES))
        return "log"
    topic = site.topic()
    if form == "JSON topic":
        topic.send(event and as_json(event).encode() for event in CHANGES)
    else:
        topic.write(ENVELOPE, CHANGES)
    return f"{topic.url} --kafka-registry {site.registry.url} --kafka-stop-at-end"


@pytest.mark.parametrize("flags", ["", "--sorted --checkpoint state --finish"])
@pytest.mark.parametrize("form", ["JSON file", "Avro file", "JSON topic", "Avro topic"])
def test_orders_meet_the_customer_as_it_was(site, form, flags):
    lines = [f"{number},2026-03-01T12:00:{second:02}Z\n" for number, second, _ in ORDERS]
    (site.folder / "orders.csv").write_text("id,t\n" + "".join(lines))
    run = site.run(
        f"temporal orders.csv {log_in(form, site)} --key id --a-time t --b-cdc debezium "
        f"--how left --format jsonl {flags}"
    )
    rows = sorted(run.rows(), key=lambda row: row["t"])
    assert [row["tier"] for row in rows] == [tier for *_, tier in ORDERS]
    assert ": 5 rows" in run.err and "invalid" not in run.err
    assert rows[2] == {
        "id": 1,
        "t": "2026-03-01T12:00:11Z",
        "cdc_time": "2026-03-01T12:00:10.000007Z",
        "tier": "gold",
        "born": "1969-12-31",
        "wakes": "07:00:00.500",
        "seen": "2018-06-20T15:13:16.945104",
        "joined": "2018-06-20T15:13:16.500Z",
        "credit": -12.05,
        "score": 0.125,
        "cdc_deleted": False,
    }
    assert rows[0]["score"] == 12.5


def test_a_plain_row_among_changes_is_never_dropped(site):
    topic = site.topic()
    topic.send([as_json(CHANGES[0]).encode(), b"rubbish", b'{"id": 1}'])
    site.select(topic, "--cdc debezium --kafka-skip-bad").fails("offset 2", "no change event")


def test_a_truncation_is_never_dropped(site):
    topic = site.topic()
    topic.write(ENVELOPE, [CHANGES[0], change("t", 1)])
    site.select(topic, "--cdc debezium --kafka-skip-bad").fails("offset 1", "empties the whole table")
    assert site.select(topic, "--cdc debezium --bad-rows bad.jsonl", "id").rows() == [{"id": 1}]
