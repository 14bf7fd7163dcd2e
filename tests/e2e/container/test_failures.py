"""Sandboxes that die, misbehave or cannot be stopped."""

import signal

import pytest

from support import RANDOM_LINE, compile_static, eventually


def signal_agent(daemon, number):
    [agent] = daemon.processes_in("agent")
    assert agent.status("NSpid").split()[-1] == "1"
    agent.send(number)


def test_the_leak_check_sees_a_live_sandbox(unpooled):
    """The control for every check that nothing is left."""
    unpooled.host.hold()
    unpooled.observe()
    footprint = unpooled.footprint()
    for kind in ("processes", "cgroups", "loop devices", "sandbox files"):
        assert footprint[kind], kind


def test_a_sandbox_killed_from_the_host_is_lost(unpooled):
    """Fault: a lost sandbox was reported as the command's exit 1."""
    job = unpooled.host.hold("echo x >/output/file", publish="always")
    signal_agent(unpooled, signal.SIGKILL)
    result = job.wait()
    assert (result["outcome"], result["exit_code"], result["artifacts"]) == ("lost", None, [])
    assert result["error"]["message"]
    assert unpooled.cli("wait", job.id).status == 125
    unpooled.assert_idle()


def test_an_earlier_generation_counts_for_nothing(unpooled):
    """Promise 6."""
    script = f"name=$({RANDOM_LINE} | tr -d ' '); touch /output/$name; echo $name; sleep 600; true"
    job = unpooled.host.submit(script, retries=1).await_log("\n")
    first = job.log()
    signal_agent(unpooled, signal.SIGKILL)
    job.await_fields(generation=2, state="running").await_log("\n")

    def sleepers():
        return [each for each in unpooled.processes_in("work") if each.status("Name") == "sleep"]

    eventually(sleepers, "the second attempt to sleep")[0].send()
    result = job.wait()
    assert (result["outcome"], result["generation"]) == ("succeeded", 2)
    assert job.log("generation=1") == first != job.log()
    assert [artifact["path"] for artifact in result["artifacts"]] == job.log().decode().split()


def test_cancel_needs_nothing_from_the_agent(unpooled):
    """Promise 5."""
    job = unpooled.host.hold()
    signal_agent(unpooled, signal.SIGSTOP)
    assert job.cancel()["outcome"] == "cancelled"
    unpooled.assert_idle()


@pytest.fixture
def with_broken_guest(daemon, new_daemon, programs):
    """Starts a daemon whose agent is programs/broken_guest.c, built with the given macros."""

    def start(*macros, pool=0):
        values = {"HELLO": f'"{daemon.status()["version"]}"'}
        flags = [f"-D{macro}={values.get(macro, 1)}" for macro in macros]
        compile_static("broken_guest", programs / "bulkhead-guest", *flags)
        return new_daemon({"runtime.container.pool": pool}, programs=programs).serve()

    return start


@pytest.mark.parametrize("behaviour", ["GARBAGE", "EXIT", "HELLO GARBAGE", "HELLO EXIT", "SILENT"])
def test_a_broken_guest_fails_its_job_and_leaves_nothing(with_broken_guest, behaviour):
    """Fault, when silent: a sandbox stuck starting kept its share for ever."""
    daemon = with_broken_guest(*behaviour.split())
    done = daemon.host.run("true")
    done.assert_refused()
    assert done.result["outcome"] in ("error", "lost")
    daemon.assert_idle()


def test_broken_guests_in_the_pool_do_not_stall_the_daemon(with_broken_guest):
    daemon = with_broken_guest("GARBAGE", pool=4)
    daemon.host.run("true").assert_refused()
    assert daemon.status()["pools"]["container"]["ready"] == 0


def test_the_timeout_needs_nothing_from_the_agent(with_broken_guest):
    """Promise 4. It also shows that the daemon accepts this guest's greeting."""
    daemon = with_broken_guest("HELLO")
    assert daemon.host.run("true", timeout="200ms").ending == ("timed_out", 124)
    daemon.assert_idle()


def test_a_sandbox_stuck_starting_can_be_cancelled(with_broken_guest):
    """Fault: it could not be, and kept its share for ever."""
    daemon = with_broken_guest("SILENT")
    job = daemon.host.submit("true")
    eventually(lambda: daemon.processes_in("agent"), "the guest to start")
    assert daemon.api.get("/v1/usage")["reserved_cpus"] == 1
    assert job.cancel()["outcome"] == "cancelled"
    daemon.assert_idle()


@pytest.fixture
def quarantined(freezer, new_daemon):
    """A daemon with one CPU, and a cancelled job of which one process cannot be stopped."""
    config = {"server.stop_timeout": "300ms", "capacity.cpus": 1, "runtime.container.pool": 0}
    daemon = new_daemon(config).serve()
    job = daemon.host.hold("echo x >/output/file")
    try:
        freezer.freeze(daemon.processes_in("work")[0])
        job.cancel()
        yield daemon, job
    finally:
        freezer.thaw()


@pytest.mark.parametrize("restart", [False, True], ids=["running", "across a crash"])
def test_an_unconfirmed_stop_keeps_its_reservation(quarantined, freezer, restart):
    """Promise 5."""
    daemon, job = quarantined
    if restart:
        daemon.crash()
        daemon.serve()
    result = job.wait()
    assert (result["state"], result["outcome"], result["artifacts"]) == ("quarantined", None, [])
    usage = daemon.api.get("/v1/usage")
    assert (usage["quarantined"], usage["reserved_cpus"]) == (1, 1)
    job.api.request("DELETE", job.path).assert_error(409, "conflict")
    waiting = daemon.host.submit("true")
    assert waiting.show()["state"] == "queued"

    freezer.thaw()
    result = job.await_fields(state="finished").show()
    assert (result["outcome"], result["artifacts"]) == ("cancelled", [])
    assert waiting.wait()["outcome"] == "succeeded"
    daemon.assert_idle()


def test_shutdown_says_that_a_sandbox_has_not_ended(quarantined):
    daemon, job = quarantined
    assert job.wait()["state"] == "quarantined"
    daemon.observe()
    daemon.cli("shutdown").assert_refused("have not ended")


@pytest.mark.parametrize("ending", ["crash", "shutdown"])
def test_a_queued_job_does_not_outlast_its_attached_client(new_daemon, ending):
    daemon = new_daemon({"capacity.cpus": 1}).serve()
    daemon.host.hold()
    client, attached = daemon.host.attach("echo ran")
    detached = daemon.host.submit("echo ran")
    getattr(daemon, ending)()
    assert b"bulkhead: " in client.communicate()[1]
    daemon.serve()
    assert (attached.wait()["outcome"], attached.log()) == ("cancelled", b"")
    assert (detached.wait()["outcome"], detached.log()) == ("succeeded", b"ran\n")
