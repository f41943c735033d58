"""The command beside other people's programs: Confluent's client, fastavro and promtool.

TIMEJOIN names a binary with the feature kafka, and `.ci/kafka/broker` must be running.
"""

import json
import os
import shlex
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from registry import Registry

BROKER = "127.0.0.1:19092"
CONFIG = {"bootstrap.servers": BROKER, "log_level": 0}
PATIENCE = 60


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def logical(plain, name, **more):
    return {"type": plain, "logicalType": name, **more}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Run:
    def __init__(self, arguments, folder):
        self.files = [folder / f"{uuid.uuid4().hex}.{name}" for name in ("out", "err")]
        with open(self.files[0], "w") as out, open(self.files[1], "w") as err:
            command = [Path(os.environ["TIMEJOIN"]).resolve(), *shlex.split(arguments)]
            self.process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=err)

    @property
    def err(self):
        return self.files[1].read_text()

    def ok(self):
        assert self.process.wait(PATIENCE) == 0, self.err
        return self

    def rows(self):
        return [json.loads(line) for line in self.ok().files[0].read_text().splitlines()]

    def stop(self):
        self.process.terminate()
        return self.ok()

    def fails(self, *words, status=1):
        assert self.process.wait(PATIENCE) == status, self.err
        assert all(word in self.err for word in words) and "internal failure" not in self.err, self.err
        return self


class Site:
    """One test's folder, registry, topics and runs."""

    def __init__(self, folder):
        self.folder, self.admin, self.runs = folder, AdminClient(CONFIG), []
        self.registry = Registry()
        self.client = SchemaRegistryClient({"url": self.registry.url})

    def run(self, arguments):
        self.runs.append(Run(arguments, self.folder))
        return self.runs[-1]

    def select(self, topic, flags="", columns="*"):
        return self.run(
            f"sql --table t={topic.url} --kafka-registry {self.registry.url} --kafka-stop-at-end "
            f"--format jsonl {flags} 'SELECT {columns} FROM t'"
        )

    def topic(self, partitions=1):
        name = f"interop-{uuid.uuid4().hex[:8]}"
        self.admin.create_topics([NewTopic(name, partitions)])[name].result()
        wait_until(lambda: name in self.admin.list_topics(timeout=PATIENCE).topics)
        return Topic(self, name, partitions)


class Topic:
    def __init__(self, site, name, partitions):
        self.site, self.name, self.partitions = site, name, partitions
        self.url = f"kafka://{BROKER}/{name}"
        self.context = SerializationContext(name, MessageField.VALUE)

    def encode(self, schema, rows):
        """As Confluent's serializer writes them. None is a tombstone."""
        schema = json.dumps(schema) if isinstance(schema, dict) else schema
        serialize = AvroSerializer(self.site.client, schema)
        return [serialize(row, self.context) for row in rows]

    def send(self, values, headers=None):
        producer = Producer(CONFIG | {"enable.idempotence": True})
        for place, value in enumerate(values):
            producer.produce(self.name, value, partition=place % self.partitions, headers=headers)
        assert producer.flush(PATIENCE) == 0

    def write(self, schema, rows):
        self.send(self.encode(schema, rows))

    def values(self):
        settings = {"group.id": "interop", "enable.partition.eof": True, "fetch.wait.max.ms": 20}
        consumer, unread, values = Consumer(CONFIG | settings), set(range(self.partitions)), []
        consumer.assign([TopicPartition(self.name, partition, OFFSET_BEGINNING) for partition in unread])
        while unread:
            message = consumer.poll(PATIENCE)
            if message.error() is None:
                values.append(message.value())
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
        consumer.close()
        return values

    def read(self, count):
        """Each message as Confluent's deserializer reads it, once there are so many."""
        wait_until(lambda: len(self.values()) >= count)
        deserialize = AvroDeserializer(self.site.client)
        return [deserialize(value, self.context) for value in self.values()]


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path)
    yield made
    for run in made.runs:
        run.process.kill()
        run.process.wait()
    made.registry.close()
