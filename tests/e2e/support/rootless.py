"""Daemons of an ordinary user, and cgroups that are delegated to that user."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from support import PROGRAMS, host, unique
from support.daemon import Daemon

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def own_v1_cgroups():
    """Empty on a host with cgroup v2."""
    own = host.Process.of(os.getpid()).cgroups()
    return {own[name] for name in ("memory", "pids", "cpu", "cpuacct") if name in own}


def in_delegated_v2(controllers="+cpu +memory +pids"):
    """A prefix that runs a command, still as root, alone in a cgroup that is nobody's."""
    script = f"""cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
        mkdir user; echo 0 >user/cgroup.procs; echo {controllers} >cgroup.subtree_control
        chown {NOBODY} user user/cgroup.procs user/cgroup.subtree_control user/cgroup.threads
        cd /; exec "$@"
    """
    scope = ["systemd-run", "--scope", "--quiet", "--collect", "--property=Delegate=yes"]
    return [*scope, "sh", "-ec", script, "sh"]


@contextlib.contextmanager
def _delegation():
    groups = [parent / unique() for parent in own_v1_cgroups()]
    with contextlib.ExitStack() as stack:
        for group in groups:
            group.mkdir()
            stack.callback(group.rmdir)
            os.chown(group, NOBODY, NOBODY)
        joins = "".join(f"echo 0 >{group}/tasks; " for group in groups)
        yield ["sh", "-ec", joins + 'exec "$@"', "sh"] if groups else in_delegated_v2()


class UserDaemon(Daemon):
    """`serve` starts it as nobody, in a delegated cgroup. Other calls of the CLI are root's."""

    def __init__(self, folder, programs, delegated, config):
        # The default disk counts as memory, of which the tests touch little.
        settings = {"capacity.memory": "64g"} | (config or {})
        super().__init__(folder / "state", settings, programs)
        self.delegated = delegated
        for path in (folder, self.state, self.state / "config.toml"):
            os.chown(path, NOBODY, NOBODY)

    @contextlib.contextmanager
    def through(self, *prefix):
        """Meanwhile the CLI runs behind `prefix`."""
        plain, self.command = self.command, [*prefix, *self.command]
        try:
            yield self
        finally:
            self.command = plain

    def serve(self, *arguments):
        with self.through(*self.delegated, *AS_NOBODY):
            return super().serve(*arguments)


@contextlib.contextmanager
def user_daemon(config=None):
    """Not yet started. It and its programs are where nobody can reach them, unlike pytest's."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, _delegation() as delegated:
        folder = Path(name)
        programs = shutil.copytree(PROGRAMS, folder / "bin")
        with contextlib.closing(UserDaemon(folder, programs, delegated, config)) as daemon:
            yield daemon
