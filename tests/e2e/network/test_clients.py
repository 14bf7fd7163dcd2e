"""Real tools work through the gateway, whether or not they know of the proxy."""

import pytest

from support import unique
from support.egress import CURL, DIRECT, PRELUDE, verdicts

PIP = "pip install -q greeting"
# The `host` image may hold settings of the machine's own.
NPM = "npm install --globalconfig=/tmp/none --loglevel=error --fetch-retries=0 --no-audit"
NPM += " --no-update-notifier @acme/greeting"
USE_BOTH = "python3 -m greeting; node -e \"require('@acme/greeting')\""
MIRROR = "http://mirror.test:8081"


def test_presets_stand_for_the_registries(job):
    done = job.sh(USE_BOTH, prepare=f"{PIP} && {NPM}", prepare_allow=["pypi", "npm"])

    assert done.text == "hello from pip\nhello from npm\n"
    hosts = ("pypi.org", "files.pythonhosted.org", "registry.npmjs.org")
    assert set(verdicts(done)) == {f"{host}:443 allowed" for host in hosts}


def test_presets_stand_for_the_operators_mirrors_instead(configured, net):
    mirrors = {"pypi": "/simple", "npm": "", "debian": "/apt", "crates": "/index"}
    job = configured({f"egress.mirrors.{name}": MIRROR + path for name, path in mirrors.items()})
    prepare = f"{PIP} && {NPM} && {CURL} http://deb.debian.org/debian/InRelease >got"
    prepare += f" && ! {CURL} https://pypi.org/"
    script = f"{USE_BOTH}; cat got; grep registry /.cargo/config.toml"
    done = job.sh(script, prepare=prepare, prepare_allow=list(mirrors))

    assert done.text.splitlines() == [
        "hello from pip",
        "hello from npm",
        "mirror.test:8081 /apt/debian/InRelease",
        f'registry = "sparse+{MIRROR}/index/"',
    ]
    assert net.dns.names == {"mirror.test"}


@pytest.mark.parametrize(
    ("command", "preset"),
    [(PIP, "pypi"), (NPM, "npm")],
)
def test_an_install_that_fails_offline_suggests_the_preset(job, command, preset):
    done = job.run("true", prepare=command)
    assert done.result["outcome"] == "prepare_failed"
    assert f"add --prepare-allow {preset}" in done.stderr.decode()


def test_another_failure_suggests_nothing(job):
    assert job.run("true", prepare="false").result["warnings"] == []


def test_the_steps_network_is_in_the_layers_key_and_the_commands_is_not(job):
    prepare = f"echo {unique()}"

    def cached(**options):
        return job.run("true", prepare=prepare, **options).ok().result["prepare"]["cached"]

    assert not cached()
    assert cached(allow="site.test", service="billing")
    assert not cached(prepare_allow=["site.test", "other.test"])
    assert cached(prepare_allow=["OTHER.test.", "site.test"])
    assert not cached(prepare_allow="site.test")


def test_git_clones(job):
    script = "git clone -q https://site.test/repo.git && cat repo/README"
    assert job.sh(script, allow="site.test").text == "hello from git\n"
    assert job.sh(script, allow="other.test").status == 128


def test_nodes_fetch_needs_no_proxy(job):
    source = """
        const get = url => fetch(url).then(answer => answer.text(), error => error.cause.code);
        for (const url of ["https://site.test/a", "http://site.test/b", "https://other.test/"])
            console.log((await get(url)).trim());
    """
    done = job.run("node", "--input-type=module", "-e", source, allow="site.test")
    assert done.text.splitlines() == ["site.test /a", "site.test /b", "ENOTFOUND"]


def test_a_raw_socket_reaches_allowed_ports_only(job, net):
    source = f"""{PRELUDE}
stream = socket.create_connection(("db.test", 5432))
print(stream.recv(6))
stream.sendall(b"ping")
stream.shutdown(socket.SHUT_WR)
print(drain(stream))
print(socket.socket().connect_ex(("db.test", 80)))
"""
    assert job.python(source, allow="db.test:5432").text == "b'hello\\n'\nb'ping'\n111\n"
    assert not net.web.reached


def test_relays_bind_at_the_first_lookup_and_leave_other_servers_alone(job):
    source = """
import errno, http.server, socket, threading, urllib.request
def can_listen(address, port):
    try:
        socket.create_server((address, port)).close()
    except OSError as error:
        return errno.errorcode[error.errno]
    return "yes"
print(can_listen("", 443))
socket.gethostbyname("site.test")
print(can_listen("", 443), can_listen("127.0.0.1", 443), can_listen("", 8000))
server = http.server.HTTPServer(("127.0.0.1", 80), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen("http://localhost/ca.pem").read(10))
"""
    done = job.python(source, allow="site.test")
    assert done.text.splitlines() == ["yes", "EADDRINUSE yes yes", "b'-----BEGIN'"]
    assert verdicts(done) == {}


def test_an_allowed_loopback_port_is_the_hosts(job, net):
    for host in ("127.0.0.1", "localhost"):
        url = f"http://{host}:8081/"
        assert job.sh(f"{CURL} {url}", allow=f"{host}:8081").text == f"{host}:8081 /\n"
    assert job.sh(f"{CURL} {url}", allow="site.test").status == 7
    assert len(net.listed.reached) == 2


def test_every_kind_of_answer_passes(job, net):
    script = f"""
        {CURL} http://site.test/1 http://site.test/2
        {CURL} -I http://site.test/zeros?count=5 | grep Length
        {CURL} --http1.0 -H 'Authorization: mine' http://site.test/echo | grep mine
        {DIRECT} http://site.test/unsized
    """
    assert job.sh(script, allow="site.test").text.splitlines() == [
        "site.test /1",
        "site.test /2",
        "Content-Length: 5",
        "Authorization: mine",
        "until the end",
    ]
    assert (len(net.web.requests), len(net.web.reached)) == (5, 4)


def test_a_websocket_passes(job):
    source = f"""{PRELUDE}
stream = socket.create_connection(("site.test", 80))
stream.sendall(b"GET /websocket HTTP/1.1\\r\\nHost: site.test\\r\\n"
               b"Connection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n")
print(stream.recv(1000)[:12])
stream.sendall(b"frame")
stream.shutdown(socket.SHUT_WR)
print(drain(stream))
"""
    assert job.python(source, allow="site.test").text == "b'HTTP/1.1 101'\nb'frame'\n"
