"""The docs' recipes for Kafka run as they are shown, and their alerts are valid."""

import json
import re
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

from conftest import logical, record, wait_until

ROOT = Path(__file__).parents[2]
MILLIS = logical("long", "timestamp-millis")


def recipe(site, page):
    """The page's command for topics of its own, and those by the names that it shows."""
    command = re.search(r"```sh\ntimejoin (.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]
    topics = {name: site.topic() for name in re.findall(r"kafka://localhost:9092/(\S+)", command)}
    command = re.sub(r"kafka://localhost:9092/(\S+)", lambda found: topics[found[1]].url, command)
    command = command.replace("http://localhost:8081", site.registry.url).replace(":9464", ":0")
    return command.replace("\\\n", ""), topics


def test_avro_topic_to_avro_topic(site):
    command, topics = recipe(site, "kafka.md")

    def at(minutes):
        return datetime(2026, 3, 1, tzinfo=timezone.utc) + timedelta(minutes=minutes)

    orders = [{"order_id": n, "placed": at(minutes)} for n, minutes in enumerate([0, 10, 60, 5, 90])]
    topics["orders"].write(record("Order", order_id="long", placed=MILLIS), orders)
    topics["orders"].send([b"rubbish"])
    payments = [{"order_id": 0, "paid": at(3)}, {"order_id": 1, "paid": at(100)}]
    topics["payments"].write(record("Payment", order_id="long", paid=MILLIS), payments)
    run = site.run(command)
    rows = topics["paid-orders"].read(4)
    run.stop()
    assert {row["order_id"]: row["paid"] for row in rows} == {0: at(3), 1: None, 2: None, 3: None}
    assert [json.loads(value)["order_id"] for value in topics["paid-orders-late"].values()] == [3]
    assert [json.loads(value)["raw"] for value in topics["paid-orders-bad"].values()] == ["rubbish"]


def test_enrichment_from_a_change_log(site):
    command, topics = recipe(site, "change-logs.md")
    changes = (ROOT / "data/recipes/customers.jsonl").read_bytes().splitlines()
    topics["shop.public.customers"].send(None if line == b"null" else line for line in changes)
    header, *lines = (line.split(",") for line in (ROOT / "data/recipes/orders.csv").read_text().split())
    topics["orders"].send(json.dumps(dict(zip(header, line, strict=True))).encode() for line in lines)
    run = site.run(command)
    wait_until(lambda: len(topics["enriched-orders"].values()) == 3)
    run.stop()
    assert [json.loads(value)["tier"] for value in topics["enriched-orders"].values()] == [
        "basic",
        "basic",
        "gold",
    ]


def test_the_alerts_are_rules_that_prometheus_takes(tmp_path):
    alerts = (ROOT / "docs/operating.md").read_text().split("## What to alert on")[1].split("##")[0]
    rules = [
        {"alert": "Alert" + str(n), "expr": rule}
        for n, rule in enumerate(re.findall(r"\n\| `(.*?)` \|", alerts))
    ]
    assert len(rules) > 5
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "timejoin", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yml"], check=True)
