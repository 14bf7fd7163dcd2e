"""What a workload cannot see or reach, in any class."""

import socket
import time

import pytest

from support import RANDOM_LINE, unique, write_tree

CONNECT = """
import socket
try:
    socket.create_connection(("127.0.0.1", {port})).close()
    print("connected")
except ConnectionRefusedError:
    print("refused")
"""


def test_nothing_passes_from_one_job_to_the_next(box):
    """Promise 1. More jobs run than the pool holds."""
    name = unique()
    places = "/scratch /output /tmp /var/tmp /dev/shm /etc /usr/bin /home/user"
    count = f"for d in {places}; do ls $d; done | grep -c {name}; pgrep -cx sleep"
    plant = f"for d in {places}; do touch $d/{name}; done; sleep 600 &"
    settle = "until pgrep -x sleep >/dev/null; do :; done"
    for _ in range(10):
        done = box.sh(f"{count}; {plant} {settle}; {count}", user="root")
        assert done.text.split() == ["0", "0", "8", "1"]


def test_live_sandboxes_do_not_see_each_other(box):
    """Promise 1."""
    look = "ls /tmp; pgrep -cx sleep; true"
    other = box.hold(f"touch /tmp/mine; sleep 600 & until pgrep -x sleep; do :; done >&2; {look}")
    assert other.log().split() == [b"mine", b"1", b"ready"]
    assert box.sh(look).text == "0\n"


def test_host_paths_are_absent(box, canary):
    """Promise 2."""
    paths = f"{canary.file} {box.daemon.state} /proc/1/root{canary.file} /etc/passwd"
    done = box.sh(f"for path in {paths}; do test -e $path && echo $path; done", user="root")
    assert done.text == "/etc/passwd\n"


def test_the_hosts_loopback_is_out_of_reach(box):
    """Promise 8."""
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        port = decoy.getsockname()[1]
        socket.create_connection(("127.0.0.1", port)).close()
        connect = CONNECT.format(port=port)
        assert box.python(connect).text == "refused\n"
        listen = f"import socket; own = socket.create_server(('127.0.0.1', {port}))"
        assert box.python(listen + connect).text == "connected\n"


def test_loopback_is_the_only_interface(box):
    """Promise 8."""
    done = box.python("import socket; print(*(name for _, name in socket.if_nameindex()))")
    assert done.text == "lo\n"


def test_the_machine_has_a_made_up_name(box):
    """Promise 2."""
    assert box.run("hostname").text == "sandbox\n"


def test_the_input_cannot_be_changed_even_by_root(box, project):
    """Fault: only the guest's own settings kept the input read-only."""
    write_tree(project, {"file": "original\n"})
    script = """
        mount -o remount,rw /input; echo changed >/input/file; rm -f /input/file
        echo edited >/scratch/file; cat /input/file /scratch/file"""
    assert box.sh(script, input=project, user="root").text == "original\nedited\n"
    assert box.run("cat", "file", input=project).text == "original\n"
    assert (project / "file").read_text() == "original\n"


def test_the_host_follows_no_symlink_of_a_sandbox(box, project, canary):
    """Fault: staging, import or clean-up wrote or changed owners through a planted link."""
    write_tree(project, {"name": unique()})
    plant = f"""
        for place in /scratch /output /tmp /home/user; do
          ln -sfn {canary.folder} $place/folder; ln -sf {canary.file} $place/file
        done
        test -L /scratch/folder"""
    done = box.sh(f"{plant} && echo x >/output/real", input=project, prepare=plant, collect="**")
    assert done.ok().artifacts == ["name", "real"]
    box.daemon.api.delete(box.daemon.job(done).path)
    canary.assert_untouched()


def test_a_layer_cannot_redirect_the_next_sandboxs_folders(box, canary):
    """Fault: the host set up a sandbox through links that an earlier step had left."""
    plant = f"""
        for place in /home/user /scratch /output /input /tmp /etc/profile.d; do
          rm -rf $place && ln -s {canary.folder} $place
        done
        test -L /home/user"""
    done = box.sh("cat /output/* /scratch/* /input/* ~/*", prepare=plant, user="root", collect="*")
    assert done.result["prepare"]["exit_code"] == 0
    assert done.artifacts == []
    assert canary.secret.encode() not in done.stdout
    canary.assert_untouched()


def test_sandboxes_draw_different_random_numbers(lone):
    """Fault: clones of one snapshot drew the same."""
    assert len({lone.sh(RANDOM_LINE).text for _ in range(4)}) == 4


def test_the_clock_is_the_hosts_after_a_wait_in_the_pool(box):
    """Fault: the guest's clock lagged after a resume."""
    for _ in range(2):
        box.run("true").ok()
    box.daemon.await_full_pools()
    time.sleep(2.5)
    before = time.time()
    done = box.run("date", "+%s.%N")
    assert before - 1 < float(done.text) < time.time() + 1
    assert done.result["record"]["pooled"]


@pytest.mark.parametrize("setting", ["apparmor_profile", "selinux_label"])
def test_a_label_that_cannot_be_applied_starts_nothing(lone, runtime, setting):
    """Promise 3."""
    config = lone.daemon.folder / "config.toml"
    usual = config.read_text()
    lone.daemon.shutdown()
    try:
        config.write_text(f'{usual}runtime.{runtime}.{setting} = "no-such-label"\n')
        lone.daemon.serve()
        lone.run("echo", "ran").assert_refused(setting, "no-such-label")
    finally:
        config.write_text(usual)
        lone.daemon.shutdown()
