"""TLS on the TCP listener, and the CLI over https."""

import hashlib
import os
import shutil
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import pytest

from support import DEADLINE, eventually, host
from support.api import Api, Job
from support.cli import finish

TRUE = {"command": ["true"]}


def issue(folder, name, issuer=None, names=None):
    """Makes NAME.pem and NAME.key. Without `names` they are an authority's."""
    command = ["openssl", "req", "-x509", "-noenc", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-out", f"{name}.pem", "-keyout", f"{name}.key"]
    if issuer:
        command += ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"]
    if names:
        command += ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """`by-address` and `by-name` are chains that lead to `root`."""
    folder = tmp_path_factory.mktemp("pki")
    issue(folder, "root")
    issue(folder, "stranger")
    issue(folder, "middle", "root")
    for name, names in (("by-address", "IP:127.0.0.1"), ("by-name", "DNS:localhost")):
        issue(folder, name, "middle", names)
        with (folder / f"{name}.pem").open("a") as chain:
            chain.write((folder / "middle.pem").read_text())
    return folder


class Site:
    """A daemon that listens on TCP, and a CLI elsewhere that has its URL, a token and `root`."""

    def __init__(self, server, client, pki):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.server = server.serve("--listen", f"127.0.0.1:{self.port}")
        self.token = server.cli("token", "create", "local").text.strip()
        self.root = pki / "root.pem"
        self.url = f"https://127.0.0.1:{self.port}"
        self.client = client
        client.environment |= {
            "BULKHEAD_URL": self.url,
            "BULKHEAD_TOKEN": self.token,
            "BULKHEAD_CA_FILE": str(self.root),
        }

    def connect(self, version):
        context = ssl.create_default_context(cafile=self.root)
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
        plain = socket.create_connection(("127.0.0.1", self.port), DEADLINE)
        return context.wrap_socket(plain, server_hostname="127.0.0.1")

    def list_jobs(self, **variables):
        return self.client.cli("jobs", env=variables)

    def relays(self):
        """The living bulkhead-tls processes that this site's CLI started."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            process = host.Process(int(entry.name), "")
            if process.status("Name") == "bulkhead-tls" and str(self.root) in process.read(
                "environ"
            ):
                found.append(process.pid)
        return found


@pytest.fixture
def new_site(new_daemon, pki):
    def make(name):
        files = {"server.tls_cert": f"{pki}/{name}.pem", "server.tls_key": f"{pki}/{name}.key"}
        return Site(new_daemon(files if name else None), new_daemon(), pki)

    return make


@pytest.fixture
def site(new_site):
    return new_site("by-address")


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1 is deprecated")
def test_the_listener_speaks_only_tls_12_and_later(site):
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        api = Api(lambda version=version: site.connect(version), site.token)
        assert api.post("/v1/jobs?wait=true", TRUE)["outcome"] == "succeeded"
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        site.connect(ssl.TLSVersion.TLSv1_1)

    Api.on_port(site.port, site.token).request("GET", "/v1/jobs").assert_error(400, "invalid")
    site.list_jobs(BULKHEAD_URL=f"http://127.0.0.1:{site.port}").assert_refused("use https")


def test_curl_works_and_still_needs_a_token(site):
    def status(*arguments):
        command = ["curl", "-qsS", "--noproxy", "*", "--cacert", site.root, "-o", os.devnull]
        command += ["-w", "%{http_code}", *arguments, f"{site.url}/v1/jobs"]
        return subprocess.check_output(command, text=True, timeout=DEADLINE)

    assert status("-H", f"Authorization: Bearer {site.token}") == "200"
    assert status() == "401"


def test_paths_may_be_relative_to_the_configuration(new_daemon, pki):
    server = new_daemon({"server.tls_cert": "cert.pem", "server.tls_key": "key.pem"})
    shutil.copy(pki / "by-address.pem", server.folder / "cert.pem")
    shutil.copy(pki / "stranger.key", server.folder / "key.pem")
    refused = server.cli("serve", "--listen", "127.0.0.1:0")
    assert refused.status != 0
    assert b"key.pem' does not match" in refused.stderr

    shutil.copy(pki / "by-address.key", server.folder / "key.pem")
    Site(server, new_daemon(), pki).list_jobs().ok()


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [("by-address", "127.0.0.1", "localhost"), ("by-name", "localhost", "127.0.0.1")],
)
def test_the_cli_verifies_the_name_or_address(new_site, name, right, wrong):
    site = new_site(name)
    site.list_jobs(BULKHEAD_URL=f"https://{right}:{site.port}").ok()
    refused = site.list_jobs(BULKHEAD_URL=f"https://{wrong}:{site.port}")
    refused.assert_refused(f"the server's certificate is not for '{wrong}'")


def test_the_cli_verifies_the_authority(site, pki, tmp_path):
    root, stranger = str(site.root), str(pki / "stranger.pem")
    site.list_jobs(BULKHEAD_CA_FILE="", SSL_CERT_FILE=root).ok()
    for untrusting in (
        site.list_jobs(BULKHEAD_CA_FILE=""),
        site.list_jobs(BULKHEAD_CA_FILE=stranger, SSL_CERT_FILE=root),
    ):
        untrusting.assert_refused("not from a trusted authority", "BULKHEAD_CA_FILE")

    # The folder of the system's authorities.
    shutil.copy(root, tmp_path)
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    site.list_jobs(BULKHEAD_CA_FILE="", SSL_CERT_DIR=str(tmp_path)).ok()

    saved = tmp_path / "saved"
    site.list_jobs(BULKHEAD_CA_FILE=str(saved)).assert_refused("BULKHEAD_CA_FILE", "cannot read")
    for encoding in ("utf-8-sig", "utf-16"):
        saved.write_text(site.root.read_text(), encoding, newline="\r\n")
        site.list_jobs(BULKHEAD_CA_FILE=str(saved)).ok()


def test_the_cli_never_falls_back_to_plain_http(new_site):
    site = new_site(None)
    site.list_jobs().assert_refused("does not speak TLS")
    site.list_jobs(BULKHEAD_URL=f"http://127.0.0.1:{site.port}").ok()


def test_run_carries_input_output_and_stdin(site, project, out):
    data = os.urandom(8 << 20)
    (project / "file").write_bytes(data)
    script = "cp file /output/copy; cat"
    done = site.client.host.sh(script, input=project, output=out, i=True, stdin=data[: 1 << 20])
    assert done.ok().stdout == data[: 1 << 20]
    assert hashlib.sha256((out / "copy").read_bytes()).digest() == hashlib.sha256(data).digest()
    eventually(lambda: not site.relays(), "the relays to end")

    site.client.cli("shutdown").assert_refused("through its socket")
    site.client.environment["BULKHEAD_TOKEN"] += "0"
    site.client.host.run("true", input=project).assert_refused("BULKHEAD_TOKEN")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_process_group_cancels_and_leaves_no_relay(site, tmp_path, number):
    """A terminal sends Ctrl-C to the whole group. The result must still arrive."""
    result = tmp_path / "result.json"
    arguments = site.client.host.arguments("sh", "-c", "echo ready; sleep 600", result=result)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    client = site.client.spawn(*arguments, **pipes, start_new_session=True)
    assert client.stdout.readline() == b"ready\n"
    assert site.relays()
    [job] = site.server.api.get("/v1/jobs")["jobs"]

    os.killpg(client.pid, number)
    done = finish(client)
    if number == signal.SIGINT:
        assert done.status == 130, done.stderr
        assert '"cancelled"' in result.read_text()
    assert Job(site.server.api, job["id"]).wait()["outcome"] == "cancelled"
    eventually(lambda: not site.relays(), "the relays to end")
