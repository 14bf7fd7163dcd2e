"""The gateway under tenants' policies, and under an image build."""

from support import eventually
from support.cli import Runner
from support.sealed import PRIVATE
from support.tenants import settings_for


def test_a_tenants_star_reaches_no_private_address(configured, net):
    tenants = {"any": {"allow": ["*"]}, "named": {"allow": ["*", "mirror.test:8081"]}}
    api = configured(settings_for(tenants)).daemon.api

    def verdict(tenant, host):
        job = {"command": ["curl", "-s", f"http://{host}/"], "allow": [host]}
        answer = api.request("POST", "/v1/jobs?wait=true", job, {"Bulkhead-Tenant": tenant})
        [entry] = answer.ok().json()["egress"]
        return entry.get("reason", entry["verdict"])

    assert verdict("any", "site.test") == "allowed"
    assert verdict("any", "mirror.test:8081") == "private_address"
    assert verdict("named", f"{PRIVATE}:8081") == "private_address"
    assert not net.mirror.reached
    assert verdict("named", "mirror.test:8081") == "allowed"


def test_an_image_build_installs_a_package_through_the_gateway(job, net):
    build = ["image", "build", "greeter", "--from", "base", "--run"]
    build.append(
        "pip install --index-url http://mirror.test:8081/simple --trusted-host mirror.test greeting"
    )
    assert job.daemon.cli(*build).status != 0 and not net.mirror.reached
    job.daemon.cli(*build, "--allow", "mirror.test:8081").ok()
    done = Runner(job.daemon, image="greeter").python("import greeting").ok()
    assert done.result["record"]["network"] == "none"


def test_a_tenants_jobs_share_one_bound_on_connections(configured, net):
    tenants = {name: {"allow": ["db.test:5432"]} for name in ("acme", "rival")}
    api = configured(settings_for(tenants) | {"egress.max_connections": 512}).daemon.api
    source = """
import contextlib, socket, sys, time
held = []
for _ in range(int(sys.argv[1])):
    with contextlib.suppress(ConnectionError):
        stream = socket.create_connection(("db.test", 5432))
        stream.sendall(b"x")
        held += [stream] if stream.recv(1) else []
print(len(held), flush=True)
time.sleep(600)
"""

    def hold(tenant, count):
        named = {"Bulkhead-Tenant": tenant}
        job = {"command": ["python3", "-c", source, str(count)], "allow": ["db.test:5432"]}
        path = "/v1/jobs/" + api.request("POST", "/v1/jobs", job, named).ok().json()["id"]
        return int(
            eventually(lambda: api.request("GET", f"{path}/logs", None, named).body, "a count")
        )

    assert [hold("acme", 500), hold("acme", 500), hold("acme", 30)] == [500, 500, 24]
    assert hold("rival", 30) == 30
