"""Commands in a session, over HTTP, in each class."""

import contextlib
import os
import re
import signal
import threading

import pytest

from support import MIB, SHORT_TIMEOUT, eventually
from support.api import STDERR
from support.sessions import Session

ALLOCATE = "python3 -c 'b\"x\" * ({} << 20)'"
# Prints 1 for each `sleep N` that lives.
COUNT_SLEEPS = "grep -lx 'sleep.{}.' /proc/[0-9]*/cmdline 2>/dev/null -a | wc -l"


def sleeps(session, seconds):
    return int(session.sh(COUNT_SLEEPS.format(seconds)))


def ending(result):
    return result["outcome"], result["exit_code"], result["signal"]


def test_commands_share_files_and_report_how_they_ended(new_session):
    session = new_session(env={"A": "session", "B": "session"}, files={"sub/given": "text"})
    first = session.exec("echo out; echo err >&2; echo kept >/tmp/file; exit 3")
    assert ending(first) == ("failed", 3, None)
    assert (first["stdout"], first["stderr"], first["state"]) == ("out\n", "err\n", "finished")
    script = "echo $A $B $PWD $(cat given /tmp/file)"
    printed = session.sh(script, env={"B": "command"}, workdir="sub")
    assert printed == "session command /scratch/sub textkept\n"
    assert ending(session.exec("kill -TERM $$")) == ("failed", 143, signal.SIGTERM)
    assert session.sh("cat") == "", "standard input is closed unless it is asked for"

    for program, status in (("absent", 127), ("/tmp/file", 126)):
        for query in ("", "?detach=true"):
            result = session.api.post(f"{session.path}/exec{query}", {"command": [program]})
            assert result["exit_code"] == status and program in result["error"]["message"]
    assert [each["id"] for each in session.commands()] == list(range(1, 9))


def test_output_streams_while_the_command_runs_and_input_reaches_it(session):
    script = "echo first; read word; echo got $word; echo aside >&2; wc -c"
    with session.stream(script, stdin=True) as stream:
        stream.until("first\n").command.send(b"hello\n")
        stream.until("got hello\n").command.send(b"12345", close=True)
        assert ending(stream.finish()) == ("succeeded", 0, None)
    assert (stream.stdout, stream.output[STDERR]) == (b"first\ngot hello\n5\n", b"aside\n")
    session.api.request("POST", f"{stream.command.path}/stdin", b"x").assert_error(409, "conflict")


def test_every_byte_passes_both_ways(session):
    content = os.urandom(2 * MIB)
    with session.stream("cat", stdin=True) as stream:
        sender = threading.Thread(target=stream.command.send, args=(content, True))
        sender.start()
        stream.finish()
        sender.join()
    assert stream.stdout == content


def test_a_signal_reaches_the_command(session):
    script = "trap 'echo usr1' USR1; echo ready; while :; do sleep 0.1; done"
    with session.stream(script) as stream:
        stream.until("ready").command.signal("USR1")
        stream.until("usr1").command.signal(signal.SIGKILL)
        assert ending(stream.finish()) == ("failed", 137, signal.SIGKILL)
    again = session.api.request("POST", f"{stream.command.path}/signal", {"signal": "sigterm"})
    again.assert_error(404, "not_found")


def test_a_command_outlives_its_client_and_can_be_rejoined(session):
    with session.stream("echo one; read a; echo two; read b; exit 4", stdin=True) as stream:
        command = stream.until("one\n").command
    assert [(each["state"], each["pid"]) for each in session.commands()] == [
        ("running", command.pid)
    ]
    command.send(b"\n")
    command.await_output("two\n")
    with command.rejoin() as whole, command.rejoin("only_new=true") as rest:
        command.send(b"\n")
        assert whole.finish()["exit_code"] == rest.finish()["exit_code"] == 4
    assert (whole.stdout, rest.stdout) == (b"one\ntwo\n", b"")
    assert command.wait()["stdout"] == "one\ntwo\n"


def test_a_background_process_outlives_the_command_that_started_it(session):
    """Fault: a command seemed to hang, because its child held the output open."""
    assert session.sh("sleep 611 & echo started") == "started\n"
    eventually(lambda: sleeps(session, 611) == 1, "the background process")


def test_a_command_without_a_reader_is_not_held_up(session):
    command = session.start("seq 100000; touch done")
    eventually(lambda: session.file("GET", "done").status == 200, "the command to finish")
    result = command.wait()
    assert result["stdout"].endswith("99999\n100000\n")
    assert result["logs"]["truncated"] and result["logs"]["stdout_bytes"] == 588895


def test_a_terminal(session):
    script = "test -t 0 -a -t 1 -a -t 2 && stty size; read a; stty size; echo next; exec sleep 600"
    with session.stream(script, terminal={"columns": 100, "rows": 30}) as stream:
        command = stream.until("30 100\r\n").command
        session.api.post(f"{command.path}/resize", {"columns": 61, "rows": 17})
        command.send(b"typed\r")
        stream.until("typed\r\n17 61\r\nnext")
        command.send(b"\x03")
        assert stream.finish()["signal"] == signal.SIGINT
    assert session.exec("test -t 1")["exit_code"] == 1


def test_a_timeout_kills_the_whole_tree_and_nothing_else(session):
    bystander = session.start("exec sleep 612")
    script = """(setsid sh -c 'trap "" TERM HUP; touch escaped; exec sleep 613' &) >/dev/null 2>&1
        echo before; sleep 613"""
    result = session.exec(script, timeout=SHORT_TIMEOUT)
    assert (result["outcome"], result["stdout"]) == ("timed_out", "before\n")
    session.read("escaped")
    assert (sleeps(session, 613), sleeps(session, 612)) == (0, 1)
    assert bystander.show()["state"] == "running"


@pytest.mark.runtimes("container")
def test_the_sessions_timeout_is_each_commands_default(new_session):
    session = new_session(limits={"timeout": "500ms"})
    unlimited = session.start("sleep 600", timeout=0)
    assert session.exec("sleep 600")["outcome"] == "timed_out"
    assert unlimited.show()["state"] == "running"


def test_running_out_of_memory_leaves_the_session(new_session, runtime):
    session = new_session(limits={"memory": "96m"})
    bystander = session.start("exec sleep 614")
    session.sh("echo kept >file")
    result = session.exec(ALLOCATE.format(400))
    assert result["outcome"] == "out_of_memory" and "memory" in result["error"]["message"]
    if runtime == "gvisor":
        # The host sees one process there, so the kernel can only kill the whole sandbox.
        paused = session.await_state("paused")["paused"]
        assert (paused["reason"], paused["processes_kept"]) == ("out_of_memory", False)
        session.offer().assert_error(409, "conflict", "memory")
        session.post("resume")
    else:
        assert bystander.show()["state"] == "running"
    assert session.sh(ALLOCATE.format(16) + " && cat file") == "kept\n"
    assert session.exec("kill -9 $$")["outcome"] == "failed"


def test_each_command_keeps_the_start_and_the_end_of_a_long_log(new_session):
    session = new_session(limits={"max_log": "64k"})
    whole = "".join(f"{number}\n" for number in range(1, 100_001)).encode()
    with session.stream("seq 100000") as stream:
        logs = stream.finish()["logs"]
    assert len(stream.stdout) <= 64 * 1024
    assert stream.stdout.startswith(whole[:4096]) and stream.stdout.endswith(whole[-4096:])
    assert logs["truncated"] and logs["dropped_bytes"] == len(whole) - len(stream.stdout)
    assert not session.exec("seq 1000")["logs"]["truncated"]


@pytest.mark.runtimes("container")
def test_the_log_rate_slows_the_writer_and_drops_nothing(new_session):
    session = new_session(limits={"max_log_rate": "1m"})
    with session.stream("head -c 3M /dev/zero") as stream:
        assert stream.finish()["elapsed_ms"] >= 1000
    assert len(stream.stdout) == 3 * MIB


@pytest.mark.runtimes("container")
def test_an_answer_is_bounded_text(new_session):
    session = new_session(limits={"max_log": "1g", "max_log_rate": "1g"})
    daemon = session.client.process()
    before = int(daemon.status("VmHWM").split()[0]) * 1024
    result = session.exec("echo start; yes | head -c 300M; echo end")
    assert result["stdout"].startswith("start\n") and result["stdout"].endswith("end\n")
    assert len(result["stdout"]) == MIB
    assert result["logs"]["dropped_bytes"] == result["logs"]["stdout_bytes"] - MIB
    assert int(daemon.status("VmHWM").split()[0]) * 1024 < before + 100 * MIB

    answer = session.offer(r"printf '\303\251\377\0\033[2J\342\200\256'").ok()
    assert answer.json()["stdout"] == "é\ufffd\0\x1b[2J\u202e"
    assert b"\x1b" not in answer.body and "\u202e".encode() not in answer.body


@pytest.mark.runtimes("container")
def test_a_sender_is_answered_when_the_command_ends_first(session):
    command = session.start("read line", stdin=True)
    with session.api.connect() as connection:
        head = f"POST {command.path}/stdin HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n"
        connection.sendall(head.encode() + b"line\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 200")


@pytest.mark.runtimes("container")
def test_many_commands_at_once_keep_their_own_output(session):
    commands = [session.start(f"read a; echo {number}", stdin=True) for number in range(25)]
    for command in commands:
        command.send(b"\n")
    assert [each.wait()["stdout"] for each in commands] == [f"{n}\n" for n in range(25)]


@pytest.mark.runtimes("container")
def test_bad_requests_name_their_fault(session):
    command = session.start("sleep 600")
    own = f"/commands/{command.id}"
    for rest, body, status, word in [
        ("/exec", {}, 400, "command"),
        ("/exec", b"[1]", 400, "object"),
        ("/exec", b"{", 400, "JSON"),
        ("/exec", {"command": "ls"}, 400, "command"),
        ("/exec", {"command": ["ls"], "timout": 1}, 400, "timout"),
        ("/exec", {"command": ["ls"], "timeout": "soon"}, 400, "timeout"),
        ("/exec", {"command": ["ls"], "user": "stranger"}, 400, "stranger"),
        ("/exec", {"command": ["ls"], "terminal": {"columns": 70000, "rows": 1}}, 400, "columns"),
        ("/exec", {"command": ["x" * 2 * MIB]}, 413, "body"),
        ("/exec?attach=true&detach=true", {"command": ["ls"]}, 400, "detach"),
        (f"{own}/signal", {}, 400, "signal"),
        (f"{own}/signal", {"signal": 0}, 400, "signal"),
        (f"{own}/signal", {"signal": "SIGNONE"}, 400, "SIGNONE"),
        (f"{own}/resize", {"columns": 1, "rows": 1}, 400, "terminal"),
        (f"{own}/stdin", b"x", 409, "stdin"),
        ("/commands/99/signal", {"signal": 9}, 404, "99"),
        ("/commands/-1/signal", {"signal": 9}, 404, "-1"),
        ("/pause", {"keep_processes": 1}, 400, "keep_processes"),
        ("/resume", {"now": True}, 400, "now"),
        ("/lifetime", {}, 400, "lifetime"),
        ("/lifetime", {"lifetime": -1}, 400, "lifetime"),
        ("/publish", {"collect": ["../x"]}, 400, "collect"),
        ("/fork", {"image": "host"}, 400, "image"),
    ]:
        answer = session.request("POST", rest, body)
        assert answer.status == status, (rest, answer.body)
        assert word in answer.json()["error"]["message"], (rest, answer.body)
    assert [each["state"] for each in session.commands()] == ["running"]


def test_input_that_nothing_reads_ends_with_its_client(unpooled):
    session = Session.create(unpooled)
    command = session.start("sleep 600", stdin=True)

    def connections():
        metrics = unpooled.api.request("GET", "/metrics").body.decode()
        return int(re.search(r"^bulkhead_connections (\d+)", metrics, re.MULTILINE)[1])

    with contextlib.ExitStack() as senders:
        for _ in range(8):
            senders.enter_context(session.api.send("POST", f"{command.path}/stdin", b"x" * 100_000))
        eventually(lambda: connections() > 8, "the senders to connect")
    eventually(lambda: connections() == 1, "the senders to be let go")
