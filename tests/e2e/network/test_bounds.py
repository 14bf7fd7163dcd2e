"""Promise 4, for the network."""

from support import MIB, eventually
from support.egress import CURL, PRELUDE, verdicts

SIZE = f"{CURL} -o /dev/null -w '%{{size_download}} %{{exitcode}}\\n'"


def test_bytes_are_limited_across_both_sandboxes(job):
    for scheme in ("http", "https"):
        get = f"{SIZE} {scheme}://site.test/zeros?count={MIB}"
        options = {"prepare": get, "prepare_allow": "site.test", "no_cache": True}
        done = job.sh(f"{get}; {get}; {get}; :", allow="site.test", max_network="2.5m", **options)

        whole, cut, refused = (line.split() for line in done.text.splitlines())
        assert whole == [str(MIB), "0"]
        assert int(cut[0]) <= MIB // 2 and cut[1] != "0"
        assert int(refused[0]) < 100
        assert 2 * MIB < done.result["usage"]["network_bytes"] <= 2.5 * MIB
        assert b"past --max-network" in done.stderr


def test_uploads_count_too(job, net):
    script = f"head -c $0 /dev/zero | {CURL} -f -T - http://site.test/"
    options = {"allow": "site.test", "max_network": "1m"}
    assert job.run("sh", "-c", script, "500k", **options).status == 0
    assert job.run("sh", "-c", script, "2M", **options).status != 0
    assert [len(each.body) for each in net.web.requests] == [500 * 1024]


def test_connections_and_rate_are_limited(configured, net):
    job = configured({"egress.max_connections": 3, "egress.max_rate": "1m"})
    source = f"""{PRELUDE}
def connect():
    with contextlib.suppress(ConnectionError):
        stream = socket.create_connection(("db.test", 5432))
        return stream.recv(6) and stream
held = [connect() for _ in range(5)]
print([bool(stream) for stream in held])
held[0].close()
while not connect():
    pass
"""
    done = job.python(source, allow="db.test:5432")
    assert done.text == "[True, True, True, False, False]\n"
    assert verdicts(done)["db.test:5432 denied max_connections"] >= 2

    get = f"{CURL} -o /dev/null http://site.test/zeros?count={MIB}"
    done = job.sh(f"{get} & {get}; wait", allow="site.test").ok()
    assert done.result["usage"]["network_bytes"] > 2 * MIB
    assert done.result["timings_ms"]["run"] > 1700


def test_a_timeout_cuts_open_connections(job, net):
    script = "exec 3<>/dev/tcp/db.test/5432; cat <&3"
    done = job.run("bash", "-c", script, allow="db.test:5432", timeout="2s")
    assert (done.status, done.stdout) == (124, b"hello\n")
    eventually(lambda: not net.echo.open, "the server to see the connection end")


def test_verdicts_and_warnings_are_bounded(job):
    source = """
import contextlib, socket
for number in range(600):
    with contextlib.suppress(OSError):
        socket.gethostbyname(f"{number}.other.test")
    socket.gethostbyname(f"{number}.site.test")
print(socket.create_connection(("db.test", 5432)).recv(5))
"""
    done = job.python(source, allow=["*.site.test", "db.test:5432"])
    denied = [each for each in done.result["egress"] if each["verdict"] == "denied"]
    assert done.text == "b'hello'\n"
    assert (len(denied), denied[-1]["host"], denied[-1]["count"]) == (101, "*", 500)
    assert len(done.result["warnings"]) == 6


def test_stalled_connections_hold_little_and_delay_no_other(configured, net):
    job = configured({})
    net.web.files["/endless"] = bytes(64 * MIB)
    source = f"""{PRELUDE}
stalled = [proxy() for _ in range(40)]
for stream in stalled:
    stream.sendall(b"GET http://site.test/endless HTTP/1.0\\r\\n\\r\\n")
    stream.recv(1)
with proxy() as stream:
    stream.sendall(b"GET http://site.test/endless HTTP/1.0\\r\\n\\r\\n")
    print(sum(iter(lambda: len(stream.recv(1 << 20)), 0)) >> 20)
"""
    assert job.python(source, allow="site.test").text == "64\n"
    assert int(job.daemon.process().status("VmHWM").split()[0]) < 64 * 1024
