"""`bulkhead mcp`, driven by the SDK's client, and by hand where that would not misbehave."""

import json

import pytest

from support import MIB, PROGRAMS
from support.oci import Layout, programs_layer

REVISION = "io.modelcontextprotocol/protocolVersion"


@pytest.fixture
def variables(daemon, tmp_path):
    return {"BULKHEAD": PROGRAMS / "bulkhead", "BULKHEAD_STATE": daemon.state, "FOLDER": tmp_path}


def test_the_sdks_client_uses_every_tool_within_the_flags(node, variables, daemon, tmp_path):
    layout = Layout(tmp_path / "layout")
    layout.tag(layout.image(programs_layer("sh", "id"), User="root"))
    daemon.cli("image", "import", layout.path, "rooted").ok()
    try:
        node.test("mcp.test.js", variables)
    finally:
        daemon.cli("image", "remove", "rooted")


def test_a_session_works_in_each_class(node, variables, runtime):
    node.test("mcp-classes.test.js", variables | {"RUNTIME": runtime})


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def converse(daemon, *lines):
    printed = daemon.cli("mcp", input="\n".join(lines).encode()).text
    return [json.loads(line) for line in printed.splitlines()]


def test_malformed_messages_get_errors_and_the_server_goes_on(daemon):
    answers = converse(
        daemon,
        "{",
        "[]",
        "7",
        '{"jsonrpc": "2.0", "id": null, "method": "ping"}',
        "x" * (9 * MIB),
        '{"jsonrpc": "2.0", "method": "notifications/cancelled"}',
        '{"jsonrpc": "2.0", "id": 1, "result": {}}',
        request(2, "resources/list"),
        request(3, "tools/call", name="exec", arguments=[]),
        request("4", "ping"),
    )
    assert [(answer["id"], answer.get("error", {}).get("code")) for answer in answers] == [
        (None, -32700),
        *[(None, -32600)] * 4,
        (2, -32601),
        (3, -32602),
        ("4", None),
    ]


def test_revisions_are_agreed_by_a_handshake_or_in_each_request(daemon):
    old, unknown, discovered, listed, refused = converse(
        daemon,
        request(1, "initialize", protocolVersion="2024-11-05"),
        request(2, "initialize", protocolVersion="1999-01-01"),
        request(3, "server/discover", _meta={REVISION: "2026-07-28"}),
        request(4, "tools/list", _meta={REVISION: "2026-07-28"}),
        request(5, "tools/list", _meta={REVISION: "2999-01-01"}),
    )
    assert old["result"]["protocolVersion"] == "2024-11-05"
    assert unknown["result"]["protocolVersion"] == "2025-11-25"
    assert discovered["result"]["supportedVersions"][0] == "2026-07-28"
    assert listed["result"].items() >= {"resultType": "complete", "cacheScope": "private"}.items()
    assert refused["error"]["code"] == -32022
    assert refused["error"]["data"]["supported"] == discovered["result"]["supportedVersions"]


def test_bad_flags_are_refused_at_the_start(daemon, tmp_path):
    daemon.cli("mcp", "--read", tmp_path).ok()
    daemon.cli("mcp", "--read", tmp_path / "absent").assert_refused("--read", "absent")
    daemon.cli("mcp", "--write", daemon.state / "tenants").assert_refused("state folder")
    daemon.cli("mcp", "--memory", "lots").assert_refused("--memory")
    daemon.cli("mcp", "--prepare-allow", "a b").assert_refused("--prepare-allow")
    daemon.cli("mcp", "--max-result", "2m").assert_refused("--max-result")
