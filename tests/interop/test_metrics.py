"""A scrape passes Prometheus's own check, and says what the summary says."""

import json
import re
import subprocess
import urllib.request

import pytest
from conftest import wait_until

STATUSES = ["matched", "unmatched", "invalid", "late", "overflow"]


def scrape(run):
    wait_until(lambda: "the metrics are at" in run.err)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(re.search(r"http://\S+", run.err)[0]).read().decode()


def values(text):
    samples = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name.removeprefix("timejoin_").replace('"', ""): float(value) for name, value in samples}


@pytest.mark.parametrize("flags", ["", "--checkpoint state"])
def test_a_scrape_has_the_counts_of_the_summary(site, flags):
    a, b = site.topic(), site.topic(2)
    job = f"window {a.url} {b.url} --key k --time t --time-unit s --within 1s --lateness 2s"
    job += f" --kafka-skip-bad {flags}"

    def send(topic, times, **more):
        topic.send(json.dumps({"k": f"secret{t}", "t": t} | more).encode() for t in times)

    send(a, range(100))
    send(b, range(0, 100, 2))
    a.send([b"rubbish"])
    if flags:
        site.run(f"{job} --kafka-stop-at-end").ok()
    run = site.run(f"{job} --metrics 127.0.0.1:0")
    wait_until(lambda: "pairs_total{join=1}" in values(scrape(run)))
    a.send([b"rubbish", b'{"t": 100}'])
    send(a, [3])
    send(a, range(100, 200), new=1.5)
    send(b, range(100, 200, 2))
    wait_until(lambda: values(scrape(run)).get("watermark_seconds{join=1,side=B}") == 194)
    for ahead in (300, 400, 500):
        send(a, [ahead])
    wait_until(lambda: not any(lag for name, lag in values(scrape(run)).items() if "lag" in name))
    text, summary = scrape(run), run.stop().err

    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
    found = values(text)
    assert "secret" not in text and found["resident_memory_bytes"] > found["memory_bytes"] > 0
    assert sum(name.startswith("kafka_lag_messages") for name in found) == 3
    assert ("checkpoint_age_seconds" in found) == bool(flags)
    assert f"\n{found['pairs_total{join=1}']:.0f} pairs" in summary
    for side in "AB":
        line = re.search(rf"^{side} \(.*\): (.*)", summary, re.MULTILINE)[1]
        told = {what: int(count) for count, what in (part.split(" ", 1) for part in line.split(", "))}
        for status in STATUSES:
            assert found[f"rows_total{{join=1,side={side},status={status}}}"] == told.get(status, 0)
        assert found[f"waiting_rows{{join=1,side={side}}}"] == told["still waiting"]
    assert found["rows_total{join=1,side=A,status=invalid}"] == 3
    assert found["rows_total{join=1,side=A,status=late}"] == 1
