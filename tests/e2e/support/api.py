"""A client of the HTTP API, over the state folder's socket or loopback TCP."""

import contextlib
import http.client
import json
import os
import socket
import struct
from dataclasses import dataclass

from support import DEADLINE, eventually

# The kinds of frame in an attach stream.
STDOUT, STDERR, PREPARE, DROPPED, STARTED, FINAL = range(1, 7)


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def ok(self):
        assert self.status == 200, self.body
        return self

    def json(self):
        return json.loads(self.body)

    def assert_error(self, status, code, *words):
        assert self.status == status, self.body
        error = self.json()["error"]
        assert error["code"] == code
        assert error["message"] and "\n" not in error["message"]
        for word in words:
            assert word in error["message"]


@dataclass
class Frame:
    kind: int
    generation: int
    step: int
    payload: bytes


def read_frames(stream):
    while header := stream.read(8):
        kind, generation, step, length = struct.unpack(">BBHI", header)
        yield Frame(kind, generation, step, stream.read(length))


class Api:
    def __init__(self, connect, token=None):
        self.connect = connect
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    @classmethod
    def on_socket(cls, state):
        def connect():
            # A socket's path is limited to 107 bytes, so reach it through the folder's descriptor.
            folder = os.open(state, os.O_PATH)
            with socket.socket(socket.AF_UNIX) as connection, contextlib.ExitStack() as stack:
                stack.callback(os.close, folder)
                connection.connect(f"/proc/self/fd/{folder}/bulkhead.sock")
                connection.settimeout(DEADLINE)
                return connection.dup()

        return cls(connect)

    @classmethod
    def on_port(cls, port, token=None):
        return cls(lambda: socket.create_connection(("127.0.0.1", port), DEADLINE), token)

    @contextlib.contextmanager
    def send(self, method, path, body=None, headers=None):
        """Sends a request and yields its connection, which leaving the block drops."""
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = self.connect()
            connection.request(method, path, body, self._headers | (headers or {}))
            yield connection

    @contextlib.contextmanager
    def stream(self, *request):
        with self.send(*request) as connection, connection.getresponse() as response:
            yield response

    def request(self, method, path, body=None, headers=None):
        with self.stream(method, path, body, headers) as response:
            return Response(response.status, response.headers, response.read())

    def get(self, path):
        return self.request("GET", path).ok().json()

    def post(self, path, body=None):
        return self.request("POST", path, body).ok().json()

    def delete(self, path):
        return self.request("DELETE", path).ok().json()

    def is_ready(self):
        try:
            return self.request("GET", "/readyz").status == 200
        except OSError:
            return False


class Job:
    def __init__(self, api, job_id):
        self.api = api
        self.id = job_id
        self.path = f"/v1/jobs/{job_id}"

    def show(self):
        return self.api.get(self.path)

    def wait(self):
        return self.api.get(f"{self.path}?wait=true")

    def cancel(self):
        return self.api.post(f"{self.path}/cancel?wait=true")

    def send_stdin(self, content=b"\n"):
        self.api.post(f"{self.path}/stdin", content)

    def log(self, query=""):
        return self.api.request("GET", f"{self.path}/logs?{query}".rstrip("?")).ok().body

    def artifact(self, name):
        return self.api.request("GET", f"{self.path}/artifacts/{name}")

    def await_log(self, text, query=""):
        def printed():
            result = self.show()
            found = text.encode() in self.log(query)
            assert found or result["state"] != "finished", result
            return found

        eventually(printed, f"the job to print {text!r}")
        return self

    def await_fields(self, **fields):
        eventually(lambda: fields.items() <= self.show().items(), f"the job to have {fields}")
        return self
