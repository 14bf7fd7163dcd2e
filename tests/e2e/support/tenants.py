"""A daemon that serves tenants over TCP."""

import contextlib
import json
import os
import socket
from pathlib import Path

from support.api import Api, Job
from support.cli import Runner

# These let a tenant run at once, with no image to import.
ON_THE_HOST = {"runtimes": ["container"], "images": ["host"]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def settings_for(tenants):
    """The dotted keys for {name: policy}."""
    return {
        f"tenants.{name}.{key}": value
        for name, policy in tenants.items()
        for key, value in (ON_THE_HOST | policy).items()
    }


class Tenant:
    """One token's view of a server. It stands in for the daemon of a Runner."""

    def __init__(self, server, token):
        self._daemon = server.daemon
        self.token = token
        self.api = Api.on_port(server.port, token)
        self.jobs = Runner(self)
        self._variables = {
            "BULKHEAD_URL": f"http://127.0.0.1:{server.port}",
            "BULKHEAD_TOKEN": token,
        }

    def cli(self, *arguments, **keywords):
        return self._daemon.cli(*arguments, env=self._variables, **keywords)

    def offer(self, script="true", **fields):
        """The response to a job, whether it is accepted or not."""
        return self.api.request("POST", "/v1/jobs", self.jobs.body(script, **fields))

    def job(self, done):
        return Job(self.api, done.result["id"])

    def stored(self):
        return self.api.get("/v1/tenant")["stored_bytes"]


class Server:
    def __init__(self, daemon, log):
        self.daemon = daemon
        self.api = daemon.api
        self.port = free_port()
        self._log = log

    def start(self):
        with open(self._log, "ab") as log:
            self.daemon.serve("--listen", f"127.0.0.1:{self.port}", stderr=log)
        return self

    def tenant(self, name):
        return Tenant(self, self.api.post("/v1/tokens", {"tenant": name})["token"])

    def operator(self):
        return Tenant(self, self.daemon.cli("token", "create", "--operator").text.strip())

    def audit(self, query=""):
        """Oldest first."""
        return self.api.get(f"/v1/audit?limit=1000&{query}")["entries"][::-1]

    def log(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def holds(self, text):
        """Whether any file of the state folder does, but for the sandboxes' empty disks."""
        for folder, subfolders, names in os.walk(self.daemon.state):
            subfolders[:] = set(subfolders) - {"sandboxes", "disks", "images"}
            for path in (Path(folder, name) for name in names):
                # The daemon may be removing it.
                with contextlib.suppress(FileNotFoundError):
                    if path.is_file() and text.encode() in path.read_bytes():
                        return True
        return False
