"""A job uses a credential that it never holds."""

import json

import pytest

from support.api import Job
from support.egress import CURL, STATUS, converse, request, statuses, verdicts

BILLING = "http://billing.service.internal"


def test_the_gateway_says_who_calls_and_drops_forgeries(job, net):
    forged = ["Authorization", "X-Bulkhead-Tenant", "x_bulkhead_job", "X-Bulkhead-Role", "Host"]
    forged += ["X-HTTP-Method-Override", "X-Original-URL", "X-Forwarded-For", "Proxy-Authorization"]
    headers = [f"{name}: forged" for name in forged]
    headers += ["Connection: Authorization, X-Bulkhead-Job", "Idempotency-Key: 7"]
    message = request(
        f"{BILLING}/invoices/7/pay", *headers, "Content-Length: 2", method="POST", body="{}"
    )
    done, (answer,) = converse(job, [message], service="billing")

    (seen,) = net.tls.requests
    assert (statuses(answer), seen.path, seen.body) == ([200], "/api/invoices/7/pay", b"{}")
    assert "forged" not in str(seen.headers)
    expected = {
        "Authorization": f"Bearer {net.secret}",
        "X-Bulkhead-Tenant": "local",
        "X-Bulkhead-Job": done.result["id"],
        "X-Bulkhead-Generation": "1",
        "Idempotency-Key": "7",
    }
    assert {name: seen.headers[name] for name in expected} == expected


def test_method_and_normalised_path_must_be_allowed(job, net):
    allowed = {
        "/invoices/7?next=/../admin": "/api/invoices/7?next=/../admin",
        "//invoices/./%37": "/api/invoices/7",
        "/admin/../invoices/": "/api/invoices/",
        "/invoices/@acme%2fname": "/api/invoices/@acme%2Fname",
    }
    refused = ["/admin", "/invoices", "/invoices/../admin", "/invoices/%2e%2E/admin", "/Invoices/7"]
    refused += ["/invoices/..%2fadmin", "/invoices/..\\admin", "/invoices/..;/admin"]
    refused += ["/invoices/%252e%252e/admin", "/../api/invoices/7", "/invoices/%00"]
    messages = [request(BILLING + path) for path in [*allowed, *refused]]
    messages += [
        request(f"{BILLING}/invoices/7", method="DELETE"),
        request(f"{BILLING}/invoices/7/8/pay", method="POST"),
        request(f"{BILLING}/open/7", method="TRACE"),
    ]
    done, answers = converse(job, messages, service="billing")

    assert [statuses(each)[0] for each in answers] == [200] * 4 + [403] * (len(messages) - 4)
    assert net.tls.paths == list(allowed.values())
    assert b"nothing for 'GET /admin'" in done.stderr


def test_a_service_must_be_asked_for(job, net):
    script = f"{STATUS} {BILLING}/invoices/7"
    for options in ({"allow": "*"}, {"service": "private"}):
        done = job.sh(script, **options)
        assert done.text == "403 "
        assert b"--service billing" in done.stderr
    assert not net.dns.names
    assert job.sh(f"{STATUS} https://billing.test/", service="billing").stdout == b"000 "


@pytest.mark.parametrize(
    ("service", "status", "words"),
    [
        ("private", 200, "mirror.test:8081 /invoices/7"),
        ("untrusted", 502, "certificate was not accepted"),
        ("misnamed", 502, "hostname mismatch"),
        ("cleartext", 502, "must be https://"),
        ("unlisted", 403, "allow_private"),
    ],
)
def test_the_credential_goes_only_to_a_verified_or_listed_server(job, net, service, status, words):
    message = request(f"http://{service}.service.internal/invoices/7")
    _, (answer,) = converse(job, [message], service=service)
    assert (statuses(answer), words in answer) == ([status], True), answer
    assert net.tls.requests == net.web.requests == []


def test_the_secret_is_in_no_sandbox_log_result_or_file(job, net):
    script = f"{CURL} -i {BILLING}/invoices/echo | tee /output/answer; env; cat /proc/*/environ; :"
    done = job.sh(script, service="billing")

    assert net.secret in str(net.tls.requests[0].headers)
    assert done.text.count("*" * len(net.secret)) == 2
    assert net.secret not in done.text + done.stderr.decode() + json.dumps(done.result)
    state = job.daemon.folder
    files = [*state.glob("bulkhead.db*"), *state.glob(f"tenants/*/jobs/{done.result['id']}/**/*")]
    assert len(files) > 2
    assert not [
        path for path in files if path.is_file() and net.secret.encode() in path.read_bytes()
    ]


def test_an_echo_cannot_be_had_compressed_or_in_parts(job, net):
    script = f"{STATUS} {BILLING}/invoices/compressed; {STATUS} -r 0-4 {BILLING}/invoices/7; "
    script += f"{STATUS} -r 0-4 http://site.test/compressed"
    assert job.sh(script, service="billing", allow="site.test").text == "502 200 200 "
    assert "Range" not in net.tls.requests[1].headers and "Range" in net.web.requests[0].headers


def test_the_secret_never_follows_a_redirect(job, net):
    script = f"""
        follow() {{ {CURL} --location-trusted {BILLING}/invoices/redirect?to=$1; }}
        follow http://other.test/away
        follow https://billing.test/api/invoices/8
        follow /api/admin
    """
    done = job.sh(script, service="billing", allow="other.test")

    assert done.text.splitlines()[:2] == ["other.test /away", "billing.test /api/invoices/8"]
    assert verdicts(done)["billing.service.internal:80 denied service_rule"] == 1
    assert not {"Authorization", "X-Bulkhead-Job"} & set(net.web.requests[0].headers)


def test_a_changed_credential_is_picked_up_by_a_running_job(job, net):
    script = f"call() {{ {STATUS} {BILLING}/invoices/7; }}; call; read go; call"

    def rotate(change):
        running = job.daemon.api.post(
            "/v1/jobs", {"command": ["sh", "-c", script], "services": ["billing"], "stdin": True}
        )
        held = Job(job.daemon.api, running["id"]).await_log("200")
        change()
        held.send_stdin()
        return held.wait(), held.log()

    assert rotate(lambda: net.token.write_bytes(b"\xef\xbb\xbfBearer second\r\n"))[1] == b"200 200 "
    sent = [each.headers["Authorization"] for each in net.tls.requests]
    assert sent == [f"Bearer {net.secret}", "Bearer second"]

    result, log = rotate(lambda: net.token.write_text("Bearer third\nX-Injected: 1"))
    assert (log, len(net.tls.requests)) == (b"200 502 ", 3)
    assert "services.billing.headers.Authorization cannot be read" in result["warnings"][0]
    assert "third" not in json.dumps(result)


def test_check_reads_the_credentials(new_daemon):
    daemon = new_daemon(
        {"services.a.url": "https://a.test", "services.a.headers.X-Key.file": "a.token"}
    )
    daemon.cli("serve", "--check").assert_refused("services.a.headers.X-Key", "a.token")
    (daemon.folder / "a.token").write_text("secret\n")
    daemon.cli("serve", "--check").ok()
