"""One tenant learns nothing of another's, and a token ends when it is revoked."""

import contextlib
import http.client
import re

import pytest

from support import RANDOM_LINE, eventually, unique
from support.archives import tar


@pytest.fixture
def two(new_server):
    server = new_server(acme={}, rival={})
    return server, server.tenant("acme"), server.tenant("rival")


@pytest.mark.parametrize("running", [False, True], ids=["finished", "running"])
def test_anothers_job_is_answered_as_one_that_does_not_exist(two, running):
    _, acme, rival = two
    script, fields = "echo x >/output/file", {"labels": {"k": "v"}}
    job = acme.jobs.hold(script, **fields) if running else acme.jobs.submit(script, **fields)
    before = job.show() if running else job.wait()
    for method, rest in [
        ("GET", ""),
        ("GET", "?wait=true"),
        ("GET", "/logs"),
        ("GET", "/attach"),
        ("GET", "/artifacts/file"),
        ("POST", "/stdin"),
        ("POST", "/cancel"),
        ("DELETE", ""),
    ]:
        real = rival.api.request(method, job.path + rest)
        made_up = rival.api.request(method, f"/v1/jobs/aaaaaaaaaa{rest}")
        real.assert_error(404, "not_found")
        assert real.body.replace(job.id.encode(), b"aaaaaaaaaa") == made_up.body
    assert rival.api.get("/v1/jobs?label=k=v") == {"jobs": [], "next": None}
    assert rival.api.post("/v1/jobs/cancel?label=k=v") == {"cancelled": []}
    assert not any(rival.api.get("/v1/usage").values())
    assert b"acme" not in rival.api.request("GET", "/metrics").ok().body
    posing = rival.api.request("GET", job.path, None, {"Bulkhead-Tenant": "acme"})
    posing.assert_error(403, "forbidden")
    assert job.show()["state"] == before["state"]
    assert [each["id"] for each in acme.api.get("/v1/jobs?label=k=v")["jobs"]] == [job.id]


def test_inputs_layers_and_keys_are_each_tenants_own(two, project):
    server, acme, rival = two
    (project / "file").write_text(unique())

    def run(tenant):
        return tenant.jobs.run("cat", "made", input=project, prepare=f"{RANDOM_LINE} >made").ok()

    first = run(acme)
    digest = first.result["input"]
    rival.offer(input=digest).assert_error(404, "not_found")
    rival.api.request("DELETE", f"/v1/inputs/{digest}").assert_error(404, "not_found")

    # The same upload and step cost the rival all the work, so its timing tells nothing either.
    theirs = run(rival)
    assert theirs.result["input"] == digest and not theirs.result["prepare"]["cached"]
    assert theirs.text != first.text == run(acme).text
    copies = server.daemon.state.glob("tenants/*/inputs/*/scratch/file")
    assert len({path.stat().st_ino for path in copies}) == 2

    def keyed(tenant, script):
        body, key = tenant.jobs.body(script), {"Idempotency-Key": "same"}
        return tenant.api.request("POST", "/v1/jobs", body, key).ok().json()["id"]

    assert keyed(acme, "true") == keyed(acme, "true") != keyed(rival, "false")


def test_a_tenant_cannot_push_a_smaller_ones_layers_out(new_server):
    server = new_server({"storage.layer_cache": "10m"}, small={}, large={})

    def is_cached(tenant, name, size):
        done = tenant.jobs.run("true", prepare=f"head -c {size} /dev/urandom >{name}")
        return done.ok().result["prepare"]["cached"]

    small, large = server.tenant("small"), server.tenant("large")
    assert not is_cached(small, "a", "1M")
    assert not any(is_cached(large, name, "4M") for name in "abcda")
    assert is_cached(small, "a", "1M")


def test_revoking_a_token_cuts_what_is_open_under_it(two):
    server, acme, _ = two
    assert re.fullmatch("e2b_[0-9a-f]{40}", acme.token) and not server.holds(acme.token)
    [token] = server.api.get("/v1/tokens?tenant=acme")["tokens"]
    colleague = server.tenant("acme")
    job = acme.jobs.submit("echo ready; read line; echo secret", stdin=True)
    follow = ("GET", f"{job.path}/logs?follow=true")
    with acme.api.stream(*follow) as revoked, colleague.api.stream(*follow) as kept:
        assert revoked.readline() == kept.readline() == b"ready\n"
        server.daemon.cli("token", "revoke", token["id"]).ok()
        colleague.api.post(f"{job.path}/stdin", b"\n")
        assert kept.read() == b"secret\n"
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            revoked.read()


def test_one_tenant_cannot_take_all_the_connections(two):
    _, acme, rival = two
    job = acme.jobs.hold()
    with contextlib.ExitStack() as waits:
        for _ in range(512):
            waits.enter_context(acme.api.stream("GET", f"{job.path}/logs?follow=true"))
        acme.api.request("GET", "/v1/usage").assert_error(429, "busy", "512")
        rival.jobs.run("true").ok()
    eventually(lambda: acme.api.request("GET", "/v1/usage").status == 200, "the requests to end")


def test_an_inspection_sees_only_its_tenants_inputs(two):
    _, acme, rival = two
    archive = tar(("a.txt", b"a"))
    route = f"/v1/inspect?input={acme.api.post('/v1/inputs', archive)['input']}"
    assert acme.api.post(route)["files"] == 1
    rival.api.request("POST", route).assert_error(404, "not_found")
    assert rival.api.post("/v1/inspect", archive)["files"] == 1


def test_a_tenant_sees_only_the_images_that_it_may_use(new_server):
    server = new_server(acme={"images": ["acme-*"]})
    for name in ("acme-tools", "rival-tools"):
        server.api.post(f"/v1/images?name={name}", tar(("file", name.encode())))
    assert len(server.api.get("/v1/images")["images"]) == 2
    assert [each["name"] for each in server.tenant("acme").api.get("/v1/images")["images"]] == [
        "acme-tools"
    ]


def test_a_filter_of_endless_labels_is_refused(two):
    _, acme, _ = two
    acme.api.get("/v1/jobs?" + "label=a=b&" * 64)
    acme.api.request("GET", "/v1/jobs?" + "label=a=b&" * 65).assert_error(400, "invalid", "64")
