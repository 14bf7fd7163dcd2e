"""What a tenant may ask for, and changing that while the daemon runs."""

import signal

import pytest

from support import eventually
from support.tenants import ON_THE_HOST, settings_for


def test_a_tenant_cannot_choose_beyond_its_policy(new_server, base_image):
    """Promise 3."""
    limits = {"max_limits.memory": "256m", "max_limits.timeout": "1m", "max_cpus": 2}
    server = new_server(acme=limits)
    acme = server.tenant("acme")
    for fields, word in [
        ({"runtime": "gvisor"}, "runtimes"),
        ({"image": "base"}, "images"),
        ({"user": "root"}, "allow_root"),
        ({"user": "0:1000"}, "allow_root"),
        ({"limits": {"memory": "257m"}}, "max_limits"),
        ({"limits": {"memory": "1g"}}, "max_limits"),
        ({"limits": {"timeout": 61}}, "max_limits"),
        ({"prepare": {"command": "true", "timeout": "2m"}}, "max_limits"),
        ({"limits": {"cpus": 3}}, "max_cpus"),
    ]:
        acme.offer(**fields).assert_error(403, "forbidden", word)
    acme.jobs.run("true", memory="1g").assert_refused("max_limits", "256m")
    assert acme.api.get("/v1/jobs")["jobs"] == []

    # What is left open comes down to the policy's most.
    result = acme.jobs.run("true", prepare="true", cpus=2).ok().result
    assert (result["tenant"], result["record"]["image"]) == ("acme", "host")
    limits = result["record"]["limits"]
    assert (limits["memory"], limits["timeout"], limits["pids"]) == (256 << 20, 60, 256)


def test_a_tenant_with_no_keys_gets_neither_the_container_class_nor_the_host(new_server):
    server = new_server()
    server.daemon.cli("tenant", "set", "plain").ok()
    plain = server.tenant("plain")
    plain.offer(runtime="container", image="any").assert_error(403, "forbidden", "runtimes")
    plain.offer(image="host").assert_error(403, "forbidden", "images")
    plain.offer().assert_error(400, "invalid", "--image")

    server.api.request("PUT", "/v1/tenants/plain", {"images": ["*"]}).ok()
    plain.offer(image="host").assert_error(403, "forbidden", "images")
    server.api.request("PUT", "/v1/tenants/plain", {"images": ["host"]}).ok()
    assert plain.jobs.run("true").ok().result["record"]["runtime"] == "gvisor"


def test_root_inside_is_the_operators_to_grant(new_server):
    server = new_server(acme={"allow_root": True})
    assert server.tenant("acme").jobs.run("id", "-u", user="root").text == "0\n"


def test_sighup_reloads_and_a_bad_file_keeps_the_old_policy(new_server):
    server = new_server(acme={"max_running": 1})
    daemon, acme = server.daemon, server.tenant("acme")
    first, second = acme.jobs.hold(), acme.jobs.submit("true")
    file = daemon.state / "config.toml"

    good = file.read_text()
    file.write_text(good.replace("max_running = 1", "max_runing = 2"))
    daemon.process().send(signal.SIGHUP)
    [failure] = eventually(lambda: server.audit("event=reload_failed"), "the reload to fail")
    assert "config.toml:" in failure["detail"] and "max_running" in failure["detail"]
    assert any(line.get("event") == "reload_failed" for line in server.log())
    daemon.cli("reload").assert_refused("old settings stay", "max_running")
    assert second.show()["state"] == "queued"

    file.write_text("\ufeff" + good.replace("max_running = 1", "max_running = 2"), newline="\r\n")
    daemon.process().send(signal.SIGHUP)
    assert second.wait()["outcome"] == "succeeded"
    assert first.show()["state"] == "running"


def test_a_reload_drops_the_queued_jobs_that_it_rules_out(new_server):
    server = new_server(acme={"max_running": 1})
    acme = server.tenant("acme")
    running = acme.jobs.hold()
    large = acme.jobs.submit("true")
    small = acme.jobs.submit("true", limits={"memory": "64m"})
    server.daemon.configure(settings_for({"acme": {"max_limits.memory": "64m"}}))
    server.daemon.cli("reload").ok()
    result = large.wait()
    assert (result["outcome"], result["error"]["code"]) == ("error", "forbidden")
    assert small.wait()["outcome"] == "succeeded"
    assert running.show()["state"] == "running"


def test_a_tenant_that_leaves_the_file_loses_its_access_but_not_its_data(new_server):
    server = new_server(acme={})
    acme = server.tenant("acme")
    job = acme.jobs.hold()
    server.daemon.configure({})
    server.daemon.cli("reload").ok()
    acme.api.request("GET", job.path).assert_error(401, "unauthenticated")
    server.daemon.configure(settings_for({"acme": {}}))
    server.daemon.cli("reload").ok()
    assert (job.wait()["outcome"], job.log()) == ("cancelled", b"ready\n")


@pytest.mark.parametrize(
    "config, words",
    [
        ({"capacity.cpus": 2, "tenants.a.reserved_cpus": 3}, ["reserved_cpus", "capacity"]),
        ({"capacity.cpus": 2, "capacity.interactive_cpus": 3}, ["interactive_cpus"]),
        ({"tenants.a.weight": 0}, ["config.toml:3", "weight"]),
        ({"server.tls_cert": "none.pem", "server.tls_key": "none.pem"}, ["none.pem"]),
    ],
)
def test_check_finds_what_a_start_would(new_daemon, config, words):
    new_daemon(config).cli("serve", "--check").assert_refused(*words)
    new_daemon({"tenants.a.reserved_cpus": 3}).cli("serve", "--check").ok()


def test_an_operators_token_manages_tenants(new_server):
    server = new_server(filed={})
    operator = server.operator()
    for name in ("b", "a", "c"):
        operator.api.request("PUT", f"/v1/tenants/{name}", ON_THE_HOST | {"weight": 2}).ok()
    for path, body, status, word in [
        ("a", {"wieght": 1}, 400, "weight"),
        ("a", {"reserved_cpus": 65}, 400, "capacity"),
        ("..", {}, 400, "name"),
        ("filed", {}, 409, "configuration file"),
        ("local", {}, 409, "configuration file"),
    ]:
        refused = operator.api.request("PUT", f"/v1/tenants/{path}", body)
        refused.assert_error(status, {400: "invalid", 409: "conflict"}[status], word)

    server.daemon.crash()
    server.start()
    page = operator.api.get("/v1/tenants?limit=2&after=a")
    assert ([each["name"] for each in page["tenants"]], page["next"]) == (["b", "c"], "c")
    assert operator.api.get("/v1/tenants/a")["policy"]["weight"] == 2
    assert "filed" in operator.cli("tenant", "list").text

    tenant = server.tenant("a")
    job = tenant.job(tenant.jobs.run("true").ok())
    operator.api.request("GET", job.path).assert_error(404, "not_found")
    operator.api.request("GET", job.path, None, {"Bulkhead-Tenant": "a"}).ok()
    tenant.api.request("PUT", "/v1/tenants/a", {}).assert_error(403, "forbidden")
    tenant.api.request("POST", "/v1/tokens", {"operator": True}).assert_error(403, "forbidden")
    mixed = {"tenant": "a", "operator": True}
    operator.api.request("POST", "/v1/tokens", mixed).assert_error(400, "invalid")


def test_a_tenant_asks_the_gateway_for_no_more_than_its_policy(new_server):
    config = {
        "services.billing.url": "https://billing.test",
        "services.payroll.url": "https://pay.test",
    }
    most = {"allow": ["*.example.test"], "prepare_allow": ["pypi"], "services": ["billing"]}
    server = new_server(config, acme=most, plain={})
    acme, plain = server.tenant("acme"), server.tenant("plain")
    within = [
        {"allow": ["api.example.test"]},
        {"services": ["billing"]},
        {"prepare": {"command": "true", "allow": ["pypi"]}},
    ]
    for fields in within:
        acme.offer(**fields).ok()
        plain.offer(**fields).assert_error(403, "forbidden")
    for fields in [
        {"allow": ["*"]},
        {"allow": ["api.example.test:22"]},
        {"allow": ["pypi"]},
        {"services": ["payroll"]},
        {"prepare": {"command": "true", "allow": ["npm"]}},
    ]:
        acme.offer(**fields).assert_error(403, "forbidden")
    refused = server.api.request("PUT", "/v1/tenants/new", {"services": ["absent"]})
    refused.assert_error(400, "invalid", "absent")
