"""Registries on loopback: Debian's real one, and a mock that a test can make misbehave."""

import contextlib
import http.server
import json
import re
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from support import eventually
from support.oci import skopeo_copy, tool

# From scripts/setup --dev.
PROGRAM = Path("/usr/local/libexec/bulkhead/docker-registry")
USER, PASSWORD = "ali", "open sesame"
_PASSWORD_HASH = "$2b$04$ziv5ROqSZxz4LAWru88IBO9srZpn7.01X3K1go0XkO4dwP7Zi9R0."


@dataclass
class Registry:
    host: str
    certificate: Path | None

    def push(self, source, name, *options):
        """Returns the reference to pull."""
        login = [f"--dest-creds={USER}:{PASSWORD}"] if self.certificate else []
        target = f"docker://{self.host}/{name}"
        skopeo_copy(source, target, "--dest-tls-verify=false", *login, *options)
        return f"{self.host}/{name}"


@contextlib.contextmanager
def real_registry(folder, private=False):
    """A private one wants a password, and has a certificate of its own making."""
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
        "http": {"addr": "127.0.0.1:0"},
    }
    certificate = None
    if private:
        certificate, key, passwords = (folder / name for name in ("cert", "key", "passwords"))
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        tool("openssl", *request.split(), *names, "-keyout", key, "-out", certificate)
        passwords.write_text(f"{USER}:{_PASSWORD_HASH}\n")
        config["http"]["tls"] = {"certificate": str(certificate), "key": str(key)}
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(passwords)}}
    (folder / "config.yml").write_text(json.dumps(config))
    log = folder / "log"
    command = [PROGRAM, "serve", folder / "config.yml"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env={}) as server,
    ):

        def address():
            assert server.poll() is None, log.read_text()
            return re.search(r"listening on (127\.0\.0\.1:\d+)", log.read_text())

        try:
            yield Registry(eventually(address, "the registry to listen")[1], certificate)
        finally:
            server.kill()


class Exchange(http.server.BaseHTTPRequestHandler):
    """One request to a MockRegistry. A TLS greeting gets the usual 400."""

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        self.answered = False
        with contextlib.suppress(ConnectionError):
            self.server.interfere(self)
            if not self.answered:
                self.serve()

    do_POST = do_GET

    def log_message(self, *_):
        pass

    def reply(self, status, content=b"", headers=None, stop_after=None):
        self.answered = True
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[:stop_after])

    def serve(self, ranges=True, stop_after=None):
        layout = self.server.layout
        name = self.path.rpartition("/")[2]
        digest = layout.tags.get(name, {}).get("digest", name)
        content = layout.blobs.get(digest)
        if content is None:
            return self.reply(404)
        headers = {"Docker-Content-Digest": digest}
        asked = ranges and re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        if asked:
            headers["Content-Range"] = f"bytes {asked[1]}-{len(content) - 1}/{len(content)}"
            content = content[int(asked[1]) :]
        return self.reply(206 if asked else 200, content, headers, stop_after)


class MockRegistry(http.server.ThreadingHTTPServer):
    """Serves a Layout under any repository's name, unless `interfere` answers first."""

    def __init__(self, layout):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.layout = layout
        self.host = f"127.0.0.1:{self.server_port}"
        self.requests = []
        self.interfere = lambda exchange: None
        # For an `interfere` that stalls.
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def requests_for(self, descriptor):
        return [each for each in self.requests if each.path.endswith(descriptor["digest"])]

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()
