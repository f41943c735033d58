"""A schema registry on loopback, for tests and benchmarks: python registry.py PORT

It follows Confluent's published API as far as their clients and ours use it, and keeps its schemas in memory.
"""

from __future__ import annotations

import base64
import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

Json = dict[str, Any]
Answer = tuple[int, object]


def failure(code: int, message: str) -> Answer:
    return int(str(code)[:3]), {"error_code": code, "message": message}


class Registry:
    def __init__(
        self,
        port: int = 0,
        login: str | None = None,
        tls: ssl.SSLContext | None = None,
        schemas: list[Json] | None = None,
        subjects: dict[str, list[int]] | None = None,
    ) -> None:
        self.login = login
        # The id of each is its place, counted from 1.
        self.schemas = [] if schemas is None else schemas
        self.subjects = {} if subjects is None else subjects
        # With one of these statuses it answers every request, or every new schema.
        self.outage: int | None = None
        self.refusal: int | None = None
        self.lock = threading.Lock()
        self.server = ThreadingHTTPServer(("127.0.0.1", port), handler_for(self))
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()

    def answer(self, path: list[str], body: Json | None) -> Answer:
        match path, body:
            case ["schemas", "ids", number], None:
                known = 0 < int(number) <= len(self.schemas)
                return (200, self.schemas[int(number) - 1]) if known else failure(40403, "Schema not found")
            case ["subjects", subject, "versions"], dict():
                return self.register(subject, stored(body))
            case ["subjects", subject, *_], _ if subject not in self.subjects:
                return failure(40401, "Subject not found")
            case ["subjects", subject, "versions", version], None:
                count = len(self.subjects[subject])
                return self.version(subject, count if version == "latest" else int(version))
            case ["subjects", subject], dict():
                versions = [self.schemas[number - 1] for number in self.subjects[subject]]
                if stored(body) not in versions:
                    return failure(40403, "Schema not found")
                return self.version(subject, versions.index(stored(body)) + 1)
        return failure(404, "HTTP 404 Not Found")

    def version(self, subject: str, version: int) -> Answer:
        if not 0 < version <= len(self.subjects[subject]):
            return failure(40402, "Version not found")
        number = self.subjects[subject][version - 1]
        return 200, {"subject": subject, "version": version, "id": number} | self.schemas[number - 1]

    def register(self, subject: str, schema: Json) -> Answer:
        if self.refusal:
            return failure(self.refusal, "The schema is refused")
        if schema not in self.schemas:
            self.schemas.append(schema)
        number, versions = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        if number not in versions:
            versions.append(number)
        return 200, {"id": number}


def stored(given: Json) -> Json:
    """The API leaves out the type of Avro, and references where there are none."""
    kept = ("schema", "schemaType", "references")
    return {name: given[name] for name in kept if given.get(name) not in (None, "AVRO", [])}


def handler_for(registry: Registry) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.respond(None)

        def do_POST(self) -> None:
            self.respond(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

        def respond(self, body: Json | None) -> None:
            login = registry.login and "Basic " + base64.b64encode(registry.login.encode()).decode()
            path = [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]
            with registry.lock:
                if registry.outage:
                    status, answer = failure(registry.outage, "Unavailable")
                elif login and self.headers["Authorization"] != login:
                    status, answer = failure(401, "Unauthorized")
                else:
                    status, answer = registry.answer(path, body)
            text = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        def log_message(self, format: str, *args: object) -> None:
            pass

    return Handler


if __name__ == "__main__":
    print(Registry(int(sys.argv[1])).url, flush=True)
    threading.Event().wait()
