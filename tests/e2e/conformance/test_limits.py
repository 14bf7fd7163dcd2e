"""Promise 4: each limit holds, and the same work passes under a larger one."""

import pytest

from support import MIB, SHORT_TIMEOUT, eventually

ALLOCATE = "python3 -c 'b\"x\" * ({} << 20)'"

FORK_64 = """
import os, signal
children = 0
try:
    while children < 64:
        if os.fork() == 0:
            signal.pause()
        children += 1
except BlockingIOError:
    pass
print(children)
"""


def test_memory(box):
    over = box.sh(ALLOCATE.format(200), memory="64m")
    assert over.ending == ("out_of_memory", 137)
    assert b"memory" in over.stderr
    under = box.sh(ALLOCATE.format(200), memory="512m").ok()
    overhead = over.result["record"]["overhead_memory_bytes"]
    assert over.result["usage"]["peak_memory_bytes"] < 100 * MIB + overhead
    assert under.result["usage"]["peak_memory_bytes"] >= 200 * MIB


def test_a_child_out_of_memory_ends_the_job(box):
    """Fault: running out of memory looked like any other failure, or like none."""
    for rest in ("true", "sleep 600"):
        done = box.sh(f"{ALLOCATE.format(200)}; {rest}", memory="64m")
        assert done.ending == ("out_of_memory", 137)


@pytest.mark.parametrize(("script", "signal"), [("exit 137", None), ("kill -9 $$", 9)])
def test_other_ways_to_137_are_not_out_of_memory(box, script, signal):
    """Fault: the status alone was taken to mean out of memory."""
    done = box.sh(script, memory="64m")
    assert (done.ending, done.result["signal"]) == (("failed", 137), signal)


def test_shared_memory_is_roomy(box):
    """Fault: /dev/shm was too small for a browser."""
    box.sh("head -c 200M /dev/zero >/dev/shm/file", memory="256m").ok()


def test_nearly_all_of_the_memory_can_be_used(box):
    """No other test has this limit, so a microVM starts from a fresh snapshot."""
    box.sh(ALLOCATE.format(360), memory="400m").ok()


def test_shared_memory_counts_as_memory(box):
    script = "head -c 80M /dev/zero >{}/file && " + ALLOCATE.format(80)
    assert box.sh(script.format("/dev/shm"), memory="128m").ending == ("out_of_memory", 137)
    box.sh(script.format("/tmp"), memory="128m").ok()


def test_files_do_not_use_up_memory(box):
    script = """set -e
        for place in /scratch /tmp /output; do head -c 100M /dev/zero >$place/file; done
        cat /scratch/file /tmp/file /output/file | wc -c; rm /output/file"""
    assert int(box.sh(script, memory="64m").text) == 300 * MIB


def test_cpu(box):
    def share(cpus, timeout="1500ms"):
        result = box.sh("while :; do :; done", cpus=cpus, timeout=timeout).result
        return result["usage"]["cpu_ms"] / result["timings_ms"]["run"]

    # Long enough to outweigh starting and stopping, which take up to 200 ms of CPU in an emulator.
    assert 0.02 < share(0.2, "4s") < 0.3
    # A busy host may give any one run less than its limit allows.
    eventually(lambda: share(1) > 0.3, "a run with a whole CPU to use more")


def test_processes(box):
    assert 8 <= int(box.python(FORK_64, pids=16).text) < 16
    assert int(box.python(FORK_64, pids=128).text) == 64


@pytest.mark.parametrize("user", ["user", "root"])
def test_the_count_of_processes_is_exact(box, user):
    script = "sleep 600 & echo one; sleep 600 & echo two"
    printed = [box.sh(script, pids=pids, user=user).stdout for pids in (1, 2, 3)]
    assert printed == [b"", b"one\n", b"one\ntwo\n"]


@pytest.mark.parametrize("place", ["/scratch", "/tmp", "/output", "/home/user", "/var/tmp"])
def test_disk(box, place):
    script = f"cd {place}; head -c 64M /dev/zero >file; stat -c %s file; rm file"
    full = box.sh(script, disk="32m")
    assert 28 * MIB <= int(full.text) <= 35 * MIB
    assert b"No space left" in full.stderr
    assert int(box.sh(script, disk="128m").text) == 64 * MIB


def test_all_writable_places_share_the_disk(box):
    script = "for d in /scratch /tmp /output; do head -c 14M /dev/zero >$d/file || exit 9; done"
    assert box.sh(script, disk="32m").ending == ("failed", 9)
    box.sh(script, disk="64m").ok()


def test_a_disk_above_the_default_is_really_larger(box):
    available = int(box.sh("df -B1 --output=avail /scratch | tail -1", disk="3g").text)
    assert available == pytest.approx(3072 * MIB, rel=0.06)


def test_time(box):
    done = box.sh("trap '' TERM INT HUP; echo started; sleep 600", timeout=SHORT_TIMEOUT)
    assert (done.ending, done.stdout) == (("timed_out", 124), b"started\n")
    assert done.result["exit_code"] is None
    assert done.result["error"]["message"] in done.stderr.decode()
    box.sh("sleep 0.1", timeout="1m").ok()


def test_steps_share_the_time(box):
    done = box.run("true", step=["sleep 0.4"] * 5, timeout="1s")
    assert done.ending == ("timed_out", 124)
