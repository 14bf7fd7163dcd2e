"""Sessions and their commands, through the HTTP API and the CLI."""

import contextlib
import json
from urllib.parse import urlencode

from support import eventually
from support.api import FINAL, STARTED, STDERR, STDOUT, read_frames
from support.cli import flags


class Stream:
    """A command's attach stream."""

    def __init__(self, session, response):
        assert response.status == 200, response.read()
        self._frames = read_frames(response)
        first = next(self._frames)
        assert first.kind == STARTED
        self.command = Command(session, json.loads(first.payload))
        self.output = {STDOUT: b"", STDERR: b""}
        self.result = None

    @property
    def stdout(self):
        return self.output[STDOUT]

    def _read(self):
        assert self.result is None, (self.result, self.output)
        frame = next(self._frames)
        if frame.kind == FINAL:
            self.result = json.loads(frame.payload)
        else:
            self.output[frame.kind] += frame.payload

    def until(self, text):
        while text.encode() not in self.stdout:
            self._read()
        return self

    def finish(self):
        while self.result is None:
            self._read()
        return self.result


class Command:
    def __init__(self, session, fields):
        self.session = session
        self.api = session.api
        self.id = fields["id"]
        self.pid = fields["pid"]
        self.path = f"{session.path}/commands/{self.id}"

    def show(self):
        return self.api.get(self.path)

    def wait(self):
        return self.api.get(f"{self.path}?wait=true")

    def await_output(self, text):
        eventually(lambda: text in self.show()["stdout"], f"the command to print {text!r}")
        return self

    def send(self, content, close=False):
        self.api.post(f"{self.path}/stdin?close={close}", content)

    def signal(self, signal):
        self.api.post(f"{self.path}/signal", {"signal": signal})

    @contextlib.contextmanager
    def rejoin(self, query=""):
        with self.api.stream("GET", f"{self.path}/attach?{query}") as response:
            yield Stream(self.session, response)


class Session:
    """`client` is a Daemon or a Tenant. A `script` is run by sh."""

    def __init__(self, client, session_id):
        self.client = client
        self.api = client.api
        self.id = session_id
        self.path = f"/v1/sessions/{session_id}"

    @classmethod
    def create(cls, client, **fields):
        return cls(client, client.api.post("/v1/sessions", fields)["id"])

    def show(self):
        return self.api.get(self.path)

    def request(self, method, rest="", body=None):
        return self.api.request(method, self.path + rest, body)

    def post(self, action, **fields):
        return self.api.post(f"{self.path}/{action}", fields)

    def delete(self):
        self.api.delete(self.path)

    def fork(self, **fields):
        return Session(self.client, self.post("fork", **fields)["id"])

    def await_state(self, state):
        def reached():
            shown = self.show()
            return shown["state"] == state and shown

        return eventually(reached, f"the session to be {state}")

    def offer(self, script="true", **fields):
        """The response to a command, whether it is accepted or not."""
        return self.request("POST", "/exec", {"command": ["sh", "-c", script]} | fields)

    def exec(self, script, **fields):
        return self.offer(script, **fields).ok().json()

    def sh(self, script, **fields):
        """The standard output of a command that must succeed."""
        result = self.exec(script, **fields)
        assert result["outcome"] == "succeeded", result
        return result["stdout"]

    def start(self, script, **fields):
        body = {"command": ["sh", "-c", script]} | fields
        return Command(self, self.api.post(f"{self.path}/exec?detach=true", body))

    @contextlib.contextmanager
    def stream(self, script, **fields):
        """Leaving the block drops the connection."""
        body = {"command": ["sh", "-c", script]} | fields
        with self.api.stream("POST", f"{self.path}/exec?attach=true", body) as response:
            yield Stream(self, response)

    def commands(self):
        return self.api.get(f"{self.path}/commands")["commands"]

    def file_route(self, path, action="", **query):
        return f"{self.path}/files{action}?{urlencode({'path': path} | query)}"

    def file(self, method, path, action="", body=None, **query):
        return self.api.request(method, self.file_route(path, action, **query), body)

    def read(self, path, **query):
        return self.file("GET", path, **query).ok().body

    def write(self, path, content, **query):
        return self.file("PUT", path, body=content, **query).ok().json()

    def entries(self, path, **query):
        return self.file("GET", path, "/list", **query).ok().json()["entries"]

    def arguments(self, *command, **options):
        return ["session", "exec", self.id, *flags(**options), "--", *command]

    def run(self, *command, stdin=b"", **options):
        """`bulkhead session exec`, with the options spelt as for `flags`."""
        return self.client.cli(*self.arguments(*command, **options), input=stdin)

    def cli(self, verb, *arguments, **keywords):
        return self.client.cli("session", verb, self.id, *arguments, **keywords)


def listed(api, kind="sessions", query=""):
    return [each["id"] for each in api.get(f"/v1/{kind}?{query}")[kind]]


def delete_all(api):
    for kind in ("sessions", "snapshots"):
        for name in listed(api, kind):
            assert api.request("DELETE", f"/v1/{kind}/{name}").status in (200, 404)
