"""The host's view of processes, cgroups, mounts and loop devices."""

import contextlib
import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path


def _read(path):
    """The text of a kernel file, or "" if its subject has just gone."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def _stat(pid):
    return _read(f"/proc/{pid}/stat").rpartition(")")[2].split()


@dataclass(frozen=True)
class Process:
    """The start time tells it from a later process with the same pid."""

    pid: int
    started: str

    @classmethod
    def of(cls, pid):
        return cls(pid, _stat(pid)[19])

    def is_alive(self):
        fields = _stat(self.pid)
        if not fields or fields[19] != self.started:
            return False
        # A leader shows as a zombie while its other threads are still exiting.
        return fields[0] not in "ZX" or fields[17] != "1"

    def read(self, name):
        return _read(f"/proc/{self.pid}/{name}")

    def status(self, field):
        return status_fields(self.read("status")).get(field, "")

    def program(self):
        with contextlib.suppress(OSError):
            return Path(os.readlink(f"/proc/{self.pid}/exe"))

    def descriptors(self):
        return os.listdir(f"/proc/{self.pid}/fd")

    def threads(self):
        return os.listdir(f"/proc/{self.pid}/task")

    def namespace(self, kind):
        return os.readlink(f"/proc/{self.pid}/ns/{kind}")

    def cgroups(self):
        """Its cgroups' folders, by controller. The v2 tree has the name ""."""
        mounts = [line.split() for line in _read("/proc/self/mounts").splitlines()]
        folders = {}
        for line in self.read("cgroup").splitlines():
            _, controllers, path = line.split(":", 2)
            name = controllers.split(",")[0]
            for _, point, kind, options, *_ in mounts:
                if (kind == "cgroup" and name in options.split(",")) if name else kind == "cgroup2":
                    folders[name] = Path(point + path)
        return folders

    def cgroup_below_daemon(self):
        """Such as ["bulkhead-INSTANCE", "SANDBOX", "work"], or [] outside Bulkhead's cgroups."""
        found = re.findall(r"^.*/(bulkhead-.*)$", self.read("cgroup"), re.MULTILINE)
        return max((path.split("/") for path in found), key=len, default=[])

    def send(self, number=signal.SIGKILL):
        if self.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def descendants(self):
        children = {}
        for process, parent in _process_table():
            children.setdefault(parent, []).append(process)
        found = [self] if self.is_alive() else []
        for process in found:
            found += children.get(process.pid, [])
        return found[1:]


def _process_table():
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if fields := _stat(pid):
            yield Process(int(pid), fields[19]), int(fields[1])


def processes_of(program):
    """The processes that run `program`, which must be a test's private copy."""
    return [process for process, _ in _process_table() if process.program() == program]


def living(processes):
    return [process for process in processes if process.is_alive()]


def status_fields(text):
    """Parses /proc/PID/status."""
    lines = (line.partition(":") for line in text.splitlines())
    return {name: value.strip() for name, _, value in lines}


def mounts_below(folder):
    return [line for line in _read("/proc/self/mountinfo").splitlines() if f"{folder}/" in line]


def loop_devices_below(folder):
    backing = map(_read, Path("/sys/block").glob("loop*/loop/backing_file"))
    return [name.strip() for name in backing if f"{folder}/" in name]
