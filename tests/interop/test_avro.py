"""Avro in topics and files, as Confluent's client and fastavro write and read it."""

import base64
import json
import struct
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from conftest import logical, record, wait_until

START = datetime(2026, 3, 1, tzinfo=timezone.utc)
MILLIS = logical("long", "timestamp-millis")
PLAIN = record("Plain", t="long", text="string")

EVERY_TYPE = record(
    "Every",
    t=MILLIS,
    local=["null", logical("long", "local-timestamp-micros")],
    day=[logical("int", "date"), "null"],
    clock=logical("long", "time-micros"),
    price=logical("bytes", "decimal", precision=10, scale=2),
    vast=logical("bytes", "decimal", precision=64, scale=4),
    colour=["null", {"type": "enum", "name": "Colour", "symbols": ["RED", "GREEN"]}],
    id=["null", logical("string", "uuid")],
    user=["null", record("User", id="int", tags={"type": "array", "items": "Colour"})],
    counts={"type": "map", "values": ["null", "double"]},
    number=["null", "int", "long"],
    either=["null", "boolean", "string"],
    zip="string",
    weight="float",
    raw="bytes",
    nothing="null",
)
FULL = {
    "t": START,
    "local": datetime(9999, 12, 31, 23, 59, 59, 999_999),
    "day": date(1969, 12, 31),
    "clock": time(12, 34, 56, 7),
    "price": Decimal("-12.50"),
    "vast": Decimal("1" * 24 + ".0001"),
    "colour": "GREEN",
    "id": UUID(int=7),
    "user": {"id": 1, "tags": ["RED", "GREEN"]},
    "counts": {"a": 1.5, "b": None},
    "number": 2**40,
    "either": True,
    "zip": "2026-01-01",
    "weight": 0.5,
    "raw": b"\x00\xff",
    "nothing": None,
}
SPARSE = FULL | dict.fromkeys(["local", "day", "colour", "id", "user", "number", "either"])
# A UUID and a union without a common type become text.
WRITTEN = [FULL | {"id": str(UUID(int=7)), "either": "true"}, SPARSE]


def plain(times):
    return [{"t": t, "text": f"row {t}"} for t in times]


def write_file(path, schema, rows, **options):
    with open(path, "wb") as file:
        fastavro.writer(file, schema, rows, **options)


def read_file(path):
    with open(path, "rb") as file:
        return list(fastavro.reader(file))


def test_every_type_goes_from_topic_to_topic(site):
    source, out = site.topic(), site.topic()
    source.write(EVERY_TYPE, [FULL, SPARSE])
    flags = f"--kafka-registry {site.registry.url} --kafka-stop-at-end --format avro"
    site.run(f"sql --table t={source.url} {flags} -o {out.url} 'FROM t'").ok()
    assert out.read(2) == WRITTEN


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz"])
def test_every_type_goes_from_file_to_file(site, codec):
    write_file(site.folder / "in.avro", EVERY_TYPE, [FULL, SPARSE] * 500, codec=codec)
    site.run("sql --table t=in.avro -o out.avro 'FROM t'").ok()
    assert read_file(site.folder / "out.avro") == WRITTEN * 500


NUMBERS = ["null", "long", "double"]
MIXED = record("Mixed", t="long", v=NUMBERS, inner=record("Inner", v=NUMBERS))
MIXED_ROWS = [{"t": t, "v": v, "inner": {"v": v}} for t, v in enumerate([5, 1.5, 2**53 + 1, 6, None])]
MIXED_TEXTS = ["5.0", "1.5", "9007199254740993", "6.0", None]


@pytest.mark.parametrize("block_bytes", [1, 1000])
def test_a_long_that_no_double_holds_makes_its_union_text(site, block_bytes):
    write_file(site.folder / "in.avro", MIXED, MIXED_ROWS, sync_interval=block_bytes)
    rows = site.run("sql --table t=in.avro --format jsonl 'FROM t'").rows()
    assert [row["v"] for row in rows] == [row["inner"]["v"] for row in rows] == MIXED_TEXTS


def test_a_long_that_no_double_holds_widens_a_job_and_is_never_dropped(site):
    topic = site.topic()
    (site.folder / "b.csv").write_text("t\n0\n")
    flags = f"--kafka-registry {site.registry.url} --kafka-skip-bad"
    job = f"temporal {topic.url} b.csv --time t --a-sorted --checkpoint state -o out.jsonl {flags}"
    topic.write(MIXED, MIXED_ROWS[:2])
    site.run(f"{job} --kafka-stop-at-end").ok()
    fixed = site.run(f"sql --table t={topic.url} {flags} 'SELECT v FROM t'")
    wait_until(lambda: fixed.files[0].read_text() == "v\n5.0\n1.5\n")

    topic.write(MIXED, MIXED_ROWS[2:])
    fixed.fails("offset 2", "may be valid")
    site.run(f"{job} --finish").ok()
    assert [json.loads(line)["v"] for line in open(site.folder / "out.jsonl")][2:] == MIXED_TEXTS[2:]
    assert [row["v"] for row in site.select(topic, "--kafka-skip-bad").rows()] == MIXED_TEXTS


def test_what_avro_lacks_is_written_without_loss(site):
    columns = (
        """arrow_cast(18446744073709551615, 'UInt64') AS "1st", """
        """arrow_cast(-1500, 'Duration(ms)') AS "a gap", """
        """TIME '12:00:00.000000001' AS a_gap, named_struct('a b', [[1], NULL]) AS nested"""
    )
    (site.folder / "query.sql").write_text(f"SELECT {columns}")
    site.run("sql -f query.sql -o out.avro").ok()
    assert read_file(site.folder / "out.avro") == [
        {
            "_1st": 2**64 - 1,
            "a_gap": Decimal("-1.5"),
            "a_gap_": "12:00:00.000000001",
            "nested": {"a_b": [[1], None]},
        }
    ]


def test_a_job_goes_on_through_two_new_schemas_and_a_kill(site):
    money = logical("bytes", "decimal", precision=12, scale=2)
    state = {"type": "enum", "name": "State", "symbols": ["NEW"]}
    schemas = [
        record("Order", n="int", t=MILLIS, amount="int", user=record("User", id="long"), note="string"),
        record("Order", n="long", t=MILLIS, amount="double", user=record("User", id="long"), state=state),
        record(
            "Order",
            t=logical("long", "timestamp-micros"),
            n="long",
            user=record("User", tier=["null", "string"], id="long"),
            amount="double",
            fee=["null", money],
        ),
    ]
    new = [
        {"amount": 1, "note": "x"},
        {"amount": 2.5, "state": "NEW"},
        {"amount": 3.5, "fee": Decimal("0.10")},
    ]

    def order(n):
        user = {"id": n} | ({"tier": "gold"} if n >= 2000 else {})
        return {"n": n, "t": START + timedelta(seconds=n), "user": user} | new[n // 1000]

    orders, payments, out = site.topic(3), site.topic(2), site.topic(2)

    def feed(part):
        numbers = range(1000 * part, 1000 * part + 1000)
        orders.write(schemas[part], map(order, numbers))
        paid = [{"n": n, "t": START + timedelta(seconds=n + 1)} for n in numbers]
        payments.write(record("Payment", n="long", t=MILLIS), paid)

    job = (
        f"window {orders.url} {payments.url} --key n --time t --within 5s --lateness 30s --checkpoint state "
        f"--checkpoint-every 100ms --kafka-registry {site.registry.url} --format avro -o {out.url}"
    )
    feed(0)
    first = site.run(job)
    out.read(900)
    feed(1)
    out.read(1100)
    first.process.kill()
    first.process.wait()
    second = site.run(job)
    out.read(1900)
    feed(2)
    out.read(2900)
    assert "column 'fee' is new" in second.stop().err
    site.run(f"{job} --finish").ok()

    rows = sorted(out.read(3000), key=lambda row: row["n"])
    assert [row["n"] for row in rows] == list(range(3000))
    for row in rows:
        wanted = order(row["n"])
        wanted["tA"], wanted["tB"] = wanted["t"], wanted.pop("t") + timedelta(seconds=1)
        row["user"] = {name: value for name, value in row["user"].items() if value is not None}
        assert {name: value for name, value in row.items() if value is not None} == wanted
    assert len(site.registry.subjects[f"{out.name}-value"]) == 3


def test_old_and_new_writers_may_take_turns(site):
    topic = site.topic()
    old = topic.encode(
        record("R", t="int", weight="float"), [{"t": t, "weight": 0.1} for t in range(0, 40, 2)]
    )
    new = topic.encode(
        record("R", weight="double", t="long"), [{"t": t, "weight": 0.1} for t in range(1, 40, 2)]
    )
    topic.send(value for both in zip(old, new, strict=True) for value in both)
    assert site.select(topic).rows() == [{"t": t, "weight": 0.1} for t in range(40)]


def test_a_folder_of_files_may_have_several_schemas_and_grow(site):
    (site.folder / "in").mkdir()
    (site.folder / "b.csv").write_text("t\n0\n")
    job = "temporal in b.csv --time t --a-sorted --checkpoint state -o out.jsonl"
    write_file(
        site.folder / "in/1.avro", record("R", t="int", u=record("U", a="int")), [{"t": 1, "u": {"a": 1}}]
    )
    site.run(job).ok()
    second = site.folder / "in/2.avro"
    write_file(second, record("R", t="long", u=record("U", b="string")), [{"t": 2, "u": {"b": "x"}}])
    whole = second.read_bytes()
    second.write_bytes(whole[:-3])
    site.run(job).ok()
    site.run("sql --table t=in 'FROM t'").fails("2.avro", "cut off")
    second.write_bytes(whole)
    site.run(f"{job} --finish").ok()
    wanted = [{"a": 1, "b": None}, {"a": None, "b": "x"}]
    assert [json.loads(line)["u"] for line in open(site.folder / "out.jsonl")] == [{"a": 1}, wanted[1]]
    assert [row["u"] for row in site.run("sql --table t=in --format jsonl 'FROM t'").rows()] == wanted


def test_a_file_that_is_being_written_is_read_as_it_gains_blocks(site):
    (site.folder / "b.csv").write_text("t\n0\n")
    job = "temporal in.avro b.csv --time t --a-sorted --checkpoint state -o out.jsonl"
    with open(site.folder / "in.avro", "wb") as file:
        writer = fastavro.write.Writer(file, PLAIN)
        for row in plain(range(1, 4)):
            writer.write(row)
            writer.flush()
            site.run(job).ok()
    site.run(f"{job} --finish").ok()
    assert [json.loads(line)["tA"] for line in open(site.folder / "out.jsonl")] == [1, 2, 3]


def test_broken_messages_are_set_aside_whole_and_their_neighbours_are_read(site):
    topic = site.topic()
    good = topic.encode(PLAIN, plain(range(60)))
    broken = [
        good[0][:-1],
        good[0] + b"\x01",
        good[0] + good[1],
        good[0][:5],
        good[0][:-1] + b"\xff",
        b"\x00" + struct.pack(">I", 999) + b"\x02",
        b"\x00\xff\xff\xff\xff",
        b"rubbish",
    ]
    topic.send(value for place, bad in enumerate(broken) for value in [*good[7 * place : 7 * place + 7], bad])
    topic.send([*good[56:], None])
    wanted = [*plain(range(60)), {"t": None, "text": None}]
    site.select(topic).fails("partition 0, offset 7", "not valid Avro", "--bad-rows")
    skipping = site.select(topic, "--kafka-skip-bad")
    assert skipping.rows() == wanted and "dropped 8 messages" in skipping.err
    assert site.select(topic, "--bad-rows bad.jsonl").rows() == wanted
    raws = [json.loads(line)["raw"] for line in open(site.folder / "bad.jsonl")]
    assert [
        base64.b64decode(raw[7:]) if raw.startswith("base64:") else raw.encode() for raw in raws
    ] == broken


def test_protobuf_is_refused_by_name_and_never_dropped(site):
    schema = Schema('syntax = "proto3"; message M { int64 t = 1; }', "PROTOBUF")
    only, mixed = site.topic(), site.topic()
    message = (
        b"\x00"
        + struct.pack(">I", site.client.register_schema(f"{only.name}-value", schema))
        + b"\x00\x08\x01"
    )
    only.send([message])
    mixed.send([*mixed.encode(PLAIN, plain([1])), message])
    for topic in (only, mixed):
        site.select(topic, "--kafka-skip-bad").fails("Protobuf")


@pytest.mark.parametrize(
    "schema, value", [(record("Node", next=["null", "Node"]), b"\x00"), ("long", b"\x02")]
)
def test_a_schema_that_is_no_table_is_refused_and_never_dropped(site, schema, value):
    topic = site.topic()
    number = site.client.register_schema("other", Schema(json.dumps(schema), "AVRO"))
    topic.send([*topic.encode(PLAIN, plain([1])), b"\x00" + struct.pack(">I", number) + value])
    site.select(topic, "--kafka-skip-bad").fails("offset 1", "cannot be read as a table")


def test_a_schema_id_in_a_header_is_refused_and_never_dropped(site):
    topic = site.topic()
    first, second = topic.encode(PLAIN, plain([1, 2]))
    topic.send([first])
    topic.send([second[5:]], headers={"__value_schema_id": second[:5]})
    site.select(topic, "--kafka-skip-bad").fails("offset 1", "in a header")


def test_json_in_the_framing_plain_json_and_avro_can_share_a_topic(site):
    topic = site.topic()
    number = site.client.register_schema("json", Schema('{"type": "object"}', "JSON"))
    texts = [json.dumps(row).encode() for row in plain([1, 2])]
    topic.send([texts[0], b"\x00" + struct.pack(">I", number) + texts[1], *topic.encode(PLAIN, plain([3]))])
    assert site.select(topic).rows() == plain([1, 2, 3])


def test_a_valid_message_that_a_job_cannot_take_stops_it_until_schema_is_given(site):
    topic = site.topic()
    topic.write(PLAIN, plain([1, 2]))
    (site.folder / "b.csv").write_text("t\n0\n")
    job = (
        f"temporal {topic.url} b.csv --time t --a-sorted --checkpoint state -o out.jsonl --kafka-stop-at-end "
        f"--kafka-registry {site.registry.url} --kafka-skip-bad"
    )
    site.run(job).ok()
    topic.send([json.dumps(plain([3])[0]).encode(), *topic.encode(PLAIN, plain([4]))])
    site.run(job).fails("offset 2", "this is JSON", "--schema")
    site.run(f"{job} --a-schema 't BIGINT, text TEXT' --finish").ok()
    assert [json.loads(line)["text"] for line in open(site.folder / "out.jsonl")] == [
        f"row {t}" for t in range(1, 5)
    ]


def test_declared_types_keep_infinities_and_every_key_of_a_map(site):
    topic, values = site.topic(), [0.5, float("nan"), float("inf"), float("-inf"), None]
    schema = record("R", x=["null", "double"], m={"type": "map", "values": ["null", "int"]})
    topic.write(schema, [{"x": x, "m": {"a": None}} for x in values])
    rows = site.select(topic, "--schema 'x DOUBLE, m JSON'", "x::TEXT AS x, m").rows()
    assert rows == [{"x": x, "m": {"a": None}} for x in ["0.5", None, "inf", "-inf", None]]
    rows = site.select(topic, "--schema 'x TEXT'").rows()
    assert [row["x"] for row in rows] == ["0.5", "NaN", "Infinity", "-Infinity", None]


def test_types_that_are_registered_by_themselves_are_fetched(site):
    topic, user = site.topic(), record("User", id="long") | {"namespace": "shop"}
    site.client.register_schema("user", Schema(json.dumps(user), "AVRO"))
    order = record("Order", t="long", buyer="shop.User", seller=["null", "shop.User"])
    rows = [{"t": 1, "buyer": {"id": 2}, "seller": {"id": 3}}]
    topic.write(Schema(json.dumps(order), "AVRO", [SchemaReference("shop.User", "user", 1)]), rows)
    assert site.select(topic).rows() == rows
    joined = f"window {topic.url} {topic.url} --key buyer.id --time t --within 0 --sorted --kafka-stop-at-end"
    assert len(site.run(f"{joined} --kafka-registry {site.registry.url} --format jsonl").rows()) == 1


def test_an_empty_topic_has_the_columns_of_its_newest_schema(site):
    topic = site.topic()
    values = topic.encode(PLAIN, plain([1]))
    run = site.run(f"sql --table t={topic.url} --kafka-registry {site.registry.url} 'SELECT text FROM t'")
    wait_until(lambda: run.files[0].read_text() == "text\n")
    topic.send(values)
    wait_until(lambda: run.files[0].read_text() == "text\nrow 1\n")


def test_a_job_in_sql_places_local_times_and_shows_the_messages_own_columns(site):
    topic, schema = site.topic(2), record("R", n="int", t=logical("long", "local-timestamp-millis"))
    query = "SELECT n, tA, kafka_offsetA AS place "
    query += "FROM window_join(t, t, key => 'n', time => 't', within => '0s', sorted => true)"
    job = (
        f'sql --table t={topic.url} "{query}" --kafka-registry {site.registry.url} --kafka-stop-at-end '
        "--kafka-metadata --timezone Europe/Berlin --checkpoint state -o out.jsonl"
    )
    for numbers, flags in ((range(4), ""), (range(4, 8), "--finish")):
        topic.write(schema, [{"n": n, "t": datetime(2026, 3, 1, n)} for n in numbers])
        site.run(f"{job} {flags}").ok()
    rows = sorted(map(json.loads, open(site.folder / "out.jsonl")), key=lambda row: row["n"])
    assert rows == [{"n": n, "tA": f"2026-03-01T{n:02}:00:00+01:00", "place": n // 2} for n in range(8)]


def test_a_query_whose_columns_are_fixed_says_what_it_cannot_take(site):
    topic = site.topic()
    topic.write(record("R", t="int"), [{"t": 1}])
    run = site.run(
        f"sql --table t={topic.url} --kafka-registry {site.registry.url} --kafka-skip-bad 'FROM t'"
    )
    wait_until(lambda: run.files[0].read_text() == "t\n1\n")
    topic.write(record("R", t="int", more="int"), [{"t": 2, "more": 0}])
    topic.write(record("R", t="double"), [{"t": 2.5}])
    run.fails("'more' is left out", "offset 2", "Float64", "--schema", "--bad-rows")
    assert run.files[0].read_text() == "t\n1\n2\n"


def test_a_message_with_too_many_fields_is_valid_and_never_dropped(site):
    topic = site.topic()
    topic.send([b'{"t": 1}', json.dumps({f"f{n}": n for n in range(20_001)}).encode()])
    site.select(topic, "--kafka-skip-bad --schema 't BIGINT'").fails("different fields", "may be valid")
