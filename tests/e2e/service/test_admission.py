"""Who gets capacity, and why the others wait. Promises 4 and 9."""

import random

import pytest

from support import MIB, eventually


def reason(job):
    result = job.show()
    assert result["state"] == "queued"
    return result["waiting"]["reason"]


@pytest.mark.parametrize(
    "key, value", [("max_running", 2), ("max_cpus", 2.5), ("max_memory", "2500m")]
)
def test_a_tenants_limits_hold_back_only_its_own_jobs(new_server, key, value):
    server = new_server(acme={key: value}, rival={})
    acme = server.tenant("acme")
    held = [acme.jobs.hold(), acme.jobs.hold()]
    first, second = acme.jobs.submit("true"), acme.jobs.submit("true")
    assert reason(first) == reason(second) == key
    assert first.id in second.show()["waiting"]["message"]
    assert acme.api.get("/v1/jobs?state=queued")["jobs"][0]["waiting"]["reason"] == key
    assert key in acme.cli("show", first.id).text
    assert server.tenant("rival").jobs.run("true").ok().result["waiting"] is None
    usage = acme.api.get("/v1/usage")
    assert (usage["running"], usage["queued"], usage["reserved_cpus"]) == (2, 2, 2)
    held[0].cancel()
    assert first.wait()["outcome"] == second.wait()["outcome"] == "succeeded"


def test_a_full_queue_is_refused_with_a_time_to_come_back(new_server):
    server = new_server(acme={"max_running": 1, "max_queued": 2}, eager={"max_queued": 0})
    acme = server.tenant("acme")
    acme.jobs.hold()
    queued = [acme.jobs.submit("true") for _ in range(2)]
    refused = acme.offer()
    refused.assert_error(429, "busy", "max_queued")
    assert refused.headers["Retry-After"]
    assert len(acme.api.get("/v1/jobs")["jobs"]) == 3
    server.tenant("eager").jobs.run("true").ok()
    queued[0].cancel()
    acme.offer().ok()


def test_batch_jobs_leave_room_for_interactive_ones(new_server):
    server = new_server({"capacity.cpus": 3}, busy={}, other={})
    busy, other = server.tenant("busy"), server.tenant("other")
    builds = [busy.jobs.submit("sleep 600", queue="batch") for _ in range(20)]
    assert busy.api.get("/v1/usage")["running"] == 2
    assert reason(builds[2]) == "capacity"
    accepted = other.offer().ok().json()
    assert (accepted["state"], accepted["queue"]) == ("running", "interactive")
    assert "interactive queue" in accepted["record"]["admission"]
    too_large = busy.offer(queue="batch", limits={"cpus": 3})
    too_large.assert_error(413, "too_large", "batch queue may use 2")
    busy.offer(limits={"cpus": 3}).ok()


def test_a_newcomer_gets_the_next_slot_that_frees(new_server):
    server = new_server({"capacity.cpus": 2}, busy={}, other={})
    busy = server.tenant("busy")
    builds = [busy.jobs.submit("sleep 600") for _ in range(20)]
    late = server.tenant("other").jobs.submit("sleep 600")
    assert reason(late) == "capacity"
    builds[0].cancel()
    assert (late.show()["state"], builds[2].show()["state"]) == ("running", "queued")


def test_a_large_job_is_not_starved_by_small_ones(new_server):
    server = new_server({"capacity.cpus": 3}, small={}, large={})
    small = server.tenant("small")
    running = [small.jobs.submit("sleep 600")]
    large = server.tenant("large").jobs.submit("true", limits={"cpus": 3})

    def is_kept_waiting():
        """Starts a job before ending the last, so that the host is never idle."""
        running.append(small.jobs.submit("sleep 600"))
        if running[-1].show()["state"] == "queued":
            return True
        running.pop(0).cancel()

    assert not is_kept_waiting(), "idle capacity is used at first"
    eventually(is_kept_waiting, "capacity to be kept for the large job")
    assert reason(running[-1]) == "fair_share"
    running[0].cancel()
    assert large.wait()["outcome"] == "succeeded"
    running[-1].await_fields(state="running")


def test_a_reservation_is_kept_while_its_tenant_is_idle(new_server):
    server = new_server({"capacity.cpus": 3}, busy={}, paying={"reserved_cpus": 1})
    busy = server.tenant("busy")
    for _ in range(5):
        busy.jobs.submit("sleep 600")
    assert busy.api.get("/v1/usage")["running"] == 2
    assert server.tenant("paying").offer().ok().json()["state"] == "running"
    busy.offer(limits={"cpus": 3}).assert_error(413, "too_large", "reservations leave 2")


def test_a_runtimes_overhead_counts_against_the_tenant(new_server):
    server = new_server(acme={"runtimes": ["container", "gvisor"], "max_memory": "1g"})
    acme = server.tenant("acme")
    acme.offer(runtime="gvisor").assert_error(403, "forbidden", "max_memory", "for the runtime")
    acme.jobs.run("true").ok()
    acme.jobs.hold(runtime="gvisor", limits={"memory": "512m"})
    assert acme.api.get("/v1/usage")["reserved_memory_bytes"] > 512 * MIB


def test_pools_live_in_the_memory_that_jobs_leave(new_daemon):
    daemon = new_daemon({"capacity.memory": "1g"}).serve()
    assert daemon.await_full_pools() == 4 and daemon.status()["pool_memory_bytes"] > 0
    job = daemon.host.hold()
    assert job.show()["record"]["pooled"]
    status = daemon.status()
    assert (status["pools"]["container"]["ready"], status["pool_memory_bytes"]) == (0, 0)
    eventually(lambda: len(daemon.processes_in("agent")) == 1, "the pooled sandboxes to go")
    job.cancel()
    assert daemon.await_full_pools() == 4


def test_a_job_gives_up_after_its_queue_timeout(new_server):
    server = new_server(acme={"max_running": 1})
    acme = server.tenant("acme")
    acme.jobs.run("sleep", "0.3", queue_timeout="100ms").ok()
    blocker = acme.jobs.hold()
    patient = acme.jobs.submit("true", queue_timeout="1h")
    done = acme.jobs.run("echo", "ran", queue="batch", queue_timeout="100ms")
    done.assert_refused("queue_timeout", "max_running", status=124)
    assert (done.result["outcome"], done.result["steps"]) == ("timed_out", [])
    blocker.cancel()
    assert patient.wait()["outcome"] == "succeeded"
    acme.jobs.run("true", queue="fast").assert_refused("--queue", "interactive")


def test_cancel_by_label_starts_none_of_a_long_queue(new_server):
    server = new_server(acme={"max_running": 1})
    acme = server.tenant("acme")
    doomed = [acme.jobs.submit("sleep 600", labels={"run": "7"}) for _ in range(300)]
    kept = acme.jobs.submit("true", labels={"run": "8"})
    cancelled = acme.api.post("/v1/jobs/cancel?label=run=7")["cancelled"]
    assert sorted(cancelled) == sorted(job.id for job in doomed)
    assert kept.wait()["outcome"] == "succeeded"
    assert [entry["job"] for entry in server.audit("event=admitted")] == [doomed[0].id, kept.id]


def test_stored_bytes_are_bounded(new_server, project):
    server = new_server(acme={"max_stored": "3m"}, rival={})
    acme = server.tenant("acme")
    write = "head -c {} /dev/urandom >/output/file".format

    (project / "file").write_bytes(random.Random(1).randbytes(4 * MIB))
    acme.jobs.run("true", input=project).assert_refused("max_stored")
    (project / "file").write_bytes(random.Random(1).randbytes(2 * MIB))
    digest = acme.jobs.run("true", input=project).ok().result["input"]
    acme.jobs.run("true", input=project).ok()
    (project / "other").write_text("x")
    acme.jobs.run("true", input=project).assert_refused("max_stored")

    over = acme.jobs.sh(write("2M"))
    assert (over.ending, over.artifacts) == (("output_limit", 125), [])
    assert b"max_stored" in over.stderr
    acme.api.delete(f"/v1/inputs/{digest}")
    assert acme.jobs.sh(write("2M")).ok().artifacts == ["file"]

    noisy = acme.job(acme.jobs.sh("head -c 1M /dev/zero").ok())
    assert acme.stored() > 3 * MIB
    acme.offer().assert_error(507, "no_space", "max_stored")
    server.tenant("rival").jobs.sh(write("4M")).ok()
    acme.api.delete(noisy.path)
    acme.jobs.run("true").ok()
