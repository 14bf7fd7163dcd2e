"""The one safe way to make a process that cannot be killed yet."""

from support import eventually


class Freezer:
    """A v1 freezer cgroup. A process frozen there outlives SIGKILL until it is thawed."""

    def __init__(self, folder):
        self.folder = folder
        self.state = folder / "freezer.state"

    def freeze(self, process):
        (self.folder / "cgroup.procs").write_text(str(process.pid))
        self.state.write_text("FROZEN")
        eventually(lambda: self.state.read_text() == "FROZEN\n", "the process to freeze")

    def thaw(self):
        self.state.write_text("THAWED")
