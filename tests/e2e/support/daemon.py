"""A state folder with its daemon, and the checks that nothing is left behind."""

import contextlib
import json
import os
import pty
import select
import shutil
import subprocess
import time
from pathlib import Path

from support import DEADLINE, PROGRAMS, eventually, host
from support.api import Api, Job
from support.cli import Completed, Runner

# Seconds for teardown that follows the answer.
SETTLING = 20


def _assert_drains(find_leftovers):
    end = time.monotonic() + SETTLING
    while any((leftovers := find_leftovers()).values()) and time.monotonic() < end:
        time.sleep(0.01)
    assert {kind: found for kind, found in leftovers.items() if found} == {}


class Daemon:
    """Nothing runs until `serve`, or until a CLI call starts the daemon itself.

    `config` maps dotted keys to values. `namespace` is the pid of a process whose mount namespace
    holds the state folder.
    """

    def __init__(self, state, config=None, programs=PROGRAMS, namespace=None):
        self.state = state
        self.folder = state
        self.command = [programs / "bulkhead"]
        if namespace:
            self.folder = Path(f"/proc/{namespace}/root{state}")
            self.command = ["nsenter", f"--target={namespace}", "--mount", *self.command]
        self.environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "BULKHEAD_STATE": str(state)}
        self.api = Api.on_socket(self.folder)
        self.host = Runner(self, image="host")
        self._children = []
        self._processes = set()
        self._instance_cgroups = set()

        self.folder.mkdir(mode=0o700)
        self.configure(config or {})

    def configure(self, config):
        settings = {"capacity.cpus": 64, "runtime.microvm.accelerator": "tcg"} | config
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        (self.folder / "config.toml").write_text("".join(lines))

    def cli(self, *arguments, env=None, input=b"", **keywords):
        done = subprocess.run(
            [*self.command, *arguments],
            env=self.environment | (env or {}),
            input=input,
            capture_output=True,
            timeout=DEADLINE,
            **keywords,
        )
        return Completed(done.returncode, done.stdout, done.stderr)

    def report(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").text)

    def spawn(self, *arguments, stdin=subprocess.DEVNULL, **keywords):
        command = [*self.command, *arguments]
        child = subprocess.Popen(command, env=self.environment, stdin=stdin, **keywords)
        self._children.append(child)
        return child

    def on_terminal(self, *arguments):
        """The bytes that a CLI call sends to a terminal."""
        terminal, device = pty.openpty()
        child = self.spawn(*arguments, stdout=device, stderr=device)
        os.close(device)
        shown = b""
        # Reading fails with EIO once the CLI has closed its side.
        with open(terminal, "rb", buffering=0) as file, contextlib.suppress(OSError):
            while select.select([file], [], [], DEADLINE)[0] and (chunk := file.read(65536)):
                shown += chunk
        assert child.wait(DEADLINE) == 0, shown
        return shown

    def job(self, done):
        return Job(self.api, done.result["id"])

    def serve(self, *arguments, **keywords):
        """The daemon logs to our standard error, which pytest shows beside a failure."""
        server = self.spawn("serve", *arguments, **keywords)
        eventually(lambda: server.poll() is not None or self.api.is_ready(), "the daemon to start")
        assert server.poll() is None, "the daemon exited at once"
        self.observe()
        return self

    def status(self):
        return self.api.get("/v1/status")

    def process(self):
        return host.Process.of(self.status()["pid"])

    def await_full_pools(self):
        """Returns how many sandboxes they hold."""

        def full():
            pools = self.status()["pools"].values()
            return all(pool["ready"] == pool["size"] for pool in pools)

        eventually(full, "the pools to fill")
        return sum(pool["size"] for pool in self.status()["pools"].values())

    def observe(self):
        """Returns the daemon's descendants, and remembers them and their cgroups for later."""
        daemon = self.process()
        descendants = daemon.descendants()
        self._processes.update([daemon, *descendants])
        instances = [f"bulkhead-{path.name}" for path in self._files("sandboxes/*")]
        for own in daemon.cgroups().values():
            # With cgroup v2 the daemon moves itself into a leaf.
            home = own.parent if own.name == "bulkhead-daemon" else own
            self._instance_cgroups.update(home / name for name in instances)
        return descendants

    def processes_in(self, role):
        """The processes in the "agent" or the "work" cgroups of this daemon's sandboxes."""
        return [each for each in self.observe() if each.cgroup_below_daemon()[2:3] == [role]]

    def cancel_all(self):
        for state in ("queued", "running"):
            for job in self.api.get(f"/v1/jobs?state={state}")["jobs"]:
                Job(self.api, job["id"]).cancel()

    def crash(self):
        self.observe()
        daemon = self.process()
        daemon.send()
        eventually(lambda: not daemon.is_alive(), "the daemon to die")

    def shutdown(self):
        self.observe()
        self.cli("shutdown").ok()

    def _files(self, pattern):
        with contextlib.suppress(FileNotFoundError):
            return list(self.folder.glob(pattern))
        return []

    def _cgroups(self):
        return [path for path in self._instance_cgroups if path.exists()]

    def footprint(self):
        """What exists now of everything that `observe` has seen or the state folder backs."""
        return {
            "processes": [(p.pid, p.status("Name")) for p in host.living(self._processes)],
            "cgroups": self._cgroups(),
            "mounts": host.mounts_below(self.state),
            "loop devices": host.loop_devices_below(self.state),
            "staging": self._files("staging/*"),
            "sandbox files": self._files("sandboxes/*/*"),
        }

    def assert_idle(self):
        """The running daemon holds nothing but its jail and its pooled sandboxes."""
        pooled = self.await_full_pools()

        def beyond(allowed, found):
            return found if len(found) > allowed else []

        def leftovers():
            processes = self.observe()
            inside = [each for each in processes if each.cgroup_below_daemon()]
            outside = [each.status("Name") for each in processes if each not in inside]
            groups = {group.name for parent in self._cgroups() for group in parent.glob("*/")}
            return self.api.get("/v1/usage") | {
                # The jail, and a keeper for each sandbox. The rest are in the sandboxes' cgroups.
                "processes": beyond(1 + pooled, outside),
                "cgroups": beyond(pooled, groups),
                "mounts": host.mounts_below(self.state),
                "loop devices": beyond(pooled, host.loop_devices_below(self.state)),
                "staging": self._files("staging/*"),
            }

        _assert_drains(leftovers)

    def assert_gone(self):
        _assert_drains(self.footprint)

    def close(self):
        """Shuts down, checks that nothing is left, and removes the state folder."""
        try:
            if self.api.is_ready():
                self.shutdown()
            self.assert_gone()
        finally:
            for process in self._processes:
                process.send()
            for child in self._children:
                with child:
                    child.kill()
            for log in self._files("daemon.log"):
                print(log.read_text(errors="replace"))
            shutil.rmtree(self.folder, ignore_errors=True)
