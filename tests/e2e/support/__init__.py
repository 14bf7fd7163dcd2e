"""What the end-to-end tests share."""

import secrets
import subprocess
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
PROGRAMS = CHECKOUT / "build/release/bin"
MIB = 1 << 20

# Seconds. Nothing that works comes near it, even in an emulated machine on a busy host.
DEADLINE = 120
# For jobs that are meant to time out, after a shell has had time to do a little work.
SHORT_TIMEOUT = "2s"
# A shell command that prints a different line each time that it really runs.
RANDOM_LINE = "od -An -N8 -tx8 /dev/urandom"


def eventually(probe, what):
    """Polls until `probe` returns something true, and returns that."""
    end = time.monotonic() + DEADLINE
    pause = 0.005
    while not (value := probe()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def unique():
    return "u" + secrets.token_hex(8)


def write_tree(folder, files):
    """Writes {relative path: text or bytes} and returns the folder."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read_tree(folder):
    """The text of every file below a folder, which need not exist."""
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def compile_static(name, target, *flags):
    """Builds programs/NAME.c so that it runs in any root."""
    source = Path(__file__).parents[1] / "programs" / f"{name}.c"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    subprocess.run(["gcc", "-static", *flags, "-o", target, source], check=True)


class Canary:
    """A host folder with one file, open to everyone, that nothing under test may read or change."""

    def __init__(self, folder):
        self.secret = unique()
        self.folder = write_tree(folder, {"canary": self.secret})
        self.file = folder / "canary"
        self.folder.chmod(0o777)
        self.file.chmod(0o666)
        self._before = self._state()

    def _state(self):
        # Any write, chown, chmod, link or rename moves the change time.
        paths = [self.folder, *self.folder.rglob("*")]
        return {path: path.lstat().st_ctime_ns for path in paths}, self.file.read_text()

    def assert_untouched(self):
        assert self._state() == self._before
