"""Commands, steps, their environment and their exit statuses."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import MIB, unique, write_tree


def test_the_streams_stay_apart(box):
    done = box.sh("echo out; echo err >&2")
    assert (done.ending, done.stdout, done.stderr) == (("succeeded", 0), b"out\n", b"err\n")


def test_arguments_arrive_as_given(box):
    words = ["two words", "", "--memory", "$HOME", "é\n*"]
    assert box.run("printf", "[%s]", *words).text == "".join(f"[{word}]" for word in words)


@pytest.mark.parametrize("code", [1, 42, 124, 125, 255])
def test_the_exit_status_is_the_commands(box, code):
    done = box.sh(f"exit {code}")
    assert done.ending == ("failed", code)
    assert [done.result[name] for name in ("exit_code", "signal", "error")] == [code, None, None]


def test_a_signal_is_reported(box):
    done = box.sh("kill -TERM $$; sleep 600")
    assert (done.ending, done.result["signal"]) == (("failed", 143), 15)


@pytest.mark.parametrize(
    ("command", "status"), [("no-such-program", 127), ("/no/such", 127), ("/etc/passwd", 126)]
)
def test_a_command_that_cannot_start_is_named(lone, command, status):
    done = lone.run(command)
    done.assert_refused(command, status=status)
    assert done.result["outcome"] == "failed"
    assert command in done.result["error"]["message"]


def test_characters_split_between_writes_are_intact(box):
    """Fault: a character cut by a chunk boundary was garbled."""
    text = "é€😀"
    script = "; sleep 0.02; ".join(f"printf '\\{byte:o}'" for byte in text.encode())
    assert box.sh(script).text == text


def test_binary_data_passes_both_ways_exactly(box):
    """Fault: output was changed wherever it happened to be split."""
    data = random.Random(1).randbytes(3 * MIB + 1)
    assert box.run("cat", i=True, stdin=data).ok().stdout == data
    assert box.sh("cat >&2", i=True, stdin=data).ok().stderr == data


def test_a_thousand_short_runs_lose_no_output(box, runtime):
    """Fault: the exit overtook the last bytes, now and then."""
    # Where a sandbox is slow to start, several of the runs share one.
    per_job = 1 if runtime == "container" else 10

    def is_complete(first):
        widths = {n: n * 131 % 100_000 + 10 for n in range(first, first + per_job)}
        *steps, last = (f"printf %{width}s {n}; printf {n} >&2" for n, width in widths.items())
        done = box.daemon.cli(*box.arguments("sh", "-c", last, step=steps))
        expected = "".join(str(n).rjust(width) for n, width in widths.items())
        return (done.text, done.stderr.decode()) == (expected, "".join(map(str, widths)))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_complete, range(0, 1000, per_job)))


def test_a_background_child_does_not_hold_the_call(box):
    """Fault: a child kept the pipes open, and the call waited for it."""
    assert box.sh("sleep 600 & echo done", step="sleep 600 &").text == "done\n"


def test_standard_input_is_passed_only_with_i(box):
    assert box.run("cat", stdin=b"typed", i=True).text == "typed"
    assert box.run("cat", stdin=b"typed").text == ""


def test_unread_standard_input_does_not_hold_the_call(box):
    assert box.run("head", "-c", "3", stdin=b"x" * 8 * MIB, i=True).text == "xxx"


def test_steps_run_in_order_in_one_sandbox(box):
    steps = ["echo one; sleep 600 & echo $! >/tmp/pid", "echo two"]
    done = box.sh("kill -0 $(cat /tmp/pid) && echo three", step=steps)
    assert done.text == "one\ntwo\nthree\n"
    assert [step["command"][-1] for step in done.result["steps"][:2]] == steps
    assert [step["exit_code"] for step in done.result["steps"]] == [0, 0, 0]


def test_the_first_failed_step_ends_the_job(box):
    done = box.run("echo", "command", step=["echo one", "exit 7", "echo three"])
    assert (done.ending, done.stdout) == (("failed", 7), b"one\n")
    assert [step["exit_code"] for step in done.result["steps"]] == [0, 7]


def test_variables_apply_over_the_defaults(box):
    assert box.sh("echo $HOME").text == "/home/user\n"
    done = box.sh('echo "$HOME|$A|${B-unset}"', env=["HOME=/tmp", "A=x=y z"], e="B=")
    assert done.text == "/tmp|x=y z|\n"


def test_no_host_variable_reaches_the_workload(box):
    """Promise 2."""
    secret, given = unique(), unique()
    arguments = box.arguments("env", env=f"GIVEN={given}")
    seen = box.daemon.cli(*arguments, env={"DECOY": secret}).text
    assert given in seen
    assert secret not in seen
    assert str(box.daemon.state) not in seen


def test_a_workload_starts_with_three_descriptors(box, canary):
    """Promise 2. Fault: a host folder's descriptor leaked in."""
    listing = "ls /proc/$$/fd; true"
    folder = os.open(canary.folder, os.O_RDONLY)
    arguments = box.arguments("sh", "-c", listing, step=listing)
    seen = box.daemon.cli(*arguments, pass_fds=[folder])
    os.close(folder)
    assert seen.text.split() == ["0", "1", "2"] * 2
    assert box.sh(f"exec 7</dev/null; {listing}").text.split() == ["0", "1", "2", "7"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "1000:1000"), ({"u": "root"}, "0:0"), ({"user": "1234:4321"}, "1234:4321")],
)
def test_the_user(box, options, expected):
    assert box.sh("echo $(id -u):$(id -g)", **options).text.strip() == expected


def test_the_working_folder(box, project):
    write_tree(project, {"sub/file": ""})
    assert box.run("pwd").text == "/scratch\n"
    assert box.run("pwd", w="/tmp").text == "/tmp\n"
    assert box.run("ls", input=project, workdir="/scratch/sub").text == "file\n"


def test_the_user_owns_its_folders_and_files(box, project):
    """Fault: a workload that was not root could not edit its own files."""
    write_tree(project, {"sub/file": "old\n"})
    script = """set -e
        echo new >>sub/file; chmod +x sub/file; mv sub moved; cat moved/file
        touch /scratch/a /output/a ~/a /tmp/a
        stat -c %U /scratch /output ~ moved/file | uniq
        if touch /etc/a 2>/dev/null; then echo wrote to /etc; fi"""
    assert box.sh(script, input=project).text == "old\nnew\nuser\n"


def test_a_missing_working_folder_is_made_for_the_user(box):
    assert box.sh("pwd; touch file", w="/app/new").text == "/app/new\n"
    box.run("pwd", w="/etc/passwd/below").assert_refused("working folder")


def test_a_step_that_fails_quietly_is_named(box):
    box.run("echo", step=["true", "false"]).assert_refused("step 2", status=1)
    box.run("echo", prepare="false").assert_refused("dependency step", status=1)


def test_a_workload_ignores_no_signal(box):
    assert box.sh("trap; grep -c '^SigIgn:.*[1-9a-f]' /proc/self/status; true").text == "0\n"
