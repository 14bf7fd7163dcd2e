"""What the JavaScript SDK cannot show: other clients' calls, wrong secrets and bad input."""

import base64
import gzip
import hashlib
import http.client
import json
import struct
from urllib.parse import urlencode

import pytest

from support import MIB, eventually
from support.api import Api

JSON = {"Content-Type": "application/json"}
STREAM = {"Content-Type": "application/connect+json"}


def frame(message, flags=0):
    text = json.dumps(message).encode()
    return struct.pack(">BI", flags, len(text)) + text


def next_frame(stream):
    flags, length = struct.unpack(">BI", stream.read(5))
    return flags, json.loads(stream.read(length))


def control(server, method, path, body=None, key=None):
    return Api.on_port(server.port).request(method, path, body, {"X-API-Key": key or server.key})


class Box:
    def __init__(self, server, handle):
        self.api = Api.on_port(server.port)
        self.handle = handle
        self.id = handle["sandboxID"]
        self.path = f"/sandboxes/{self.id}"
        self.address = {"E2b-Sandbox-Id": self.id, "E2b-Sandbox-Port": "49983"}
        self.headers = self.address | {"X-Access-Token": handle["envdAccessToken"]}

    @classmethod
    def create(cls, server, key=None, **fields):
        response = control(server, "POST", "/sandboxes", {"templateID": "host"} | fields, key)
        assert response.status == 201, response.body
        return cls(server, response.json())

    def request(self, method, path, body=None, headers=None):
        return self.api.request(method, path, body, self.headers | (headers or {}))

    def files(self, method, **message):
        return self.request("POST", f"/filesystem.Filesystem/{method}", message, JSON)

    def start(self, script, headers=None):
        body = frame({"process": {"cmd": "/bin/sh", "args": ["-c", script]}})
        headers = self.headers | STREAM | (headers or {})
        return self.api.stream("POST", "/process.Process/Start", body, headers)

    def signed(self, path):
        digest = hashlib.sha256(f"{path}:read::{self.handle['envdAccessToken']}".encode()).digest()
        signature = "v1_" + base64.b64encode(digest).decode().rstrip("=")
        return self.api.request(
            "GET", "/files?" + urlencode({"path": path, "signature": signature})
        )


@pytest.fixture
def sandbox(e2b):
    box = Box.create(e2b)
    yield box
    assert control(e2b, "DELETE", box.path).status == 204


def assert_error(response, status, *words):
    assert (response.status, response.json()["code"]) == (status, status), response.body
    for word in words:
        assert word in response.json()["message"]


def test_native_routes_keep_their_answers(e2b, sandbox):
    anyone, tenant = Api.on_port(e2b.port), Api.on_port(e2b.port, e2b.key)
    tenant.request("GET", "/v2/jobs").assert_error(404, "not_found")
    anyone.request("GET", "/health").assert_error(401, "unauthenticated")
    control(e2b, "GET", "/v1/jobs").assert_error(401, "unauthenticated")
    assert_error(tenant.request("GET", sandbox.path), 401, "X-API-Key")
    shown = tenant.request("GET", f"/v1/sessions/{sandbox.id}").ok().body.decode()
    assert sandbox.handle["envdAccessToken"] not in shown

    native = tenant.post("/v1/sessions", {"image": "host"})["id"]
    assert_error(control(e2b, "POST", f"/sandboxes/{native}/connect", {}), 404)
    untokened = {"E2b-Sandbox-Id": native, "X-Access-Token": ""}
    assert_error(anyone.request("GET", "/health", None, untokened), 502, "was not found")
    tenant.request("DELETE", f"/v1/sessions/{native}").ok()


def test_python_clients_get_the_statuses_and_fields_that_they_need(e2b, sandbox):
    info = control(e2b, "GET", sandbox.path).ok().json()
    assert {"clientID", "diskSizeMB", "envdVersion", "endAt"} <= info.keys()
    assert "envdAccessToken" not in info
    assert info in control(e2b, "GET", "/sandboxes").ok().json()
    connect = ("POST", f"{sandbox.path}/connect", {"timeout": 60})
    assert control(e2b, *connect).ok().json() == sandbox.handle
    assert control(e2b, "POST", f"{sandbox.path}/pause").status == 204
    resumed = control(e2b, *connect)
    assert (resumed.status, resumed.json()) == (201, sandbox.handle)


def test_a_watcher_can_be_polled(sandbox):
    watcher = sandbox.files("CreateWatcher", path="/tmp").ok().json()
    assert sandbox.files("GetWatcherEvents", **watcher).ok().json() == {"events": []}
    sandbox.files("MakeDir", path="/tmp/new").ok()
    events = eventually(
        lambda: sandbox.files("GetWatcherEvents", **watcher).json()["events"], "one"
    )
    assert events == [{"name": "new", "type": "EVENT_TYPE_CREATE"}]
    sandbox.files("RemoveWatcher", **watcher).ok()
    assert sandbox.files("GetWatcherEvents", **watcher).json()["code"] == "not_found"


def test_a_quiet_stream_is_kept_alive(sandbox):
    with sandbox.start("sleep 1000", {"Keepalive-Ping-Interval": "1"}) as stream:
        assert "start" in next_frame(stream)[1]["event"]
        assert next_frame(stream) == (0, {"event": {"keepalive": {}}})


def test_each_port_wants_its_own_secret(e2b, sandbox):
    other = Box.create(e2b, network={"allowPublicTraffic": False})
    assert sandbox.request("GET", "/health").status == 204
    for token in ("", other.handle["envdAccessToken"], sandbox.handle["trafficAccessToken"]):
        wrong = {"X-Access-Token": token, "E2B-Traffic-Access-Token": token}
        assert_error(sandbox.request("GET", "/health", None, wrong), 401)
        assert_error(sandbox.request("GET", "/files?path=/etc/passwd", None, wrong), 401)
    assert e2b.audit()[-1]["event"] == "refused"

    def status(box, port, **headers):
        host = {"Host": f"{port}-{box.id}.localhost:{e2b.port}"}
        return box.api.request("GET", "/contexts", None, host | headers).status

    # Nothing listens on 8000, so 502 means that the request was let through.
    assert [status(sandbox, port) for port in (8000, 49983, 49999)] == [502, 401, 401]
    assert status(other, 8000) == 403
    token = {"E2B-Traffic-Access-Token": other.handle["trafficAccessToken"]}
    assert status(other, 8000, **token) == 502
    by_headers = sandbox.address | {"E2b-Sandbox-Port": "8000"}
    assert_error(sandbox.api.request("GET", "/", None, by_headers), 403)
    control(e2b, "DELETE", other.path)


def test_without_a_domain_no_port_is_public(new_e2b):
    server = new_e2b({"server.domain": None})
    box = Box.create(server)
    assert box.handle["domain"] == "localhost"
    host = {"Host": f"8000-{box.id}.localhost"}
    assert_error(box.api.request("GET", "/", None, host), 403, "server.domain")
    token = {"E2B-Traffic-Access-Token": box.handle["trafficAccessToken"]}
    assert box.api.request("GET", "/", None, host | token).status == 502


def test_revoking_a_key_ends_its_sandboxes_tokens(e2b):
    key = e2b.api.post("/v1/tokens", {"tenant": "acme"})
    box = Box.create(e2b, key["token"])
    again = Api.on_port(e2b.port).request(
        "POST", f"{box.path}/connect", {}, {"X-API-Key": key["token"]}
    )
    assert again.json() == box.handle
    box.signed("/etc/passwd").ok()
    with box.start("sleep 1000") as stream:
        pid = next_frame(stream)[1]["event"]["start"]["pid"]
        e2b.daemon.cli("token", "revoke", key["id"]).ok()
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            stream.read()
    assert_error(box.request("GET", "/health"), 401, "revoked")
    assert_error(box.signed("/etc/passwd"), 401)
    assert_error(box.api.request("GET", "/", None, {"Host": f"80-{box.id}.localhost"}), 401)

    adopted = Box(e2b, control(e2b, "POST", f"{box.path}/connect", {}).ok().json())
    assert adopted.handle["trafficAccessToken"] != box.handle["trafficAccessToken"]
    listed = adopted.request("POST", "/process.Process/List", {}, JSON).ok().json()
    assert [process["pid"] for process in listed["processes"]] == [pid]
    assert_error(box.request("GET", "/health"), 401)
    control(e2b, "DELETE", box.path)


def test_a_key_that_only_connected_loses_its_tokens_too(e2b):
    box = Box.create(e2b)
    key = e2b.api.post("/v1/tokens", {"tenant": "acme"})
    answer = box.api.request("POST", f"{box.path}/connect", {}, {"X-API-Key": key["token"]})
    visitor = Box(e2b, answer.ok().json())
    visitor.signed("/etc/passwd").ok()
    assert visitor.request("GET", "/health").status == 204
    e2b.daemon.cli("token", "revoke", key["id"]).ok()
    assert_error(visitor.request("GET", "/health"), 401, "revoked")
    assert_error(visitor.signed("/etc/passwd"), 401)
    assert box.request("GET", "/health").status == 204
    control(e2b, "DELETE", box.path)


def test_the_traffic_token_runs_no_code(e2b):
    box = Box.create(e2b)
    where = {"E2b-Sandbox-Id": box.id, "E2b-Sandbox-Port": "49999"}
    traffic = where | {"E2B-Traffic-Access-Token": box.handle["trafficAccessToken"]}
    access = where | {"X-Access-Token": box.handle["envdAccessToken"]}
    assert_error(box.api.request("POST", "/execute", {"code": "1"}, traffic), 401, "access token")
    box.api.request("POST", "/execute", {"code": "1"}, access).ok()
    box.api.request("GET", "/contexts", None, traffic).ok()
    padded = {"padding": "x" * 20_000}
    assert box.request("POST", "/process.Process/List", padded, JSON).status == 400
    box.request("POST", "/process.Process/List", {}, JSON).ok()
    control(e2b, "DELETE", box.path)


def test_a_sandbox_comes_back_paused_after_a_restart(new_e2b):
    server = new_e2b()
    box = Box.create(server, metadata={"a": "b"})
    box.request("POST", "/files?path=kept", b"text").ok()
    server.daemon.shutdown()
    server.start()
    info = control(server, "GET", box.path).ok().json()
    assert (info["state"], info["metadata"]) == ("paused", {"a": "b"})
    assert control(server, "POST", f"{box.path}/connect", {}).status == 201
    assert box.signed("kept").ok().body == b"text"


def test_templates_are_held_to_the_policy(new_e2b):
    templates = {
        "templates.small.image": "host",
        "templates.small.limits.memory": "64m",
        "templates.small.limits.disk": "32m",
        "templates.small.env.A": "template",
        "templates.large.image": "host",
        "templates.large.limits.memory": "8g",
    }
    limits = {"max_limits.memory": "1g", "max_limits.timeout": "2m"}
    server = new_e2b(templates, acme={"allow_root": False} | limits)
    box = Box.create(server, templateID="small", envVars={"B": "client"})
    assert control(server, "GET", box.path).json()["memoryMB"] == 64
    with box.start("printf $A-$B") as stream:
        next_frame(stream)
        assert (
            base64.b64decode(next_frame(stream)[1]["event"]["data"]["stdout"]) == b"template-client"
        )
    assert_error(control(server, "POST", "/sandboxes", {"templateID": "large"}), 403, "memory")
    assert_error(control(server, "POST", f"{box.path}/timeout", {"timeout": 600}), 403, "timeout")

    box.request("POST", "/files?path=/tmp/a", b"x").ok()
    assert_error(box.request("POST", "/files?path=/tmp/a&username=root", b"x"), 403, "allow_root")
    assert_error(box.request("POST", "/files?path=/etc/a", b"x"), 403)
    packed = {"Content-Encoding": "gzip"}
    assert_error(box.request("POST", "/files?path=a", gzip.compress(bytes(48 * MIB)), packed), 507)


def test_a_full_server_answers_429_and_keeps_no_sandbox(new_e2b):
    server = new_e2b({"capacity.cpus": 1})
    first = Box.create(server)
    refused = control(server, "POST", "/sandboxes", {"templateID": "host"})
    assert_error(refused, 429)
    assert refused.headers["Retry-After"]
    assert server.audit()[-1]["event"] == "refused"
    control(server, "DELETE", first.path)
    second = Box.create(server)
    assert [each["sandboxID"] for each in control(server, "GET", "/v2/sandboxes").json()] == [
        second.id
    ]


def test_a_large_file_passes_in_bounded_memory(new_e2b):
    server = new_e2b()
    box = Box.create(server)

    def peak():
        return int(server.daemon.process().status("VmHWM").split()[0]) * 1024

    before = peak()
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="big"\r\n\r\n'
    body = [head, *[bytes(MIB)] * 128, b"\r\n--b--"]
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    box.request("POST", "/files", iter(body), kind).ok()
    with box.api.stream("GET", "/files?path=big", None, box.headers) as stream:
        assert sum(map(len, iter(lambda: stream.read(MIB), b""))) == 128 * MIB
    assert peak() - before < 32 * MIB


def test_bad_requests_to_the_control_plane_are_named(e2b):
    for body, status, word in [
        (b"{", 400, "JSON"),
        (b"[]", 400, "object"),
        ({"templateID": 1}, 400, "templateID"),
        ({"timeout": -1}, 400, "timeout"),
        ({"timeout": 1e30}, 400, "timeout"),
        ({"metadata": {"a": 1}}, 400, "metadata.a"),
        ({"metadata": {"a": "x" * 20_000}}, 413, "metadata"),
        ({"envVars": {"A=B": ""}}, 400, "A=B"),
        ({"network": {"denyOut": "all"}}, 400, "network.denyOut"),
        ({"network": {"maskRequestHost": "a\r\nb"}}, 400, "maskRequestHost"),
        ({"iam": {"tokens": {}}}, 400, "not supported"),
    ]:
        assert_error(control(e2b, "POST", "/v2/sandboxes", body), status, word)
    for query in ("state=odd", "limit=0", "order=up", "startedAfter=now", "nextToken=x"):
        assert_error(control(e2b, "GET", f"/v2/sandboxes?{query}"), 400)
    assert_error(control(e2b, "GET", "/v2/sandboxes?metadata=a%3D%25"), 400, "percent")
    assert_error(control(e2b, "GET", "/v2/sandboxes/a/logs"), 501, "not supported")


def test_bad_requests_to_the_agent_are_named(sandbox):
    def refusal(body):
        answer = sandbox.request("POST", "/process.Process/Start", body, STREAM).ok().body
        assert answer[0] == 2
        error = json.loads(answer[5:])["error"]
        assert error["code"] == "invalid_argument"
        return error["message"]

    good = frame({"process": {"cmd": "true"}})
    assert b"exit status 0" in sandbox.request("POST", "/process.Process/Start", good, STREAM).body
    assert "one whole frame" in refusal(good[:-1])
    assert "uncompressed" in refusal(b"\1" + good[1:])
    assert "is over" in refusal(b"\0\xff\xff\xff\xff")
    assert "process.args" in refusal(frame({"process": {"cmd": "true", "args": [1]}}))
    assert "NUL" in refusal(frame({"process": {"cmd": "tr\0ue"}}))
    assert "absent" in refusal(frame({"process": {"cmd": "/absent"}}))
    assert sandbox.files("Stat", path="/tmp\0/x").json()["code"] == "invalid_argument"
    assert_error(sandbox.files("Chmod"), 501)
    protobuf = {"Content-Type": "application/proto"}
    assert_error(sandbox.request("POST", "/process.Process/List", b"", protobuf), 415)

    def upload(body, **headers):
        return sandbox.request("POST", "/files?path=f", body, headers)

    packed = {"Content-Encoding": "gzip"}
    upload(gzip.compress(b"one") + gzip.compress(b"two"), **packed).ok()
    assert_error(upload(b"plain", **packed), 400, "gzip")
    assert sandbox.request("GET", "/files?path=f").body == b"onetwo"
    assert_error(upload(gzip.compress(b"one")[:-1], **packed), 400, "cut short")
    assert_error(upload(b"x", **{"Content-Encoding": "br"}), 400, "'br'")
    parts = {"Content-Type": "multipart/form-data; boundary=b"}
    assert_error(upload(b"--b\r\n\r\nx", **parts), 400, "cut short")
    assert_error(upload(b"--b--", **parts), 400, "no part")
