"""The container class without root. Tests imported from elsewhere run here on nobody's daemons."""

import json
import os
import platform
import re
import shutil
import stat

import pytest

from conformance.test_limits import (  # noqa: F401
    ALLOCATE,
    test_all_writable_places_share_the_disk,
    test_cpu,
    test_disk,
    test_processes,
    test_time,
)
from conformance.test_stopping import (  # noqa: F401
    test_a_dead_daemon_takes_its_sandboxes_and_the_job_is_lost,
    test_no_descendant_outlives_the_result,
)
from container.test_confinement import (  # noqa: F401
    REACH_FOR,
    either_user,
    test_blocked_and_unknown_system_calls_give_enosys,
    test_dev_is_minimal,
    test_kernel_settings_are_not_writable,
    test_no_host_path_shows_in_proc,
    test_the_workload_has_no_capabilities,
)
from support import MIB, RANDOM_LINE, eventually, host, read_tree, write_tree
from support.cli import Runner
from support.examples import run_example
from support.rootless import NOBODY, user_daemon
from support.sessions import Session

# Before it, a tmpfs cannot hold an overlay's marks.
BEFORE_LINUX_6_6 = [int(n) for n in re.findall(r"\d+", platform.release())[:2]] < [6, 6]

# What the same user may do to a process, though not trace it.
DISTURB = """
import ctypes, os
def works(attempt):
    try:
        return attempt() != -1
    except OSError:
        return False
def disturb(pid):
    RLIMIT_NOFILE = 7
    few = (ctypes.c_ulong * 2)(9, 9)
    print(
        works(lambda: ctypes.CDLL(None).prlimit(pid, RLIMIT_NOFILE, few, None)),
        works(lambda: os.setpriority(os.PRIO_PROCESS, pid, 19)),
        works(lambda: os.sched_setaffinity(pid, os.sched_getaffinity(0))),
        works(lambda: os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))),
    )
disturb(os.posix_spawnp("sleep", ["sleep", "600"], os.environ))
disturb(1)
"""


@pytest.fixture(scope="module")
def _daemon(base_image):
    with user_daemon({"runtime.container.pool": 0}) as daemon:
        daemon.serve().cli("image", "import", base_image, "base").ok()
        yield daemon


@pytest.fixture
def box(_daemon):
    """Each test must leave nothing behind."""
    yield Runner(_daemon, image="base")
    if not _daemon.api.is_ready():
        _daemon.serve()
    _daemon.cancel_all()
    _daemon.assert_idle()


@pytest.fixture
def lone(box):
    return box


@pytest.fixture
def container(box):
    return box


def test_the_record_and_the_reservation_show_the_profile(box):
    job = box.hold(limits={"memory": "48m", "disk": "16m"})
    assert box.daemon.api.get("/v1/usage")["reserved_memory_bytes"] == 64 * MIB
    owners = {process.status("Uid").split()[0] for process in box.daemon.observe()}
    assert owners == {str(NOBODY)}
    record = job.cancel()["record"]
    assert record["security_profile"]["name"] == "reduced"
    assert record["overhead_memory_bytes"] == 16 * MIB


@pytest.mark.parametrize("name", ["gvisor", "microvm"])
def test_other_classes_are_refused(box, name):
    box.run("echo", "ran", runtime=name).assert_refused(f"the {name} class needs root")


def test_memory(box):
    over = box.sh(ALLOCATE.format(100), memory="48m", disk="16m")
    assert over.ending == ("out_of_memory", 137)
    assert over.result["usage"]["peak_memory_bytes"] < 70 * MIB
    box.sh(ALLOCATE.format(100), memory="128m", disk="16m").ok()


def test_a_full_disk_leaves_the_job_its_memory(box):
    done = box.sh(f"cat /dev/zero >file; {ALLOCATE.format(16)}", memory="32m", disk="64m").ok()
    assert b"No space left" in done.stderr


def test_the_disk_bounds_the_number_of_files(box):
    source = "import os\nfor n in range(17000): os.mknod(f'/tmp/{n}')"
    assert b"No space left" in box.python(source, disk="8m").stderr
    box.python(source, disk="128m").ok()


@pytest.mark.parametrize(("user", "ids"), [("user", "1000 1000"), ("root", "0 0"), ("7:8", "7 8")])
def test_the_job_is_the_user_that_it_asks_for(box, project, user, ids):
    write_tree(project, {"folder/file": "in\n"})
    script = 'set -e; echo more >>folder/file; touch ~/file; stat -c "%u %g" /proc/self/ folder'
    assert box.sh(script, user=user, input=project).text == f"{ids}\n{ids}\n"


def test_a_pooled_sandbox_takes_any_user_and_dies_with_the_daemon():
    with user_daemon({"runtime.container.pool": 1}) as daemon:
        daemon.serve().await_full_pools()
        done = daemon.host.run("id", "-u", user="4321")
        assert (done.text, done.result["record"]["pooled"]) == ("4321\n", True)
        daemon.assert_idle()
        processes = daemon.observe()
        daemon.crash()
        eventually(lambda: not host.living(processes), "the pool to die")


def test_a_dead_keeper_takes_its_sandbox(box):
    job = box.hold()
    [agent] = box.daemon.processes_in("agent")
    workload = box.daemon.processes_in("work")
    host.Process.of(int(agent.status("PPid"))).send()
    assert job.wait()["outcome"] == "lost"
    assert workload and host.living(workload) == []


def test_archive_layer_and_artifacts(box, project, out, tmp_path):
    write_tree(project, {"kept": "kept\n", "removed": ""})
    archive = shutil.make_archive(tmp_path / "project", "zip", project)
    # Only a daemon that is root in its namespace can copy and remove what has no permissions.
    shut = "python3 -c \"import os; os.mkdir('shut'); os.mknod('shut/file'); os.chmod('shut', 0)\""
    prepare = f"{RANDOM_LINE} >made; rm removed; {shut}"
    script = "ls; cat kept >/output/copy; cat made"
    first = box.sh(script, input=archive, prepare=prepare, output=out)
    assert first.text.split()[:-1] == ["kept", "made", "shut"]
    assert read_tree(out) == {"copy": "kept\n"}
    again = box.sh(script, input=archive, prepare=prepare)
    assert (again.text, again.result["prepare"]["cached"]) == (first.text, True)


def test_a_folder_of_the_input_is_replaced_or_the_step_fails(box, project):
    write_tree(project, {"folder/old": ""})
    prepare = "rm -r folder && mkdir folder && touch folder/new"
    done = box.run("ls", "folder", input=project, prepare=prepare, image="host")
    if BEFORE_LINUX_6_6:
        assert done.result["outcome"] == "prepare_failed"
        assert re.search(b"rm: .*Input/output error", done.stderr)
    else:
        assert done.text == "new\n"


def test_reconcile_reproduces_its_bug(box, out):
    # The emulated guest's `base` has no pip, and its own /usr has.
    has_pip = box.sh("test -x /usr/bin/pip").status == 0
    result = run_example(box if has_pip else box.daemon.host, "reconcile", out)
    assert [step["exit_code"] for step in result["steps"]] == [0, 3]
    assert "REF-0311" in read_tree(out)["report.csv"]


@either_user
def test_the_agent_cannot_be_read_or_traced(box, user):
    source = REACH_FOR.replace(", subprocess", "")
    child = "os.posix_spawnp('sleep', ['sleep', '600'], os.environ)"
    assert box.python(source.format(child), user=user).text.split() == ["True"] * 5
    assert box.python(source.format(1), user=user).text.split() == ["False"] * 5


@either_user
def test_the_agent_cannot_be_slowed_or_starved(box, user):
    assert box.python(DISTURB, user=user).text.split() == ["True"] * 4 + ["False"] * 4


@either_user
def test_the_agent_cannot_be_signalled(box, user):
    step = "n=0; while [ $((n += 1)) -le 64 ]; do kill -$n 1; done; true"
    script = "sleep 600 & kill -9 $!; wait $!; echo $?"
    assert box.sh(script, step=step, user=user).text == "137\n"


def test_the_workload_has_no_way_to_the_cgroups_that_its_user_owns(box):
    source = """
import ctypes, json, os
libc = ctypes.CDLL(None)
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
print(json.dumps({
    "mounted": " - cgroup" in open("/proc/self/mountinfo").read(),
    "descriptors": len(os.listdir("/proc/self/fd")) - 1,
    "mount": libc.mount(b"none", b"/sys", b"cgroup2", 0, None),
    "unshare": [libc.unshare(flag) for flag in (0, CLONE_NEWNS, CLONE_NEWUSER)],
}))"""
    found = json.loads(box.python(source, user="root").text)
    assert found == {"mounted": False, "descriptors": 3, "mount": -1, "unshare": [0, -1, -1]}

    box.hold()
    cgroups = box.daemon.processes_in("work")[0].cgroups()
    limit = (cgroups.get("pids") or cgroups[""]) / "pids.max"
    assert (limit.stat().st_uid, bool(limit.stat().st_mode & stat.S_IWUSR)) == (NOBODY, True)


def test_what_is_shared_with_the_host_is_read_only(box, project):
    """The one id owns the stored input, and may touch the host's devices."""
    write_tree(project, {"file": "stored\n"})
    before = os.stat("/dev/full").st_mtime_ns
    script = "for f in /input/file /dev/full /usr/bin file; do touch $f && echo $f; done"
    assert box.sh(script, input=project, image="host", user="root").text == "file\n"
    assert os.stat("/dev/full").st_mtime_ns == before


def test_a_session_works_and_says_what_it_cannot_do(box):
    session = Session.create(box.daemon, image="base", limits={"memory": "64m", "disk": "16m"})
    session.write("file", b"kept")
    assert session.sh("test -t 0 && cat file", terminal=True) == "kept"
    assert session.exec("setsid sleep 600 & wait", timeout="1s")["outcome"] == "timed_out"
    eventually(lambda: "sleep" not in session.sh("cat /proc/[0-9]*/comm; true"), "the tree to go")
    assert "runs as root" in session.exec("sudo true")["stderr"]
    session.offer(user="root").assert_error(403, "forbidden", "without root")
    session.request("POST", "/fork", {}).assert_error(403, "forbidden", "root")
    session.request("POST", "/pause", {"keep_processes": False}).assert_error(403, "forbidden")
    session.delete()
