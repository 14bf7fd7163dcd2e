"""Sessions under a tenant's limits and policy. Promises 3, 4 and 9."""

from support import MIB, eventually
from support.api import Job
from support.sessions import Session, listed
from support.tenants import settings_for


def reload(server, **tenants):
    server.daemon.configure({"runtime.container.pool": 0} | settings_for(tenants))
    server.daemon.cli("reload").ok()


def test_sessions_and_jobs_share_one_queue(new_server):
    acme = new_server(acme={"max_running": 1}).tenant("acme")
    first = Session.create(acme)
    job = acme.jobs.submit("true")
    assert job.show()["waiting"]["reason"] == "max_running"
    late = acme.api.request("POST", "/v1/sessions", {"queue_timeout": "50ms"})
    late.assert_error(429, "busy", "max_running")
    waiting = Session(acme, acme.api.post("/v1/sessions?wait=false", {})["id"])
    given_up = Session(acme, acme.api.post("/v1/sessions?wait=false", {})["id"])
    assert waiting.show()["state"] == "starting"
    given_up.delete()
    first.delete()
    assert job.wait()["outcome"] == "succeeded"
    assert waiting.sh("echo ran") == "ran\n"
    assert listed(acme.api) == [waiting.id]


def test_a_paused_session_is_charged_only_for_its_memory_and_queues_to_resume(new_server):
    acme = new_server(acme={"max_running": 1}).tenant("acme")
    session = Session.create(acme, queue_timeout="200ms")
    hog = "import time; held = b'x' * (64 << 20); print('ready', flush=True); time.sleep(600)"
    command = session.start(f'exec python3 -c "{hog}"').await_output("ready")
    whole = acme.api.get("/v1/usage")
    session.post("pause")
    usage = acme.api.get("/v1/usage")
    assert usage["reserved_cpus"] == 0
    assert 64 * MIB < usage["reserved_memory_bytes"] < 256 * MIB < whole["reserved_memory_bytes"]

    job = acme.jobs.hold()
    session.request("POST", "/resume").assert_error(429, "busy", "max_running")
    assert session.show()["paused"]["processes_kept"]
    job.cancel()
    session.post("resume")
    assert acme.api.get("/v1/usage") == whole and command.show()["state"] == "running"
    session.post("pause")
    session.delete()
    assert not any(acme.api.get("/v1/usage").values())


def test_a_session_is_held_to_the_policy(new_server):
    acme = new_server(acme={"max_limits.memory": "128m", "max_limits.timeout": "10m"}).tenant(
        "acme"
    )
    for fields, word in [
        ({"runtime": "gvisor"}, "runtimes"),
        ({"allow": ["example.com"]}, "example.com"),
        ({"limits": {"memory": "1g"}}, "max_limits"),
        ({"lifetime": "11m"}, "max_limits"),
        ({"user": "root"}, "allow_root"),
    ]:
        acme.api.request("POST", "/v1/sessions", fields).assert_error(403, "forbidden", word)
    assert listed(acme.api) == []
    session = Session.create(acme)
    assert session.show()["limits"]["memory"] == 128 * MIB
    assert session.request("POST", "/lifetime", {"lifetime": "11m"}).status == 403
    session.post("lifetime", lifetime="10m")


def test_what_was_revoked_during_a_pause_stays_revoked(new_server):
    generous = {"allow": ["a.test", "b.test"], "allow_root": True}
    server = new_server(acme=generous)
    acme = server.tenant("acme")
    session = Session.create(acme, allow=["a.test", "b.test"])
    # The agent answers lookups from the policy alone, so nothing is dialled.
    known = "for name in a.test b.test; do getent hosts $name >/dev/null && echo $name; done; true"
    assert session.sh(known) == "a.test\nb.test\n"
    command = session.start("sudo sleep 600")

    session.post("pause")
    reload(server, acme=generous | {"allow": ["a.test"]})
    resumed = session.post("resume")
    assert resumed["allow"] == ["a.test"] and "b.test" in resumed["warnings"][0]
    assert session.sh(known) == "a.test\n" and command.show()["state"] == "running"

    session.post("pause")
    reload(server, acme=generous | {"runtimes": ["gvisor"]})
    session.request("POST", "/resume").assert_error(403, "forbidden", "runtimes")
    session.request("POST", "/fork", {}).assert_error(403, "forbidden", "runtimes")

    reload(server, acme=generous | {"allow_root": False})
    assert "allow_root" in session.post("resume")["warnings"][-1]
    assert "sleep" not in session.sh("cat /proc/[0-9]*/comm")
    assert session.exec("sudo true")["exit_code"] == 1
    assert session.sh(known) == "a.test\n"

    session.post("pause")
    [token] = server.api.get("/v1/tokens")["tokens"]
    server.api.delete(f"/v1/tokens/{token['id']}")
    assert session.request("POST", "/resume").status == 401
    Session(server.tenant("acme"), session.id).post("resume")


def test_snapshots_count_as_stored(new_server):
    acme = new_server(acme={"max_stored": "30m"}).tenant("acme")
    session = Session.create(acme, limits={"disk": "64m"})
    session.sh("head -c 20M /dev/urandom >file")
    snapshot = session.post("snapshots")
    assert acme.stored() >= snapshot["stored_bytes"] > 20 * MIB
    session.request("POST", "/snapshots").assert_error(507, "no_space", "max_stored")
    acme.api.delete(f"/v1/snapshots/{snapshot['id']}")
    session.post("snapshots")


def test_deleting_a_tenant_takes_its_sessions(new_server):
    server = new_server()
    policy = {"runtimes": ["container"], "images": ["host"]}
    server.api.request("PUT", "/v1/tenants/acme", policy).ok()
    acme = server.tenant("acme")
    running, paused = Session.create(acme), Session.create(acme)
    running.post("snapshots")
    paused.post("pause")
    server.api.delete("/v1/tenants/acme")
    assert not (server.daemon.state / "tenants/acme").exists()
    server.daemon.assert_idle()
    server.api.request("PUT", "/v1/tenants/acme", policy).ok()
    api = server.tenant("acme").api
    assert listed(api) == listed(api, "snapshots") == []


def test_a_start_that_fails_says_why_and_leaves_nothing(unpooled):
    for fields, words in [
        ({"prepare": "exit 3"}, ["dependency step", "3"]),
        ({"steps": ["echo broken; exit 4"]}, ["broken", "4"]),
        ({"command": ["absent"]}, ["absent"]),
    ]:
        message = unpooled.api.request("POST", "/v1/sessions", fields).json()["error"]["message"]
        assert all(word in message for word in words), message
    assert listed(unpooled.api) == []
    session = Session.create(unpooled, command=["sleep", "600"])
    assert [each["state"] for each in session.commands()] == ["running"]
    job = Job(unpooled.api, session.show()["job"])
    session.delete()
    assert job.show()["outcome"] == "succeeded"
    eventually(lambda: not list(unpooled.state.glob("tenants/local/sessions/*")), "the disks to go")
    unpooled.assert_idle()


def test_a_resume_goes_ahead_of_a_job_that_waits_for_its_memory(new_server):
    acme = new_server(acme={"max_memory": "256m"}).tenant("acme")
    session = Session.create(acme, limits={"memory": "256m"}, queue_timeout="20s")
    session.post("pause")
    assert acme.api.get("/v1/usage")["reserved_memory_bytes"] >= 2 * MIB
    job = acme.jobs.submit("true", limits={"memory": "256m"})
    assert job.show()["waiting"]["reason"] == "max_memory"
    session.post("resume")
    session.delete()
    assert job.wait()["outcome"] == "succeeded"


def test_a_session_that_is_over_max_stored_can_still_be_resumed(new_server):
    acme = new_server(acme={"max_stored": "4m"}).tenant("acme")
    session = Session.create(acme)
    session.sh("head -c 8M /dev/urandom >file")
    session.post("pause", keep_processes=False)
    acme.api.request("POST", "/v1/sessions", {}).assert_error(507, "no_space", "max_stored")
    session.post("resume")
    assert len(session.read("file")) == 8 * MIB


def test_a_longer_life_is_held_to_the_present_policy(new_server):
    server = new_server(acme={"allow": ["a.test"], "allow_root": True})
    session = Session.create(server.tenant("acme"), allow=["a.test"])
    session.sh("getent hosts a.test")
    reload(server, acme={"allow_root": True})
    session.post("lifetime", lifetime="2h")
    assert session.exec("getent hosts a.test")["exit_code"] == 2
    reload(server, acme={})
    session.request("POST", "/lifetime", {"lifetime": "3h"}).assert_error(
        403, "forbidden", "allow_root"
    )
    session.post("lifetime", lifetime="1h")


def test_the_settings_of_a_tenants_snapshots_are_bounded(unpooled):
    files = {"large": "x" * (MIB - 1000)}
    session = Session.create(unpooled, files=files)
    session.post("pause")
    statuses = [session.request("POST", "/snapshots").status for _ in range(65)]
    assert statuses[:63] == [200] * 63 and statuses[-1] == 429
