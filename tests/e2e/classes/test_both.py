"""What the gvisor and microvm classes add: a process of their own around the workload."""

import signal
import time

import pytest

from support import MIB, eventually, host

pytestmark = pytest.mark.runtimes("gvisor", "microvm")

MAIN_PROCESS = {"gvisor": "runsc-sandbox", "microvm": "qemu-system"}


def main_processes(daemon, runtime):
    """Each sandbox's Sentry or VMM. A Sentry's stubs are its children, with its command line."""
    named = [p for p in daemon.observe() if p.read("cmdline").startswith(MAIN_PROCESS[runtime])]
    pids = {str(process.pid) for process in named}
    return [process for process in named if process.status("PPid") not in pids]


def nanoseconds_on_cpu(processes):
    counts = (p.read(f"task/{thread}/schedstat") for p in processes for thread in p.threads())
    return sum(int(count.split()[0]) for count in counts if count)


def test_it_has_no_power_on_the_host(lone, runtime):
    lone.hold()
    [main] = main_processes(lone.daemon, runtime)
    assert main.status("Seccomp") == "2"
    assert main.namespace("net") != lone.daemon.process().namespace("net")
    for process in lone.daemon.processes_in("work"):
        assert min(map(int, process.status("Uid").split())) > 65535
        assert process.status("NoNewPrivs") == "1"
    assert lone.daemon.process().status("Uid").split()[0] == "0"


def test_killing_it_loses_the_job_and_says_so(lone, runtime):
    job = lone.hold("echo x >/output/file", publish="always")
    main_processes(lone.daemon, runtime)[0].send()
    result = job.wait()
    assert (result["outcome"], result["exit_code"], result["artifacts"]) == ("lost", None, [])
    assert "died" in result["error"]["message"]
    assert result["record"]["runtime"] == runtime


def test_a_timeout_and_a_cancel_need_nothing_from_it(lone, runtime):
    """Promises 4 and 5."""
    for limits, outcome in (({"timeout": "3s"}, "timed_out"), ({}, "cancelled")):
        job = lone.hold(limits=limits)
        main_processes(lone.daemon, runtime)[0].send(signal.SIGSTOP)
        assert (job.wait() if limits else job.cancel())["outcome"] == outcome


def test_its_own_memory_is_added_to_the_limit_and_the_reservation(lone, runtime):
    lone.run("true").ok()
    job = lone.hold(limits={"memory": "128m"})
    overhead = job.show()["record"]["overhead_memory_bytes"]
    assert overhead > 16 * MIB
    assert lone.daemon.api.get("/v1/usage")["reserved_memory_bytes"] == 128 * MIB + overhead
    groups = main_processes(lone.daemon, runtime)[0].cgroups()
    limit = (
        groups["memory"] / "memory.limit_in_bytes"
        if "memory" in groups
        else groups[""] / "memory.max"
    )
    assert int(limit.read_text()) == pytest.approx(128 * MIB + overhead, abs=16 * MIB)


def test_a_pooled_sandbox_burns_no_cpu_and_serves_any_input(box, runtime, project):
    daemon = box.daemon
    for _ in range(2):
        box.run("true").ok()
    daemon.assert_idle()
    waiting = main_processes(daemon, runtime)
    assert len(waiting) == daemon.status()["pools"][runtime]["size"] > 0

    def is_still():
        before = nanoseconds_on_cpu(waiting)
        time.sleep(1)
        return before > 0 and nanoseconds_on_cpu(waiting) - before < 1_000_000

    assert is_still() or is_still()
    (project / "file").write_text("content")
    done = box.run("cat", "file", input=project, pids=99, cpus=0.5)
    assert (done.text, done.result["record"]["pooled"]) == ("content", True)
    eventually(lambda: len(host.living(waiting)) == len(waiting) - 1, "one of them to be used up")


def test_a_fork_bomb_meets_eagain(box):
    """It forks at most 500 times, whatever the limit does."""
    bomb = "for i in $(seq 500); do sleep 600 & done"
    done = box.sh(bomb, pids=24)
    assert (done.ending, b"Cannot fork" in done.stderr) == (("failed", 2), True)
    assert box.sh("for i in $(seq 12); do sleep 600 & done; echo all", pids=24).text == "all\n"
