"""Running jobs through the CLI, and judging what it prints."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from support import DEADLINE, eventually, unique
from support.api import Job


@dataclass
class Completed:
    status: int
    stdout: bytes
    stderr: bytes
    result: dict | None = field(default=None, repr=False)

    @property
    def text(self):
        """The standard output of a call that must have succeeded."""
        return self.ok().stdout.decode()

    @property
    def ending(self):
        assert self.result, self.stderr
        return self.result["outcome"], self.status

    @property
    def artifacts(self):
        return sorted(artifact["path"] for artifact in self.result["artifacts"])

    def ok(self):
        assert self.status == 0, self.stderr.decode(errors="replace")
        return self

    def assert_refused(self, *words, status=125):
        """One sentence on standard error that holds `words`, and nothing else."""
        message = self.stderr.decode()
        assert (self.status, self.stdout) == (status, b""), message
        assert message.startswith("bulkhead: ") and message.count("\n") == 1, message
        for word in words:
            assert word in message


def finish(process):
    """Waits for a process whose outputs are pipes, and ends it if it takes too long."""
    try:
        stdout, stderr = process.communicate(timeout=DEADLINE)
    finally:
        process.terminate()
    return Completed(process.returncode, stdout, stderr)


def flags(**options):
    """max_log="1m" is `--max-log 1m`. True is a bare flag, and a list repeats the flag."""
    words = []
    for name, values in options.items():
        flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
        for value in values if isinstance(values, list) else [values]:
            words += [flag] if value is True else [flag, str(value)]
    return words


class Runner:
    """Runs jobs on one daemon, by default in one image and runtime class."""

    def __init__(self, daemon, **defaults):
        self.daemon = daemon
        self.defaults = defaults

    def arguments(self, *command, **options):
        return ["run", *flags(**self.defaults | options), "--", *command]

    def run(self, *command, stdin=b"", **options):
        """`bulkhead run`, with the options spelt as for `flags`."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "result.json")
            done = self.daemon.cli(*self.arguments(*command, result=file, **options), input=stdin)
            if file.exists() and file.stat().st_size:
                done.result = json.loads(file.read_bytes())
        return done

    def sh(self, script, **options):
        return self.run("sh", "-c", script, **options)

    def python(self, source, **options):
        return self.run("python3", "-c", source, **options)

    def body(self, script, **fields):
        return self.defaults | {"command": ["sh", "-c", script]} | fields

    def submit(self, script, **fields):
        """Starts a job through the API, with the API's field names."""
        api = self.daemon.api
        return Job(api, api.post("/v1/jobs", self.body(script, **fields))["id"])

    def detach(self, *command, **options):
        printed = self.daemon.cli(*self.arguments(*command, detach=True, **options)).text
        return Job(self.daemon.api, printed.removesuffix("\n"))

    def hold(self, first="true", **fields):
        """Returns a job that has run `first` and goes on running until it is stopped."""
        return self.submit(f"{first}\necho ready; sleep 600", **fields).await_log("ready")

    def attach(self, script, **options):
        """Starts `bulkhead run` in the background. Returns its process and its job."""
        label = f"attached={unique()}"
        arguments = self.arguments("sh", "-c", script, label=label, **options)
        client = self.daemon.spawn(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        api = self.daemon.api
        jobs = eventually(lambda: api.get(f"/v1/jobs?label={label}")["jobs"], "the job")
        return client, Job(api, jobs[0]["id"])
