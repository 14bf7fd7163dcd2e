"""Promise 8 is the same in every runtime class."""

import hashlib

import pytest

from support import MIB, eventually
from support.egress import CURL, DIRECT, STATUS, verdicts
from support.sessions import Session


def test_only_allowed_hosts_and_services_are_reached(each_class, net):
    script = f"""
        {CURL} https://site.test/proxied
        {DIRECT} https://site.test/direct
        {DIRECT} http://billing.service.internal/invoices/7
        {STATUS} http://other.test/
        {STATUS} http://mirror.test/
        {DIRECT} http://hidden.test/ || echo $?
    """
    done = each_class.sh(script, allow=["site.test", "mirror.test"], service="billing")

    assert done.text.splitlines() == [
        "site.test /proxied",
        "site.test /direct",
        "billing.test /api/invoices/7",
        "403 403 6",
    ]
    assert verdicts(done) == {
        "site.test:443 allowed": 2,
        "billing.service.internal:80 allowed": 1,
        "other.test:80 denied": 1,
        "mirror.test:80 denied private_address": 1,
        "hidden.test:None denied": 1,
    }
    assert net.tls.requests[-1].headers["Authorization"] == f"Bearer {net.secret}"
    assert net.dns.names == {"site.test", "billing.test", "mirror.test"}
    assert not net.web.reached


def test_an_empty_list_denies_everything_and_says_so(each_class, net):
    """Fault 16. The control is above: the same name is reached once it is listed."""
    script = f"""
        env | grep -i _proxy
        {CURL} -x 127.0.0.53:61080 http://site.test/ || echo $?
        {CURL} http://site.test/
    """
    done = each_class.sh(script)

    assert (done.status, done.stdout) == (6, b"7\n")
    assert verdicts(done) == {"site.test:None denied": 1}
    assert b"denied site.test; to allow it, add --allow site.test" in done.stderr
    assert done.result["record"]["network"] == "none"
    assert (net.web.reached, net.dns.names) == ([], set())


def test_names_resolve_however_a_program_asks(each_class):
    source = """
import socket
for family in (socket.AF_UNSPEC, socket.AF_INET):
    for flags in (0, socket.AI_ADDRCONFIG):
        print(socket.getaddrinfo("site.test", 80, family, flags=flags)[0][4][0])
"""
    assert each_class.python(source, allow="site.test").text.split() == ["127.64.0.1"] * 4


def test_large_bodies_pass_unchanged_both_ways(each_class, net):
    net.web.files["/large"] = content = hashlib.shake_128(b"large").digest(3 * MIB)
    script = f"""
        {CURL} -o /tmp/large http://site.test/large
        {CURL} --data-binary @/tmp/large https://site.test/digest; echo
        {CURL} -T - http://site.test/digest </tmp/large
    """
    done = each_class.sh(script, allow="site.test")

    assert done.text.split() == [hashlib.sha256(content).hexdigest()] * 2
    assert 9 * MIB < done.result["usage"]["network_bytes"] < 10 * MIB


def test_cancel_cuts_open_connections(each_class, net):
    script = "exec 3<>/dev/tcp/db.test/5432; head -1 <&3; sleep 600"
    held = each_class.detach("bash", "-c", script, allow="db.test:5432").await_log("hello")
    assert len(net.echo.open) == 1

    result = held.cancel()
    assert result["egress"] == [{"host": "db.test", "port": 5432, "verdict": "allowed", "count": 1}]
    eventually(lambda: not net.echo.open, "the server to see the connection end")


def test_the_dependency_steps_permissions_end_with_it(each_class, net):
    prepare = f"{CURL} -o got http://site.test/prepared; {STATUS} http://other.test/ >>got; "
    prepare += f"{STATUS} http://billing.service.internal/invoices/1 >>got"
    script = f"cat got; {STATUS} http://site.test/; {STATUS} http://other.test/"
    options = {"prepare_allow": "site.test", "allow": "other.test", "service": "billing"}
    done = each_class.sh(script, prepare=prepare, no_cache=True, **options)

    assert done.text == "site.test /prepared\n403 403 403 200 "
    assert not net.tls.reached
    assert [each.get("prepare") for each in done.result["egress"]] == [True] * 3 + [None] * 2
    assert b"add --prepare-allow other.test" in done.stderr
    assert b"the dependency step never gets services" in done.stderr


def test_a_session_goes_through_the_same_gateway_after_each_kind_of_pause(each_class, runtime):
    session = Session.create(each_class.daemon, image="base", runtime=runtime, allow=["site.test"])
    script = f"{STATUS} http://site.test/; {STATUS} http://other.test/"
    assert session.sh(script) == "200 403 "
    counted = {(each["host"], each["verdict"]) for each in session.show()["egress"]}
    assert counted == {("site.test", "allowed"), ("other.test", "denied")}
    for keep_processes in (True, False):
        session.post("pause", keep_processes=keep_processes)
        session.post("resume")
        assert session.sh(script) == "200 403 "
    session.delete()


@pytest.mark.runtimes("container", "gvisor")
def test_cargo_is_pointed_at_its_mirror(configured, runtime):
    job = configured({"egress.mirrors.crates": "http://mirror.test:8081/index/"})
    settings = job.sh("cat /.cargo/config.toml", allow="crates", runtime=runtime).text
    assert "sparse+http://mirror.test:8081/index/" in settings
