"""The native route to a port inside a session, whose server is hostile."""

import contextlib
import hashlib
import http.client
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

from support import DEADLINE, MIB, eventually
from support.api import Api
from support.sessions import Session

SERVER = (Path(__file__).parents[1] / "programs/port_server.py").read_text()
HANDSHAKE = (
    "GET {}/socket HTTP/1.1\r\nHost: h\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)
in_a_container = pytest.mark.runtimes("container")


class Port:
    def __init__(self, session):
        self.session = session
        self.api = session.api
        self.path = f"{session.path}/ports/8000"
        self.server = session.start("", command=["python3", "-c", SERVER, "8000"])
        self.server.await_output("listening")

    def request(self, method="GET", rest="/", body=None, headers=None):
        return self.api.request(method, self.path + rest, body, headers)

    def say(self, *lines, body="", method="GET"):
        """The response when the server answers with just these."""
        return self.request(method, "/say?" + quote("\r\n".join([*lines, "", body])))

    @contextlib.contextmanager
    def raw(self, text):
        with self.api.connect() as connection, connection.makefile("rb") as reader:
            connection.settimeout(DEADLINE)
            connection.sendall(text.format(self.path).encode())
            yield connection, reader


@pytest.fixture
def port(session):
    return Port(session)


def read_head(reader):
    return b"".join(iter(lambda: reader.readline() or b"\r\n", b"\r\n")).decode()


def frame(kind, text):
    return bytes([0x80 | kind, 0x80 | len(text), 0, 0, 0, 0]) + text


def test_requests_bodies_and_websockets_pass_in_each_class(port):
    content = os.urandom(MIB)
    seen = port.request("PUT", "/a?b", content).ok().json()
    assert (seen["method"], seen["target"]) == ("PUT", "/a?b")
    assert seen["sha256"] == hashlib.sha256(content).hexdigest()
    assert port.request(rest="/flood?1").ok().body == bytes(MIB)
    port.session.request("GET", "/ports/8001/").assert_error(502, "bad_gateway", "8001", "not open")

    with port.raw(HANDSHAKE) as (connection, reader):
        head = read_head(reader)
        assert head.startswith("HTTP/1.1 101 ") and "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in head
        assert "cookie" not in head.lower()
        assert reader.read(4) == b"\x81\x02hi"
        for word in (b"one", b"two"):
            connection.sendall(frame(1, word))
            assert reader.read(5) == b"\x81\x03" + word.upper()
        connection.sendall(frame(8, b""))
    port.server.await_output("closed")

    port.session.post("pause")
    port.request().assert_error(409, "conflict")
    port.session.post("resume")
    port.request().ok()


@in_a_container
def test_the_method_path_and_query_arrive_unchanged(port):
    for target in ("/", "//a/../%2e%2F/?x=1&x=a+b&&", "/100%?q=%zz%00", "/?wait=banana"):
        assert port.request(rest=target).ok().json()["target"] == target
    assert port.request(rest="").ok().json()["target"] == "/"
    assert port.request(rest="?a").ok().json()["target"] == "/?a"
    for method in ("POST", "DELETE", "OPTIONS", "PROPFIND"):
        assert port.request(method).ok().json()["method"] == method
    port.request("CONNECT").assert_error(400, "invalid", "CONNECT")
    port.api.request("GET", "/v1/jobs/%zz").assert_error(400, "invalid", "percent")
    for number in ("0", "65536", "080", "-1", "http"):
        port.session.request("GET", f"/ports/{number}/").assert_error(400, "invalid", "port")


@in_a_container
def test_bodies_stream_both_ways_at_once(port):
    head = "POST {}/mirror HTTP/1.1\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n"
    with port.raw(head) as (connection, reader):
        assert read_head(reader).startswith("HTTP/1.1 100 ")
        assert read_head(reader).startswith("HTTP/1.1 200 ")
        for sent in (b"3\r\none\r\n", b"3\r\ntwo\r\n", b"0\r\n\r\n"):
            connection.sendall(sent)
            assert reader.read(len(sent)) == sent
    with port.raw("POST {}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nx\r\n") as (_, reader):
        assert read_head(reader).startswith("HTTP/1.1 400 ")


def test_bodies_stream_both_ways_at_once_over_tls(new_server, tmp_path):
    cert, key, sent = (tmp_path / name for name in ("cert.pem", "key.pem", "sent"))
    issue = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
    issue += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run(issue, check=True, capture_output=True)
    server = new_server({"server.tls_cert": str(cert), "server.tls_key": str(key)})
    port = Port(Session.create(server.daemon))
    sent.write_bytes(os.urandom(32 * MIB))
    curl = ["curl", "-qsS", "--noproxy", "*", "--cacert", cert, "-T", sent]
    curl += ["-H", f"Authorization: Bearer {server.tenant('local').token}"]
    url = f"https://127.0.0.1:{server.port}{port.path}/mirror"
    assert subprocess.check_output([*curl, url], timeout=DEADLINE) == sent.read_bytes()


def test_large_bodies_do_not_gather_in_the_daemon(new_server):
    server = new_server(acme={})
    port = Port(Session.create(server.tenant("acme")))
    status = Path(f"/proc/{server.daemon.process().pid}/status")

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) << 10

    before = peak()
    with port.api.stream("GET", f"{port.path}/flood?128") as response:
        # The download stalls for as long as the upload takes.
        seen = port.request("PUT", body=(bytes(MIB) for _ in range(128))).ok().json()
        assert sum(map(len, iter(lambda: response.read(MIB), b""))) == 128 * MIB
    assert seen["sha256"] == hashlib.sha256(bytes(128 * MIB)).hexdigest()
    assert peak() - before < 16 * MIB


@in_a_container
def test_answers_without_a_body_keep_the_connection_in_step(port):
    with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = first = port.api.connect()
        for method, answer, length, body in (
            ("HEAD", "200 OK\r\nContent-Length: 5\r\n\r\nextra", "5", b""),
            ("GET", "204 None\r\n\r\nextra", None, b""),
            ("GET", "304 Same\r\nContent-Length: 5\r\n\r\n", None, b""),
            ("GET", "200 OK\r\nContent-Length: 2\r\n\r\nabHTTP/1.1 200 OK\r\n\r\n", "2", b"ab"),
            ("GET", "103 Hints\r\n\r\nHTTP/1.0 418 Tea\r\n\r\nto the end", None, b"to the end"),
        ):
            connection.request(method, f"{port.path}/say?" + quote("HTTP/1.1 " + answer))
            response = connection.getresponse()
            assert (response.headers["Content-Length"], response.read()) == (length, body)
        assert connection.sock is first


@in_a_container
def test_a_broken_answer_is_502_or_is_seen_to_be_cut_short(port):
    assert port.say("HTTP/1.1 200 OK", "Content-Length: 2", body="ab").ok().body == b"ab"
    for lines in (
        ["SSH-2.0"],
        ["HTTP/1.1 999 What"],
        ["HTTP/1.1 200 OK", "A: b\rSet-Cookie: c=d"],
        ["HTTP/1.1 200 OK", "Content-Length: 1", "Transfer-Encoding: chunked"],
        ["HTTP/1.1 101 Unasked", "Upgrade: websocket"],
    ):
        port.say(*lines).assert_error(502, "bad_gateway", "8000")
    port.request(rest="/say").assert_error(502, "bad_gateway", "hung up")
    port.request(rest="/repeat?" + "x" * 999).assert_error(502, "bad_gateway", "64 KiB")
    interim = quote("HTTP/1.1 102 Wait\r\n\r\n")
    port.request(rest=f"/repeat?{interim}").assert_error(502, "bad_gateway", "interim")
    for framing in ("Content-Length: 9", "Transfer-Encoding: chunked"):
        with pytest.raises(http.client.IncompleteRead):
            port.say("HTTP/1.1 200 OK", framing, body="2\r\nab\r\n")
    upgrade = {"Connection": "Upgrade", "Upgrade": "h2c"}
    assert "upgrade" not in port.request(headers=upgrade).ok().json()["headers"]


@in_a_container
def test_an_answer_cannot_act_on_the_apis_origin(port):
    hostile = {
        "Set-Cookie": "a=b",
        "Clear-Site-Data": '"*"',
        "Access-Control-Allow-Origin": "*",
        "Service-Worker-Allowed": "/",
        "Strict-Transport-Security": "max-age=1",
        "Refresh": "0; url=/v1/jobs",
        "X-Accel-Redirect": "/private",
        "Bulkhead-Version": "0",
        "Content-Security-Policy": "default-src *",
        "X-Content-Type-Options": "sniff",
        "Cache-Control": "max-age=999",
        "Content-Type": "text/JavaScript",
    }
    kept = {"ETag": '"1"', "X-Mine": "1"}
    lines = [f"{name}: {value}" for name, value in (hostile | kept).items()]
    headers = port.say("HTTP/1.1 200 OK", *lines).ok().headers
    assert set(headers.items()) & set((hostile | kept).items()) == set(kept.items())
    assert headers["Content-Security-Policy"].startswith("sandbox;")
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Cache-Control"] == "no-store"
    assert headers["Content-Type"].startswith("text/plain")


@in_a_container
def test_a_redirect_cannot_lead_a_client_and_its_token_out_of_the_port(port):
    def redirect(location):
        headers = port.say("HTTP/1.1 307 There", f"Location: {location}").headers
        return headers["Location"], headers["Bulkhead-Location"]

    assert redirect("/v1/jobs?a=..") == (f"{port.path}/v1/jobs?a=..", None)
    assert redirect("http://localhost:8000/a") == (f"{port.path}/a", None)
    assert redirect("next/") == ("next/", None)
    for location in (
        "../../../../jobs",
        "/%2E%2e/x",
        "/.\t./x",
        "\\v1\\jobs",
        "//localhost/v1/jobs",
        "http://localhost/v1/jobs",
        "http:/v1/jobs",
    ):
        outside, shown = redirect(location)
        assert outside is None and shown == location.replace("\t", " ")


def test_only_the_tenant_gets_in_and_its_credentials_do_not(new_server):
    server = new_server(acme={}, other={})
    acme = server.tenant("acme")
    port = Port(Session.create(acme))
    Api.on_port(server.port).request("GET", port.path).assert_error(401, "unauthenticated")
    server.tenant("other").api.request("GET", port.path).assert_error(404, "not_found")

    secret = ("Cookie", "X-API-Key", "X-Access-Token", "E2B-Traffic-Access-Token")
    headers = dict.fromkeys(secret, "secret") | {"Bulkhead-Tenant": "acme", "X-Mine": "1"}
    seen = port.request(headers=headers | {"X-Stray": f"a {acme.token}"}).ok().json()["headers"]
    assert seen == {
        "host": "localhost:8000",
        "accept-encoding": "identity",
        "x-mine": "1",
        "connection": "close",
    }


@in_a_container
def test_either_end_going_ends_the_other(port):
    with port.raw("GET {}/hold HTTP/1.1\r\n\r\n"):
        port.server.await_output("held")
    port.server.await_output("released")
    with port.raw(HANDSHAKE) as (_, reader):
        read_head(reader)
        port.session.delete()
        assert reader.read() == b"\x81\x02hi"


@in_a_container
def test_connections_into_a_session_are_bounded(port):
    with contextlib.ExitStack() as held:
        for _ in range(128):
            held.enter_context(port.raw("GET {}/hold HTTP/1.1\r\n\r\n"))
        eventually(lambda: port.server.show()["stdout"].count("held") == 128, "all to be held")
        port.request().assert_error(429, "busy", "128")
    eventually(lambda: port.request().status == 200, "room")
