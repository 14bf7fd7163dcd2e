"""What the gateway refuses: names, addresses, and requests that try to pass for others."""

from support.egress import CURL, PRELUDE, STATUS, converse, request, statuses, verdicts
from support.sealed import HOST_PUBLIC, OTHER_PUBLIC, PRIVATE, PRIVATE_V6, PUBLIC, PUBLIC_V6


def fetch(job, hosts, **options):
    """The status of one request for each host, by host."""
    done, answers = converse(job, [request(f"http://{host}/") for host in hosts], **options)
    return done, {host: statuses(answer)[0] for host, answer in zip(hosts, answers, strict=True)}


def test_equivalent_spellings_get_one_verdict(job, net):
    """Fault 17."""
    expected = dict.fromkeys(["site.test", "SITE.Test", "site.test.", "site.test:080"], 200)
    expected |= dict.fromkeys(["other.test", "OTHER.test.", "a.site.test", "site.test:81"], 403)
    malformed = ["[site.test]", "site.test..", "site%2etest", "site.test@other.test", "0x7f.1"]
    malformed += ["2130706433", "127.1", "011.0.0.2", "site.test\\.other.test", "s\xefte.test"]
    expected |= dict.fromkeys(malformed, 400)
    done, found = fetch(job, list(expected), allow="Site.TEST.")

    assert found == expected
    assert verdicts(done)["site.test:80 allowed"] == 4
    assert verdicts(done)["other.test:80 denied"] == 2
    assert net.dns.names == {"site.test"}
    assert b"add --allow site.test:81" in done.stderr


def test_a_pattern_covers_subdomains_only(job):
    expected = {"a.site.test": 200, "site.test": 403, "asite.test": 403, "none.site.test": 502}
    done, found = fetch(job, list(expected), allow="*.site.test")
    assert found == expected
    assert verdicts(done)["none.site.test:80 failed unreachable"] == 1


def test_no_spelling_or_name_leads_to_a_private_address(job, net):
    """Fault 18. A decoy listens at each of these addresses."""
    addresses = ["127.0.0.1", "127.8.9.1", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1", PRIVATE]
    addresses += [PRIVATE_V6, f"::ffff:{PRIVATE}", HOST_PUBLIC, f"::ffff:{HOST_PUBLIC}"]
    refused = ["localhost", *(f"[{each}]" if ":" in each else each for each in addresses)]
    for number, address in enumerate(addresses):
        refused.append(f"{number}.names.test")
        net.records[refused[-1]] = [address]
    net.records["six.test"] = [PUBLIC_V6]
    public = ["site.test", "six.test", PUBLIC, f"[::ffff:{PUBLIC}]", f"[{PUBLIC_V6}]"]

    for allow in (["*"], refused + public):
        done, found = fetch(job, refused + public, allow=allow)
        assert found == dict.fromkeys(refused, 403) | dict.fromkeys(public, 200)
        assert verdicts(done)["127.0.0.1:80 denied private_address"] == 2
    assert not net.inside.reached
    assert set(net.web.reached) == {PUBLIC, PUBLIC_V6}


def test_a_listed_private_address_needs_its_port_and_more_than_a_star(job):
    hosts = ["mirror.test:8081", "mirror.test"]
    assert list(fetch(job, hosts, allow=hosts)[1].values()) == [200, 403]
    assert list(fetch(job, hosts, allow=["*", "*:8081"])[1].values()) == [403, 403]


def test_each_connection_dials_the_address_just_judged(job, net):
    """Fault 19."""
    answers = iter([[PUBLIC], ["127.0.0.1"], [PRIVATE, OTHER_PUBLIC]])
    net.records["fickle.test"] = lambda: next(answers, ["127.0.0.1"])
    script = f"for try in 1 2 3; do {STATUS} http://fickle.test/; done"

    assert job.sh(script, allow="fickle.test").text == "200 403 200 "
    assert net.dns.asked == ["fickle.test"] * 3
    assert (net.web.reached, net.inside.reached) == ([PUBLIC, OTHER_PUBLIC], [])


def test_redirects_are_judged_anew(job, net):
    """Fault 19."""
    targets = ["a.site.test", "other.test", "mirror.test"]
    script = "".join(f"{STATUS} -L http://site.test/redirect?to=http://{to}/;" for to in targets)
    assert job.sh(script, allow=["site.test", "*.site.test", "mirror.test"]).text == "200 403 403 "
    assert set(net.web.reached) == {PUBLIC}


def test_each_pipelined_request_is_judged(job, net):
    urls = ["site.test/1", "a.site.test/2", "other.test/3", "site.test/4"]
    message = "".join(request(f"http://{url}", "Host: other.test") for url in urls)
    _, (answer,) = converse(job, [message], allow=["site.test", "a.site.test"])

    assert statuses(answer) == [200, 200, 403]
    seen = [(each.headers.get_all("Host"), each.path) for each in net.web.requests]
    assert seen == [(["site.test"], "/1"), (["a.site.test"], "/2")]


def test_plain_http_to_one_host_cannot_name_another(job, net):
    pair = request("/1", "Host: site.test") + request("/2", "Host: other.test")
    for port in (80, 8081):
        allow = f"site.test:{port}"
        _, (direct,) = converse(job, [pair], ("site.test", port), allow=allow)
        done, (tunnelled,) = converse(job, [request(allow, method="CONNECT") + pair], allow=allow)
        assert (statuses(direct), statuses(tunnelled)) == ([200, 403], [200, 200, 403])
        assert verdicts(done)[f"{allow} denied wrong_name"] == 1
    assert net.web.paths + net.mirror.paths == ["/1"] * 4


def test_a_request_cannot_hide_in_another(job, net):
    hidden = request("/hidden", "Host: other.test")
    chunked = "Transfer-Encoding: chunked"

    def post(*headers, body=hidden):
        return request("http://site.test/outer", *headers, method="POST", body=body)

    refused = [
        post(chunked, "Content-Length: 5", body="0\r\n\r\n" + hidden),
        post("Content-Length: 0", f"Content-Length: {len(hidden)}"),
        post("Transfer-Encoding: identity"),
        post("Transfer-Encoding : chunked"),
        post("X: y", " Content-Length: 5"),
        post("X: y\rContent-Length: 5"),
        post(chunked, body="0\n\n" + hidden),
        post("X: " + "y" * 70_000),
    ]
    carried = post(
        f"Content-Length: {len(hidden)}", "Connection: Content-Length, X-Hop", "X-Hop: 1"
    )
    _, answers = converse(job, [*refused, carried], allow="site.test")

    assert [statuses(answer) for answer in answers] == [[400]] * len(refused) + [[200]]
    (seen,) = net.web.requests
    assert (seen.path, seen.body, seen.headers["X-Hop"]) == ("/outer", hidden.encode(), None)


def test_port_80_carries_nothing_that_only_begins_like_tls(job, net):
    source = f"""{PRELUDE}
for start in (b"", b"\\x16x\\r\\n\\r\\n"):
    with socket.create_connection(("127.0.0.53", 61080)) as stream:
        request = b"GET / HTTP/1.1\\r\\nHost: site.test\\r\\nConnection: close\\r\\n\\r\\n"
        stream.sendall(b"CONNECT site.test:80 HTTP/1.1\\r\\n\\r\\n" + start + request)
        with contextlib.suppress(ConnectionError):
            stream.makefile("rb").read()
"""
    done = job.python(source, allow="site.test").ok()
    assert net.web.paths == ["/"]
    assert [each.get("reason") for each in done.result["egress"]] == [None, "malformed"]


def test_the_tls_server_name_must_be_the_allowed_one(job, net):
    source = f"""{PRELUDE}
def hello(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    said = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), said, server_hostname=name).do_handshake()
    return said.read()
def split(record):
    pieces = [record[at : at + 7] for at in range(5, len(record), 7)]
    return b"".join(record[:3] + len(piece).to_bytes(2) + piece for piece in pieces)
def is_answered(opening):
    with socket.create_connection(("site.test", 443)) as stream:
        stream.sendall(opening)
        with contextlib.suppress(ConnectionError):
            return stream.recv(1) == b"\\x16"
    return False
for name in ("site.test", "SITE.TEST", "other.test", None):
    print(is_answered(hello(name)), is_answered(split(hello(name))))
print(is_answered(b"not TLS"))
"""
    done = job.python(source, allow="site.test")
    assert done.text.split() == ["True"] * 4 + ["False"] * 5
    assert verdicts(done)["site.test:443 denied wrong_name"] == 4

    fronted = f"{CURL} --connect-to other.test:443:site.test:443 https://other.test/"
    assert b"names another server, other.test" in job.sh(fronted, allow="site.test").stderr
    assert not net.tls.requests


def test_on_other_ports_only_what_begins_like_tls_is_held_to_it(job):
    openings = ["\x16\x01\x00\x01", "\x15\x03\x01\x00\x02\x01\x00"]
    _, (length, alert) = converse(job, openings, ("db.test", 5432), allow="db.test:5432")
    assert (length.endswith(openings[0]), openings[1] in alert) == (True, False)


def test_an_upstream_proxy_gets_only_judged_addresses(configured, net):
    settings = {
        "egress.proxy": f"http://{PRIVATE}:3128",
        "egress.proxy_authorization.env": "PROXY_SECRET",
        "egress.proxy_bypass": ["127.0.0.0/8"],
    }
    job = configured(settings, PROXY_SECRET="Basic c2VjcmV0")
    urls = "https://site.test/ http://site.test/ http://mirror.test/ http://localhost:8081/"
    script = f"for url in {urls}; do {STATUS} $url; done"
    allow = ["site.test", "mirror.test", "localhost:8081"]

    assert job.sh(script, allow=allow).text == "200 200 403 200 "
    assert [head.split()[1] for head in net.proxy.heads] == [f"{PUBLIC}:443", f"{PUBLIC}:80"]
    assert "Proxy-Authorization: Basic c2VjcmV0" in net.proxy.heads[0]
    assert "c2VjcmV0" not in str(net.web.requests[0].headers)


def test_bad_entries_are_refused_by_name(job):
    job.run("true", allow="https://site.test/").assert_refused("--allow", "HOST[:PORT]")
    job.run("true", allow="site.test:0").assert_refused("--allow", "'site.test:0'")
    job.run("true", prepare_allow="pypi").assert_refused("without --prepare")
    job.run("true", service="nothing").assert_refused("'nothing'", "[services.nothing]")
    answer = job.daemon.api.request("POST", "/v1/jobs", {"command": ["true"], "services": ["x"]})
    answer.assert_error(403, "forbidden", "'x'")


def test_the_record_says_the_policy(job):
    """Promise 11."""
    options = {"prepare": "true", "prepare_allow": "pypi", "allow": "DB.test:5432"}
    network = job.run("true", service="billing", **options).ok().result["record"]["network"]
    assert network["prepare"] == {"allow": ["files.pythonhosted.org", "pypi.org"]}
    assert network["run"] == {"allow": ["db.test:5432"], "services": ["billing"]}
