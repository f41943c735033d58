"""A registry that is down, wants a login, speaks TLS or refuses a schema."""

import ssl
import subprocess

from conftest import record, wait_until
from registry import Registry, failure

OLD, NEW = record("R", t="long"), record("R", t="long", more=["null", "int"])


def job_of(site, source, out):
    (site.folder / "b.csv").write_text("t\n-1\n")
    return (
        f"temporal {source.url} b.csv --time t --a-sorted --checkpoint state --checkpoint-every 100ms "
        f"--format avro -o {out.url} --kafka-skip-bad"
    )


def tls_in(folder):
    """For a server, with a new cert.pem and key.pem."""
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
        "-subj /CN=registry -addext subjectAltName=IP:127.0.0.1 "
        "-addext basicConstraints=critical,CA:FALSE".split(),
        cwd=folder,
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return tls


def test_a_registry_that_is_down_is_waited_for(site):
    source, out = site.topic(), site.topic()
    job = f"{job_of(site, source, out)} --kafka-registry {site.registry.url}"
    source.write(OLD, [{"t": 0}])
    later = source.encode(NEW, [{"t": 1, "more": 1}, {"t": 2, "more": 2}])

    site.registry.outage = 503
    run = site.run(job)
    wait_until(lambda: "is down (503" in run.err)
    site.registry.outage = None
    out.read(1)
    run.stop()

    # Now it does not even take a connection, and the job can still be stopped.
    run = site.run(job)
    port, schemas, subjects = site.registry.server.server_port, site.registry.schemas, site.registry.subjects
    site.registry.close()
    source.send(later)
    wait_until(lambda: "is down" in run.err)
    run.process.terminate()
    assert run.process.wait(8) in (0, 130)

    run = site.run(f"{job} --finish")
    wait_until(lambda: "is down" in run.err)
    site.registry = Registry(port, schemas=schemas, subjects=subjects)
    assert "invalid" not in run.ok().err and "dropped" not in run.err
    assert [row["tA"] for row in out.read(3)] == [0, 1, 2]


def test_a_login_over_tls_shows_in_no_message_and_no_checkpoint(site):
    source, out = site.topic(), site.topic()
    source.write(OLD, [{"t": 0}])
    tls = tls_in(site.folder)
    secure = Registry(0, "me:hush/hush", tls, site.registry.schemas, site.registry.subjects)
    job, trust = job_of(site, source, out), "--kafka-config schema.registry.ssl.ca.location=cert.pem"
    job += " --kafka-stop-at-end --kafka-registry"

    site.run(f"{job} {secure.url}").fails("TLS", "schema.registry.ssl.ca.location")
    site.run(f"{job} {secure.url} {trust}").fails("refuses this user", "basic.auth.user.info")
    site.run(f"{job} {secure.url.replace('//', '//me:hush@')} {trust}").fails("refuses this user")
    site.run(f"{job} {secure.url.replace('//', '//me:hush/hush@')}").fails("HOST:PORT", status=2)
    site.run(f"{job} {secure.url.replace('//', '//me:hush%2Fhush@')} {trust}").ok()
    (site.folder / "login").write_text(
        "basic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=me:hush/hush\n"
    )
    source.write(OLD, [{"t": 1}])
    site.run(f"{job} {secure.url} {trust} --kafka-config-file login").ok()
    site.run("inspect state").ok()
    secure.close()

    assert [row["tA"] for row in out.read(2)] == [0, 1]
    told = [file for run in site.runs for file in run.files]
    assert not any(b"hush" in file.read_bytes() for file in [*told, *(site.folder / "state").iterdir()])


def test_a_registry_may_ask_for_a_client_certificate(site):
    topic, tls = site.topic(), tls_in(site.folder)
    topic.write(OLD, [{"t": 0}])
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(site.folder / "cert.pem")
    secure = Registry(0, None, tls, site.registry.schemas, site.registry.subjects)
    files = {"ca": "cert.pem", "certificate": "cert.pem", "key": "key.pem"}
    flags = " ".join(f"--kafka-config schema.registry.ssl.{name}.location={files[name]}" for name in files)
    select = f"sql --table t={topic.url} --kafka-stop-at-end --kafka-registry {secure.url} --format jsonl"
    assert site.run(f"{select} {flags} 'FROM t'").rows() == [{"t": 0}]
    secure.close()


def test_a_wrong_registry_is_an_error_and_drops_nothing(site):
    topic, empty = site.topic(), Registry()
    topic.write(OLD, [{"t": 0}])
    select = f"sql --table t={topic.url} --kafka-stop-at-end --kafka-skip-bad --schema 't BIGINT' 'FROM t'"
    site.run(f"{select} --kafka-registry {empty.url}").fails("no schema with the id 1", "--kafka-registry")
    site.run(f"{select} --kafka-registry {site.registry.url}/other").fails(
        "does not answer as a schema registry"
    )
    site.run(select).fails("framing", "--kafka-registry")
    site.run(f"sql -o {topic.url} --format avro 'SELECT 1'").fails("--kafka-registry", status=2)
    empty.close()


def test_a_schema_that_is_refused_stops_the_job_until_it_is_allowed(site):
    source, out = site.topic(), site.topic()
    job = f"{job_of(site, source, out)} --kafka-registry {site.registry.url} --kafka-stop-at-end"
    source.write(OLD, [{"t": 0}])
    site.run(job).ok()
    source.write(OLD, [{"t": 1}])
    later = source.encode(NEW, [{"t": 2, "more": 2}])
    # A user who may only look schemas up.
    site.registry.refusal = 40301
    site.run(job).ok()

    source.send(later)
    site.run(job).fails("refuses this user")
    site.registry.refusal = 409
    site.run(job).fails("compatibility")
    site.registry.refusal = None
    site.run(f"{job} --finish").ok()
    assert [(row["tA"], row.get("more")) for row in out.read(3)] == [(0, None), (1, None), (2, 2)]


def test_a_schema_that_has_not_reached_this_server_yet_is_asked_for_again(site):
    topic = site.topic()
    topic.write(OLD, [{"t": 0}])
    topic.write(NEW, [{"t": 1, "more": 1}])
    answer, misses = site.registry.answer, [failure(40403, "Schema not found")]
    site.registry.answer = lambda path, body: (
        misses.pop() if misses and path[-1] == "2" else answer(path, body)
    )
    assert [row["t"] for row in site.select(topic, "--kafka-skip-bad").rows()] == [0, 1] and not misses
