"""What holds an inspector, even one that a project has taken over."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from daemon.test_inspect import ask
from support import MIB, compile_static, eventually, host
from support.archives import entry, tar
from support.rootless import user_daemon

ARCHIVE = tar(("a.txt", b"n\n1.5\n"))
NO_POOL = {"runtime.container.pool": 0}


def test_only_a_stored_input_can_be_named(daemon):
    stored = daemon.api.post("/v1/inputs", ARCHIVE)["input"]
    assert ask(daemon, None, input=stored).ok().json()["files"] == 1
    ask(daemon, ARCHIVE, input=stored).assert_error(400, "invalid", "not both")
    daemon.api.delete(f"/v1/inputs/{stored}")
    for name in (stored, "../../../images", ""):
        ask(daemon, None, input=name).assert_error(404, "not_found")


def test_it_works_without_root():
    with user_daemon(NO_POOL) as daemon:
        stored = daemon.serve().api.post("/v1/inputs", ARCHIVE)["input"]
        for body, source in ((ARCHIVE, {}), (None, {"input": stored})):
            answer = ask(daemon, body, table="a.txt", **source).ok().json()
            assert answer["columns"][0]["sum"] == "1.5"
        daemon.assert_idle()


def test_the_inspector_is_confined_while_it_parses(unpooled):
    header = entry("lines.txt")
    header.size = 200 * MIB
    lines = gzip.compress(b"a\n" * (MIB // 2)) * 200
    slow = gzip.compress(header.tobuf()) + lines + gzip.compress(bytes(1024))

    def filtered():
        """A host's own filters are inherited, so the inspector's is one more than the daemon's."""
        for process in unpooled.processes_in("work"):
            status = host.status_fields(process.read("status"))
            if int(status.get("Seccomp_filters", 0)) > inherited:
                return process, status

    inherited = int(unpooled.process().status("Seccomp_filters"))
    with unpooled.api.send("POST", "/v1/inspect?grep=b&timeout=5m", slow) as connection:
        inspector, status = eventually(filtered, "the inspector to confine itself")
        assert (int(status["CapEff"], 16), status["NoNewPrivs"]) == (0, "1")
        assert status["Uid"].split()[0] != "0"
        for kind in ("user", "mnt", "net", "pid"):
            assert inspector.namespace(kind) != unpooled.process().namespace(kind)
        inspector.send()
        assert b"ended without an answer" in connection.getresponse().read()
    ask(unpooled, ARCHIVE).ok()
    unpooled.assert_idle()


@pytest.fixture
def deceived(new_daemon, programs):
    """A daemon whose inspector does what the pattern says."""
    compile_static("false_inspector", programs / "bulkhead-inspector")
    daemon = new_daemon(NO_POOL, programs=programs).serve()
    yield daemon
    daemon.assert_idle()


def test_its_answer_time_and_memory_are_bounded(deceived):
    assert ask(deceived, ARCHIVE, grep="honest").ok().body == b'{"matches":["\\u009b"]}\n'
    ask(deceived, ARCHIVE, grep="malformed").assert_error(400, "invalid", "malformed")
    ask(deceived, ARCHIVE, grep="silent").assert_error(400, "invalid", "without an answer")
    ask(deceived, ARCHIVE, grep="flood").assert_error(413, "too_large", "16 MiB")
    ask(deceived, ARCHIVE, grep="stall", timeout="100ms").assert_error(413, "too_large", "time")
    ask(deceived, ARCHIVE, grep="stall", timeout="1h").assert_error(400, "invalid", "up to 5m")
    ask(deceived, ARCHIVE, grep="hog").assert_error(413, "too_large", "memory limit")


def test_it_can_only_read_its_source(deceived):
    stored = deceived.api.post("/v1/inputs", ARCHIVE)["input"]
    for body, source in ((ARCHIVE, {}), (None, {"input": stored})):
        answer = ask(deceived, body, grep="reach", **source).ok().json()
        assert answer == {"reads": 1, "writes": 0, "climbs": 0}


def test_few_run_at_once_and_the_queue_is_bounded(deceived):
    stored = deceived.api.post("/v1/inputs", ARCHIVE)["input"]

    def inspect():
        return ask(deceived, None, input=stored, grep="stall", timeout="5m")

    def end_some():
        inspectors = host.living(deceived.processes_in("work"))
        assert len(inspectors) <= 2
        for inspector in inspectors:
            if "inspector" in str(inspector.program()):
                inspector.send()
        return all(call.done() for call in calls)

    with ThreadPoolExecutor(17) as threads:
        calls = [threads.submit(inspect) for _ in range(17)]
        try:
            [refused] = eventually(lambda: [call for call in calls if call.done()], "a refusal")
            refused.result().assert_error(429, "busy", "16 inspections")
            eventually(lambda: len(deceived.processes_in("work")) >= 2, "two inspectors")
            erasure = deceived.api.request("DELETE", f"/v1/inputs/{stored}")
            erasure.assert_error(409, "conflict")
        finally:
            eventually(end_some, "the inspections to end")
    assert sorted(call.result().status for call in calls) == [400] * 16 + [429]
    ask(deceived, ARCHIVE, grep="honest").ok()
