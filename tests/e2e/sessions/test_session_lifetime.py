"""Pausing, deadlines, copies and publishing."""

import time

import pytest

from support import eventually
from support.api import Job
from support.sessions import Session, listed


def cpu_ms(session):
    return session.api.get(f"{session.path}/usage")["cpu_ms"]


def test_a_pause_keeps_processes_and_burns_no_cpu(session):
    spinner = session.start("while :; do :; done")
    talker = session.start("secret=$$; read line; echo $secret $$ $line", stdin=True)
    paused = session.post("pause")["paused"]
    assert (paused["reason"], paused["processes_kept"]) == ("asked", True)
    session.offer().assert_error(409, "conflict", "paused")
    session.file("GET", "/etc/passwd").assert_error(409, "conflict", "paused")
    session.request("POST", "/pause").assert_error(409, "conflict")
    assert [each["state"] for each in session.commands()] == ["running", "running"]

    frozen = cpu_ms(session)
    time.sleep(0.5)
    assert cpu_ms(session) == pytest.approx(frozen, abs=5)
    assert session.api.get(f"{session.path}/usage")["memory_bytes"] > 0

    assert session.post("resume")["state"] == "running"
    eventually(lambda: cpu_ms(session) > frozen + 200, "the spinner to go on")
    spinner.signal("KILL")
    talker.send(b"hello\n")
    assert talker.wait()["stdout"] == f"{talker.pid} {talker.pid} hello\n"


def test_twenty_rounds_of_pausing_keep_every_write(session):
    """Fault: edits vanished after a second pause."""
    for number in range(20):
        session.sh(f"echo {number} >>log")
        session.write(f"/tmp/{number}", str(number).encode())
        session.post("pause", keep_processes=number % 7 != 3)
        session.post("resume")
    assert session.read("log").split() == [str(number).encode() for number in range(20)]
    assert session.sh("cd /tmp; cat $(seq 0 19)") == "".join(map(str, range(20)))


def test_the_clock_is_right_after_a_resume(session):
    """Fault: the guest's clock lagged by the length of the pause."""
    session.post("pause")
    time.sleep(2.5)
    session.post("resume")
    before = time.time()
    inside = float(session.sh("date +%s.%N"))
    assert before - 1 < inside < time.time() + 1


def test_a_pause_without_processes_says_so(session):
    with session.stream("echo kept >file; echo ready; sleep 600") as stream:
        stream.until("ready")
        assert session.post("pause", keep_processes=False)["paused"]["processes_kept"] is False
        assert stream.finish()["outcome"] == "lost"
    assert "files only" in session.client.cli("session", "list").text
    assert b"not its processes" in session.cli("resume").ok().stderr
    assert session.commands() == []
    later = session.exec("cat file")
    assert later["stdout"] == "kept\n" and later["id"] > stream.command.id


@pytest.mark.runtimes("container")
def test_a_pause_stops_a_commands_clock(session):
    command = session.start("read line", stdin=True, timeout="2s")
    session.post("pause")
    time.sleep(2.2)
    session.post("resume")
    command.send(b"\n")
    assert command.wait()["outcome"] == "succeeded"


def test_an_idle_session_pauses_and_wakes_when_it_is_used(new_session):
    session = new_session(idle="500ms")
    command = session.start("read line; echo $line", stdin=True)
    paused = session.await_state("paused")["paused"]
    assert (paused["reason"], paused["processes_kept"]) == ("idle", True)
    assert session.sh("sleep 1; echo a client was waiting") == "a client was waiting\n"
    command.send(b"alive\n")
    assert command.wait()["stdout"] == "alive\n"


def test_the_deadline_deletes_a_session_that_is_in_use(session):
    with session.stream("sleep 600") as stream:
        session.post("lifetime", lifetime="200ms")
        assert stream.finish()["outcome"] == "lost"
    eventually(lambda: session.request("GET").status == 404, "the session to go")


@pytest.mark.runtimes("container")
def test_a_deadline_can_be_moved_or_made_to_pause(new_session):
    extended = new_session(lifetime="2s")
    first = extended.show()["deadline"]
    assert extended.post("lifetime", lifetime="1h")["deadline"] > first
    pausing = new_session(lifetime="2s", at_deadline="pause")
    paused = pausing.await_state("paused")
    assert paused["paused"]["reason"] == "deadline"
    assert pausing.post("resume")["deadline"] > paused["deadline"]
    assert extended.sh("echo alive") == "alive\n"


def test_a_fork_copies_files_but_no_processes(new_session):
    source = new_session(files={"given": "input", "gone": "x"}, env={"A": "a"})
    running = source.start("sleep 600")
    source.sh("echo before >/tmp/file; rm gone")
    copy = source.fork(env={"B": "b"})
    assert copy.show()["origin"] == source.id and copy.commands() == []
    source.sh("echo source >>/tmp/file")
    copy.sh("echo copy >>/tmp/file")
    assert source.read("/tmp/file") == b"before\nsource\n"
    assert running.show()["state"] == "running"
    source.delete()
    assert copy.sh("cat /tmp/file; ls; echo $A$B") == "before\ncopy\ngiven\nab\n"


def test_a_snapshot_outlives_its_session_and_starts_others(session):
    api = session.api
    session.sh("echo first >file")
    snapshot = session.post("snapshots")["id"]
    session.sh("echo second >file")
    session.delete()
    assert (listed(api, "snapshots"), listed(api)) == ([snapshot], [])
    Session(session.client, snapshot).offer().assert_error(404, "not_found")

    one = Session.create(session.client, snapshot=snapshot)
    one.sh("echo one >>file")
    two = Session.create(session.client, snapshot=snapshot)
    api.delete(f"/v1/snapshots/{snapshot}")
    assert (one.read("file"), two.read("file")) == (b"first\none\n", b"first\n")
    api.request("POST", "/v1/sessions", {"snapshot": snapshot}).assert_error(404, "not_found")


def test_publishing_copies_one_moment_and_the_session_goes_on(new_session):
    session = new_session(collect=["*.log"])
    session.sh("echo log >run.log; echo no >other; ln -s /etc/passwd /output/link")
    # `a` is always written first, so in a frozen copy `z` is never ahead of it.
    writer = session.start("cd /output; while :; do echo >>a; echo >>z; done")
    session.sh("head -c 8M /dev/zero >/output/middle; until test -s /output/z; do :; done")
    result = session.post("publish")
    sizes = {each["path"]: each["size"] for each in result["artifacts"]}
    assert sorted(sizes) == ["a", "middle", "run.log", "z"]
    assert sizes["a"] - sizes["z"] in (0, 1)
    assert [each["path"] for each in result["rejected"]] == ["link"]
    assert result["session"] == session.id and writer.show()["state"] == "running"

    writer.signal("KILL")
    second = session.post("publish", collect=["other"])
    assert "other" in [each["path"] for each in second["artifacts"]]
    session.delete()
    assert Job(session.api, result["id"]).artifact("run.log").ok().body == b"log\n"


@pytest.mark.runtimes("container")
def test_a_paused_session_can_be_copied_and_published(session):
    session.sh("echo text >/output/file")
    for keep in (True, False):
        session.post("pause", keep_processes=keep)
        assert session.fork().read("/output/file") == b"text\n"
        if keep:
            assert [each["path"] for each in session.post("publish")["artifacts"]] == ["file"]
        else:
            session.request("POST", "/publish").assert_error(409, "conflict", "resume")
        assert session.show()["state"] == "paused"
        session.post("resume")


def test_deleting_leaves_nothing(lone):
    daemon = lone.daemon
    running, paused = (Session.create(daemon, **lone.defaults) for _ in range(2))
    for session in (running, paused):
        session.start("setsid sleep 600 & sleep 600")
    paused.post("pause")
    daemon.observe()
    for session in (running, paused):
        session.delete()
        session.request("DELETE").assert_error(404, "not_found")
    daemon.assert_idle()


@pytest.mark.runtimes("container")
def test_cancelling_its_job_takes_only_the_processes(session):
    session.write("file", b"kept")
    Job(session.api, session.show()["job"]).cancel()
    paused = session.await_state("paused")["paused"]
    assert (paused["reason"], paused["processes_kept"]) == ("lost", False)
    session.run("true").assert_refused("not its processes")
    session.post("resume")
    assert session.read("file") == b"kept"
