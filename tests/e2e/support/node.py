"""Runs the files of tests/clients, and serves the E2B SDKs in them."""

import re
import subprocess

from support import CHECKOUT, DEADLINE
from support.tenants import Server

CLIENTS = CHECKOUT / "tests/clients"
# Nothing listens there. The E2B SDKs would call the hosted service if they had no address.
NOWHERE = "http://127.0.0.1:1"


class Node:
    def __init__(self, program):
        self.program = program
        version = subprocess.check_output([program, "--version"], text=True)
        self.major = int(version[1:].partition(".")[0])

    def run(self, *arguments, env=None):
        """The environment is `env` and little else."""
        variables = {
            "PATH": f"{self.program.parent}:/usr/bin:/bin",
            "E2B_API_URL": NOWHERE,
            "E2B_SANDBOX_URL": NOWHERE,
            "E2B_DOMAIN": "localhost:1",
        } | (env or {})
        for name in ("E2B_API_URL", "E2B_SANDBOX_URL"):
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+", variables[name]), name
        return subprocess.run(
            [self.program, *arguments],
            cwd=CLIENTS,
            env={name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=5 * DEADLINE,
        )

    def test(self, file, env=None):
        """Fails unless some tests of the file ran, and all of those passed."""
        done = self.run("--test", "--test-reporter=spec", file, env=env)
        print(done.stdout)
        assert done.returncode == 0, f"{file} failed"
        assert re.search(r" pass [1-9]", done.stdout), f"no test of {file} ran"


class E2bServer(Server):
    """A server with the image `base`, the tenant `acme` and a key of that tenant."""

    def __init__(self, daemon, log, node):
        super().__init__(daemon, log)
        self.node = node
        self.url = f"http://127.0.0.1:{self.port}"
        self.key = None

    def test(self, file, **env):
        """Runs tests/clients/FILE as `acme`, with any further variables."""
        aimed = {"E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url, "E2B_API_KEY": self.key}
        self.node.test(file, aimed | env)
