"""The routes of docs/http-api.md, and their errors."""

import hashlib
import json
import socket
from urllib.parse import quote

import pytest

from support import archives, eventually, unique
from support.api import FINAL, STARTED, STDOUT, Api, Job, read_frames

TRUE = {"command": ["true"]}


@pytest.fixture
def api(daemon):
    return daemon.api


def listed(api, query):
    return [job["id"] for job in api.get(f"/v1/jobs?{query}")["jobs"]]


def test_a_job_from_upload_to_erasure(daemon, api):
    secret = unique().encode()
    archive = archives.tar(("data", secret))
    digest = api.post("/v1/inputs", archive)["input"]
    assert digest == f"sha256:{hashlib.sha256(archive).hexdigest()}"

    name = "sub/a b%é?.html"
    script = f"mkdir /output/sub; tee '/output/{name}' <data"
    result = api.post("/v1/jobs?wait=true", daemon.host.body(script, input=digest))
    job = Job(api, result["id"])
    assert result["outcome"] == "succeeded"
    assert (job.show(), job.log()) == (result, secret)
    download = job.artifact(quote(name)).ok()
    assert download.body == secret
    assert download.headers["Content-Disposition"].startswith("attachment")
    assert "html" not in download.headers["Content-Type"]

    def copies():
        files = (path for path in daemon.state.glob("tenants/**/*") if not path.is_symlink())
        return [path for path in files if path.is_file() and secret in path.read_bytes()]

    assert len(copies()) == 3
    assert (api.delete(job.path), api.delete(f"/v1/inputs/{digest}")) == ({}, {})
    assert copies() == []
    for path in (job.path, f"{job.path}/logs", f"{job.path}/artifacts/{quote(name)}"):
        api.request("GET", path).assert_error(404, "not_found")
    api.request("POST", "/v1/jobs", TRUE | {"input": digest}).assert_error(404, "not_found")


def test_what_a_running_job_uses_cannot_be_erased(daemon, api):
    digest = api.post("/v1/inputs", archives.tar((unique(), b"")))["input"]
    job = daemon.host.hold(input=digest)
    paths = [job.path, f"/v1/inputs/{digest}"]
    for path in paths:
        api.request("DELETE", path).assert_error(409, "conflict")
    job.cancel()
    assert [api.delete(path) for path in paths] == [{}, {}]


def test_listing_filters_and_pages(daemon, api):
    group = unique()
    ids = [
        daemon.host.submit("true", labels={"g": group, "n": str(n)}).wait()["id"] for n in range(4)
    ]
    running = daemon.host.hold(labels={"g": group}).id
    assert listed(api, f"label=g={group}&label=n=2") == [ids[2]]
    assert listed(api, f"label=g={group}&state=running") == [running]

    pages = [api.get(f"/v1/jobs?label=g={group}&limit=2")]
    while (after := pages[-1]["next"]) is not None:
        pages.append(api.get(f"/v1/jobs?label=g={group}&limit=2&after={quote(str(after))}"))
    newest_first = [[running, ids[3]], [ids[2], ids[1]], [ids[0]]]
    assert [[job["id"] for job in page["jobs"]] for page in pages] == newest_first
    assert not {"artifacts", "rejected", "steps", "record"} & set(pages[0]["jobs"][1])


def test_cancelling_by_label(daemon, api):
    group = unique()
    chosen = [daemon.host.hold(labels={"g": group}) for _ in range(2)]
    spared = daemon.host.hold(labels={"g": "other"})
    api.request("POST", "/v1/jobs/cancel").assert_error(400, "invalid", "label")
    cancelled = api.post(f"/v1/jobs/cancel?label=g={group}")["cancelled"]
    assert sorted(cancelled) == sorted(job.id for job in chosen)
    assert [job.wait()["outcome"] for job in chosen] == ["cancelled"] * 2
    assert spared.show()["state"] == "running"


def test_cancelling_a_finished_job_changes_nothing(daemon):
    job = daemon.host.submit("echo x >/output/file")
    assert job.wait() == job.cancel() == job.show()


def test_an_idempotency_key(api):
    key = {"Idempotency-Key": unique()}
    first, again = (api.request("POST", "/v1/jobs?wait=true", TRUE, key).ok() for _ in range(2))
    assert first.json() == again.json()
    assert api.post("/v1/jobs", TRUE)["id"] != first.json()["id"]
    api.request("POST", "/v1/jobs", {"command": ["false"]}, key).assert_error(409, "conflict")


def test_dropping_a_wait_or_a_follow_does_not_cancel(daemon, api):
    label = unique()
    body = daemon.host.body("echo ready; cat", stdin=True, labels={"g": label})
    with api.send("POST", "/v1/jobs?wait=true", body):
        [job_id] = eventually(lambda: listed(api, f"label=g={label}"), "the job")
    job = Job(api, job_id).await_log("ready")
    with api.stream("GET", f"{job.path}/attach?follow=true") as stream:
        assert next(read_frames(stream)).kind == STARTED
    job.send_stdin(b"alive")
    assert (job.wait()["outcome"], job.log()) == ("succeeded", b"ready\nalive")


def test_the_attach_stream(daemon, api):
    with api.stream("POST", "/v1/jobs?attach=true", daemon.host.body("printf x")) as stream:
        assert stream.headers["Content-Type"] == "application/vnd.bulkhead.attach"
        first, output, last = read_frames(stream)
    assert (first.kind, output.kind, output.payload, last.kind) == (STARTED, STDOUT, b"x", FINAL)
    assert json.loads(last.payload) == Job(api, json.loads(first.payload)["id"]).show()


def test_dropping_the_attach_stream_cancels(daemon, api):
    with api.stream("POST", "/v1/jobs?attach=true", daemon.host.body("sleep 600")) as stream:
        job = Job(api, json.loads(next(read_frames(stream)).payload)["id"])
    assert job.wait()["outcome"] == "cancelled"


def test_standard_input_is_taken_once_and_only_if_asked_for(daemon, api):
    asked, other = daemon.host.submit("cat; sleep 600", stdin=True), daemon.host.hold()
    asked.send_stdin(b"once")
    asked.await_log("once")
    for job in (asked, other):
        api.request("POST", f"{job.path}/stdin", b"more").assert_error(409, "conflict")


def test_usage(daemon, api):
    job = daemon.host.hold(limits={"cpus": 1.5, "memory": "100m"})
    held = {"running": 1, "reserved_cpus": 1.5, "reserved_memory_bytes": 100 << 20}
    assert api.get("/v1/usage") == held | {"queued": 0, "quarantined": 0}
    job.cancel()
    assert set(api.get("/v1/usage").values()) == {0}


@pytest.mark.parametrize(
    ("body", "word"),
    [
        (b"", "JSON"),
        (b'{"command": [', "JSON"),
        (b"[" * 100_000, "JSON"),
        (b"[]", "object"),
        ({}, "command"),
        ({"command": "true"}, "command"),
        ({"command": ["a\0b"]}, "NUL"),
        (TRUE | {"comand": []}, "comand"),
        (TRUE | {"limits": {"memory": "lots"}}, "lots"),
        (TRUE | {"limits": {"memroy": "1g"}}, "memroy"),
        (TRUE | {"input": "/etc"}, "input"),
        (TRUE | {"runtime": "chroot"}, "chroot"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_job_is_refused(api, body, word):
    api.request("POST", "/v1/jobs", body).assert_error(400, "invalid", word)


@pytest.mark.parametrize(
    ("request_line", "status", "code"),
    [
        ("GET /v1/nothing", 404, "not_found"),
        ("GET /v1/jobs/j000000000", 404, "not_found"),
        ("POST /v1/jobs/j000000000/cancel", 404, "not_found"),
        (f"DELETE /v1/inputs/sha256:{'0' * 64}", 404, "not_found"),
        ("GET {job}/artifacts/absent", 404, "not_found"),
        ("GET {job}/artifacts/..%2F..%2F..%2F..%2F..%2Fconfig.toml", 404, "not_found"),
        ("GET {job}/artifacts/../../../../../config.toml", 404, "not_found"),
        ("PUT /v1/jobs", 405, "invalid"),
        ("GET /v1/jobs?colour=red", 400, "invalid"),
        ("GET /v1/jobs?state=asleep", 400, "invalid"),
        ("GET /v1/jobs?limit=1001", 400, "invalid"),
        ("GET {job}/logs?stream=stdin", 400, "invalid"),
        ("GET {job}/logs?offset=-1", 400, "invalid"),
    ],
)
def test_errors(daemon, api, request_line, status, code):
    job = daemon.job(daemon.host.sh("touch /output/file").ok())
    job.artifact("file").ok()
    api.request(*request_line.format(job=job.path).split()).assert_error(status, code)


def test_a_missing_image_is_404(api):
    response = api.request("POST", "/v1/jobs", TRUE | {"image": "absent"})
    response.assert_error(404, "not_found", "absent")


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/inputs"])
def test_an_oversized_body_is_refused_before_it_is_sent(api, path):
    response = api.request("POST", path, None, {"Content-Length": str(1 << 50)})
    response.assert_error(413, "too_large")


def test_bytes_that_are_not_http_harm_no_one_else(api):
    with api.connect() as stalled, api.connect() as noisy:
        stalled.sendall(b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 100\r\n\r\n{")
        noisy.sendall(bytes(range(256)))
        assert noisy.recv(12) in (b"", b"HTTP/1.1 400")
        assert api.post("/v1/jobs?wait=true", TRUE)["outcome"] == "succeeded"


def test_the_version_header(daemon, api):
    version = daemon.status()["version"]
    for path in ("/healthz", "/readyz", "/v1/nothing"):
        assert api.request("GET", path).headers["Bulkhead-Version"] == version
    api.request("GET", "/v1/jobs", None, {"Bulkhead-Version": version}).ok()
    other = api.request("GET", "/v1/jobs", None, {"Bulkhead-Version": "0.0.0"})
    other.assert_error(409, "version_mismatch")


@pytest.fixture
def listening(new_daemon):
    """A daemon that serves TCP too, and its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return new_daemon().serve("--listen", f"127.0.0.1:{port}"), port


def test_tcp_needs_a_token_until_it_is_revoked(listening):
    daemon, port = listening
    token = daemon.cli("token", "create", "local").text.strip()
    holder = Api.on_port(port, token)
    assert holder.post("/v1/jobs?wait=true", TRUE)["outcome"] == "succeeded"
    for stranger in (Api.on_port(port), Api.on_port(port, token[:-1])):
        stranger.request("POST", "/v1/jobs", TRUE).assert_error(401, "unauthenticated")
        stranger.request("GET", "/healthz").ok()
    assert not any(
        token.encode() in file.read_bytes() for file in daemon.state.glob("bulkhead.db*")
    )

    [entry] = daemon.api.get("/v1/tokens")["tokens"]
    assert entry["id"] in daemon.cli("token", "list").text
    daemon.cli("token", "revoke", entry["id"]).ok()
    holder.request("GET", "/v1/jobs").assert_error(401, "unauthenticated")


def test_the_operators_routes_are_closed_over_tcp(listening):
    daemon, port = listening
    holder = Api.on_port(port, daemon.api.post("/v1/tokens", {"tenant": "local"})["token"])
    holder.get("/v1/images")
    for line in (
        "GET /v1/status",
        "POST /v1/shutdown",
        "POST /v1/tokens",
        "POST /v1/images?name=a",
    ):
        holder.request(*line.split()).assert_error(403, "forbidden")


def test_the_cli_uses_a_named_server(listening, new_daemon, project, out):
    server, port = listening
    client = new_daemon()
    client.environment["BULKHEAD_URL"] = f"http://127.0.0.1:{port}"
    client.host.run("true").assert_refused()

    client.environment["BULKHEAD_TOKEN"] = server.cli("token", "create", "local").text.strip()
    (project / "file").write_text("far")
    assert client.host.sh("tee /output/copy <file", input=project, output=out).text == "far"
    assert (out / "copy").read_text() == "far"
    assert not client.api.is_ready()
