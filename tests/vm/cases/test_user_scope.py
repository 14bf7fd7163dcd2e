"""How a daemon without root comes by a cgroup: from the user's own systemd, or not at all."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import DEADLINE, eventually, host
from support.rootless import AS_NOBODY, NOBODY, in_delegated_v2, user_daemon

RUNTIME_FOLDER = Path(f"/run/user/{NOBODY}")


@pytest.fixture
def stopped():
    with user_daemon({"runtime.container.pool": 0}) as daemon:
        yield daemon


@contextlib.contextmanager
def session(controllers):
    """Starts nobody's systemd. Gives a prefix that runs a command in a cgroup shared with it."""
    RUNTIME_FOLDER.mkdir(parents=True)
    os.chown(RUNTIME_FOLDER, NOBODY, NOBODY)
    command = [*in_delegated_v2(controllers), *AS_NOBODY, "/lib/systemd/systemd", "--user"]
    variables = {"PATH": os.defpath, "XDG_RUNTIME_DIR": str(RUNTIME_FOLDER)}
    manager = subprocess.Popen(command, env=variables)
    try:
        eventually((RUNTIME_FOLDER / "systemd/private").exists, "the user's systemd")
        shared = host.Process.of(manager.pid).cgroups()[""]
        yield ["sh", "-ec", f'echo 0 >{shared}/cgroup.procs; exec "$@"', "sh", *AS_NOBODY]
    finally:
        manager.kill()
        manager.wait(DEADLINE)
        shutil.rmtree(RUNTIME_FOLDER)


def test_a_daemon_started_by_the_cli_gets_a_scope_and_gives_it_back(stopped):
    with session("+cpu +memory +pids") as in_session, stopped.through(*in_session) as daemon:
        assert daemon.cli("run", "--", "echo", "ran").text == "ran\n"
        leaf = daemon.process().cgroups()[""]
        assert (leaf.name, leaf.parent.parent.name) == ("bulkhead-daemon", "app.slice")
        daemon.assert_idle()
        daemon.shutdown()
        eventually(lambda: not leaf.parent.exists(), "systemd to remove the scope")


def test_a_controller_that_is_not_delegated_is_named(stopped):
    with session("+memory +pids") as in_session, stopped.through(*in_session):
        done = stopped.cli("run", "--", "echo", "ran")
    done.assert_refused("has no cpu controller", "Delegate=cpu memory pids", "user@.service")


def test_a_user_without_systemd_is_told_how_to_get_it(stopped):
    with stopped.through(*AS_NOBODY):
        done = stopped.cli("run", "--", "echo", "ran")
    done.assert_refused("is not this user's", "systemd-run --user", "enable-linger")
