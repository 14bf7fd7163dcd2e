"""The jail: namespaces, ids, capabilities, the system call filter, and what is mounted."""

import errno
import itertools
import json
import os
import platform
import subprocess
import sys

import pytest

from support import host, unique, write_tree

NAMESPACES = ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"]

# The numbers on x86-64, and in the generic table that newer architectures use.
_NUMBERS = {
    "getpid": (39, 172),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "init_module": (175, 105),
    "open_by_handle_at": (304, 265),
    "io_uring_setup": (425, 425),
    "clone3": (435, 435),
    "not yet invented": (1000, 1000),
}
SYSTEM_CALLS = {name: pair[platform.machine() != "x86_64"] for name, pair in _NUMBERS.items()}

# Every argument is zero, so a call that reaches the kernel fails there and does nothing.
CALL_EACH = """
import ctypes, json
libc = ctypes.CDLL(None, use_errno=True)
def error_of(number):
    return ctypes.get_errno() if libc.syscall(number, *[ctypes.c_long(0)] * 6) < 0 else 0
print(json.dumps({{name: error_of(number) for name, number in {}.items()}}))
"""

REACH_FOR = """
import ctypes, os, subprocess
pid = {}
def works(attempt):
    try:
        attempt()
        return True
    except OSError:
        return False
PTRACE_SEIZE = 0x4206
print(
    works(lambda: open(f"/proc/{{pid}}/mem", "rb")),
    works(lambda: open(f"/proc/{{pid}}/environ", "rb").read()),
    any(works(lambda: os.readlink(f"/proc/{{pid}}/fd/{{fd}}")) for fd in range(8)),
    works(lambda: os.listdir(f"/proc/{{pid}}/root")),
    ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, None, None) == 0,
)
"""

either_user = pytest.mark.parametrize("user", ["user", "root"])


def own_status(runner, **options):
    return host.status_fields(runner.run("cat", "/proc/self/status", **options).text)


def test_each_sandbox_has_namespaces_of_its_own(container):
    links = [f"/proc/self/ns/{name}" for name in NAMESPACES]
    first, second = (container.hold(f"readlink {' '.join(links)}") for _ in range(2))
    seen = {*first.log().decode().split(), *second.log().decode().split()} - {"ready"}
    assert len(seen | set(map(os.readlink, links))) == 3 * len(NAMESPACES)


def test_live_sandboxes_share_no_host_id_even_across_daemons(daemon, new_daemon):
    daemons = [daemon, new_daemon().serve()]
    for each in daemons:
        each.host.hold(user="root")
        each.await_full_pools()
    agents = [agent for each in daemons for agent in each.processes_in("agent")]
    assert len(agents) >= 4

    for table in ("uid_map", "gid_map"):
        lines = [line.split() for agent in agents for line in agent.read(table).splitlines()]
        ranges = sorted((int(first), int(first) + int(count)) for _, first, count in lines)
        assert len(ranges) >= 4 and ranges[0][0] >= 65536
        assert all(a[1] <= b[0] for a, b in itertools.pairwise(ranges))
    for each in daemons:
        owners = [int(process.status("Uid").split()[0]) for process in each.processes_in("work")]
        assert min(owners) >= 65536


def test_the_workload_has_no_capabilities(container):
    status = own_status(container)
    assert [int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")] == [0] * 4


def test_root_has_only_harmless_capabilities(container):
    held = int(own_status(container, user="root")["CapEff"], 16)
    bits = {"chown": 0, "dac_read_search": 2, "net_admin": 12, "sys_module": 16, "sys_rawio": 17}
    bits |= {"sys_ptrace": 19, "sys_admin": 21, "mknod": 27}
    assert [name for name, bit in bits.items() if held >> bit & 1] == ["chown"]


@either_user
def test_no_new_privs_and_seccomp_are_on(container, user):
    status = own_status(container, user=user)
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


def test_a_setuid_program_gains_nothing(container):
    become_user = "setpriv --reuid 1000 --regid 1000 --clear-groups"
    script = f"cp /usr/bin/id /id; chmod 4755 /id; stat -c %a:%u /id; {become_user} /id -u"
    assert container.sh(script, user="root").text.split() == ["4755:0", "1000"]


@either_user
def test_blocked_and_unknown_system_calls_give_enosys(container, user):
    """Fault: EPERM for a new call stopped the C library from falling back to an old one."""
    errors = json.loads(container.python(CALL_EACH.format(SYSTEM_CALLS), user=user).text)
    assert errors == dict.fromkeys(SYSTEM_CALLS, errno.ENOSYS) | {"getpid": 0}

    control = CALL_EACH.format({"open_by_handle_at": SYSTEM_CALLS["open_by_handle_at"]})
    outside = json.loads(subprocess.check_output([sys.executable, "-c", control]))
    assert outside["open_by_handle_at"] != errno.ENOSYS


@either_user
def test_no_user_namespace_can_be_made(container, user):
    subprocess.run(["unshare", "--user", "true"], check=True)
    done = container.run("unshare", "--user", "true", user=user)
    assert done.ending == ("failed", 1)
    assert os.strerror(errno.EPERM).encode() in done.stderr


def test_root_cannot_mount_or_make_devices(container):
    source = """
import ctypes, os, stat
libc = ctypes.CDLL(None)
print(libc.mount(b"none", b"/mnt", b"tmpfs", 0, None), libc.umount2(b"/proc", 2),
      libc.mknod(b"/null", stat.S_IFCHR | 0o600, os.makedev(1, 3)),
      libc.mknod(b"/fifo", stat.S_IFIFO | 0o600, 0))"""
    assert container.python(source, user="root").text.split() == ["-1", "-1", "-1", "0"]


@either_user
def test_the_agent_cannot_be_read_or_traced(container, user):
    child = "subprocess.Popen(['sleep', '600']).pid"
    assert container.python(REACH_FOR.format(child), user=user).text.split() == ["True"] * 5
    assert container.python(REACH_FOR.format(1), user=user).text.split() == ["False"] * 5


@either_user
def test_the_agent_cannot_be_signalled(container, user):
    step = "for n in $(seq 64); do kill -$n 1; done 2>/dev/null; true"
    script = "sleep 600 & kill -9 -1; wait $!; echo $?"
    assert container.sh(script, step=step, user=user).text == "137\n"


def test_the_agent_is_outside_the_workloads_limits(container):
    assert container.run("echo", "alone", pids=1, memory="6m").text == "alone\n"


def test_only_the_sandboxs_processes_are_visible(container):
    listing = container.sh("echo $$ /proc/[0-9]*").text.split()
    assert set(listing[1:]) - {"/proc/1"} == {f"/proc/{listing[0]}"}


def test_dev_is_minimal(container):
    script = "for f in /dev/* /dev/pts/*; do test -L $f -o -d $f || echo $f; done"
    found = set(container.sh(script, user="root").text.split())
    needed = {f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom")}
    assert needed <= found <= needed | {"/dev/tty", "/dev/ptmx", "/dev/pts/ptmx"}


def test_proc_is_masked_and_sys_is_empty(container):
    script = """cd /proc
        for name in kcore keys timer_list sched_debug cmdline kallsyms interrupts uptime; do
          test -n "$(head -c 1 $name 2>/dev/null | od -An)" && echo $name
        done"""
    assert container.sh(script, user="root").text == "uptime\n"
    assert container.sh("find /sys /proc/acpi /proc/scsi -mindepth 1; true").text == ""


def test_kernel_settings_are_not_writable(container):
    names = "sysrq-trigger sys/kernel/core_pattern sys/kernel/hostname sys/net/ipv4/ip_forward"
    script = f"cd /proc; for name in {names} self/comm; do test -w $name && echo $name; done"
    assert container.sh(script, user="root").text == "self/comm\n"


@pytest.mark.parametrize("image", ["base", "host"])
def test_no_host_path_shows_in_proc(container, project, image):
    """Promise 2."""
    write_tree(project, {"file": unique()})
    files = ["/proc/self/mountinfo", "/proc/self/cgroup", "/proc/self/maps"]
    options = {"image": image, "input": project, "prepare": "touch layer"}
    seen = container.run("cat", *files, **options).text
    assert " /proc " in seen
    for hidden in (container.daemon.state.parent, project, "tenants/", "images/", "bulkhead-"):
        assert str(hidden) not in seen


def test_a_sandbox_adds_no_mount_to_the_host(container):
    container.hold()
    assert host.mounts_below(container.daemon.state) == []
