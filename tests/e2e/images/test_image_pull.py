"""Pulling from registries, all of them on loopback."""

import base64
import contextlib
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest

from support import MIB, eventually, unique, write_tree
from support.cli import Runner, finish
from support.oci import layer, member, stored_state, tool, tree_of
from support.registry import PASSWORD, USER, MockRegistry

AUTH = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
NOISE = os.urandom(MIB)


@pytest.fixture
def noisy(layout):
    """The one layer of the image that is tagged 1."""
    manifest = layout.tag(layout.image(layer(member("noise", NOISE))))
    return layout.read(manifest)["layers"][0]


@pytest.fixture
def greeter(layout, tools):
    return layout.tag(layout.image(tools, Cmd=["sh", "-c", "echo hello"]))


@pytest.fixture
def docker_config(tmp_path):
    """Writes a config.json, and returns the variables that lead to it."""

    def write(**config):
        write_tree(tmp_path, {".docker/config.json": json.dumps(config)})
        return {"HOME": str(tmp_path)}

    return write


def pull(daemon, mock, **keywords):
    return daemon.cli("image", "pull", "--json", f"{mock.host}/app:1", **keywords)


def assert_whole(daemon, done):
    assert (tree_of(daemon, json.loads(done.text)) / "noise").read_bytes() == NOISE


def pullers(daemon):
    return [each for each in daemon.observe() if each.status("Name") == "bulkhead-pull"]


@pytest.mark.parametrize(
    "options", ["--format=oci", "--format=v2s2", "--dest-compress-format=zstd"]
)
def test_a_pulled_image_runs(daemon, registry, layout, greeter, options):
    name = registry.push(f"oci:{layout.path}:1", f"team/{unique()}", options)
    inspected = json.loads(tool("skopeo", "inspect", "--tls-verify=false", f"docker://{name}"))
    image = daemon.report("image", "pull", name)
    assert (image["name"], image["digest"]) == (f"{name}:latest", inspected["Digest"])
    assert Runner(daemon, image=name).run().text == "hello\n"
    by_digest = f"{name}@{image['digest']}"
    assert daemon.report("image", "pull", by_digest, "short") == image | {"name": "short"}

    assert daemon.report("image", "prune", "--dry-run")["images"] == [image]
    assert daemon.report("image", "prune")["images"] == [image]
    assert Runner(daemon, image="short").run().text == "hello\n"


@pytest.mark.parametrize("form", ["oci", "v2s2"])
def test_an_index_gives_this_machines_image(daemon, registry, layout, form):
    foreign = layout.image(layer(member("foreign")), architecture="s390x")
    layout.tag(layout.index(foreign, layout.image(layer(member("native")))), "both")
    layout.tag(layout.index(foreign), "index")
    layout.tag(foreign, "single")
    names = {
        tag: registry.push(f"oci:{layout.path}:{tag}", f"{form}:{tag}", "--all", f"--format={form}")
        for tag in layout.tags
    }
    assert os.listdir(tree_of(daemon, daemon.report("image", "pull", names["both"]))) == ["native"]
    before = stored_state(daemon)
    for tag in ("index", "single"):
        daemon.cli("image", "pull", names[tag]).assert_refused("platform", "'linux/s390x'")
    daemon.cli("image", "pull", f"{registry.host}/{form}:typo").assert_refused("not found")
    assert stored_state(daemon) == before


def test_a_private_registry(daemon, new_daemon, private_registry, layout, greeter, docker_config):
    name = private_registry.push(f"oci:{layout.path}:1", "secret:1")
    host = private_registry.host
    right = {"auths": {f"https://{host}": {"auth": AUTH}}}
    untrusting = daemon.cli("image", "pull", name, env=docker_config(**right))
    untrusting.assert_refused("certificate", "images.ca_file")

    daemon = new_daemon({"images.ca_file": str(private_registry.certificate)}).serve()
    before = stored_state(daemon)
    daemon.cli("image", "pull", name).assert_refused("wants credentials", f"docker login {host}")
    wrong = docker_config(auths={host: {"username": USER, "password": "guess"}})
    refused = daemon.cli("image", "pull", name, env=wrong)
    refused.assert_refused("refused the credentials")
    assert b"guess" not in refused.stderr
    assert stored_state(daemon) == before
    assert daemon.cli("run", "--image", name, env=docker_config(**right)).text == "hello\n"


def demand_tokens(mock, accepts, uses=1000):
    """Each token is good for `uses` requests."""
    tokens = {}

    def interfere(exchange):
        offered = exchange.headers.get("Authorization", "").removeprefix("Bearer ")
        if exchange.path.startswith("/token"):
            asked = parse_qs(exchange.body.decode() or urlsplit(exchange.path).query)
            scoped = (asked["scope"], asked["service"]) == (["repository:app:pull"], ["the mock"])
            if not scoped or not accepts(exchange):
                return exchange.reply(401)
            tokens[token := unique()] = uses
            exchange.reply(200, json.dumps({"access_token": token}).encode())
        elif tokens.get(offered):
            tokens[offered] -= 1
        else:
            challenge = f'Bearer realm="http://{mock.host}/token",service="the mock"'
            exchange.reply(401, headers={"WWW-Authenticate": challenge})

    mock.interfere = interfere


def has_password(exchange):
    return exchange.headers.get("Authorization") == f"Basic {AUTH}"


def test_an_anonymous_token_is_renewed_when_it_expires(daemon, mock, noisy):
    demand_tokens(mock, lambda exchange: "Authorization" not in exchange.headers, uses=1)
    assert_whole(daemon, pull(daemon, mock))


def test_a_token_for_a_password(daemon, mock, noisy, docker_config):
    demand_tokens(mock, has_password)
    elsewhere = docker_config(auths={"127.0.0.1:1": {"auth": AUTH}})
    pull(daemon, mock, env=elsewhere).assert_refused("wants credentials")
    assert_whole(daemon, pull(daemon, mock, env=docker_config(auths={mock.host: {"auth": AUTH}})))


def test_an_identity_token_from_a_credential_helper(daemon, mock, noisy, docker_config, tmp_path):
    demand_tokens(mock, lambda exchange: b"refresh_token=lasting" in exchange.body)
    variables = docker_config(credHelpers={mock.host: "test"}) | {"PATH": f"{tmp_path}:/bin"}
    pull(daemon, mock, env=variables).assert_refused("config.json", "docker-credential-test")
    answer = json.dumps({"Username": "<token>", "Secret": "lasting"})
    script = f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {mock.host}' ] && echo '{answer}'"
    write_tree(tmp_path, {"docker-credential-test": script})
    (tmp_path / "docker-credential-test").chmod(0o755)
    assert_whole(daemon, pull(daemon, mock, env=variables))


def test_credentials_do_not_follow_a_redirect(daemon, mock, layout, noisy, docker_config):
    variables = docker_config(auths={mock.host: {"auth": AUTH}})
    with contextlib.closing(MockRegistry(layout)) as storage:

        def redirect(exchange):
            if not has_password(exchange):
                exchange.reply(401, headers={"WWW-Authenticate": 'Basic realm="mock"'})
            elif exchange.path.startswith("/v2/app/blobs/"):
                exchange.reply(307, headers={"Location": "/own" + exchange.path})
            elif exchange.path.startswith("/own/"):
                exchange.reply(302, headers={"Location": f"http://{storage.host}{exchange.path}"})

        mock.interfere = redirect
        demand_tokens(storage, lambda exchange: True)
        pull(daemon, mock, env=variables).assert_refused()
        storage.interfere = lambda exchange: None
        assert_whole(daemon, pull(daemon, mock, env=variables))
    assert storage.requests_for(noisy)
    assert [each.path for each in storage.requests if "Authorization" in each.headers] == []


def test_credentials_go_to_no_server_on_the_network(daemon, mock, docker_config):
    variables = docker_config(auths={mock.host: {"auth": AUTH}})
    pull(daemon, mock, env=variables | {"BULKHEAD_URL": f"http://{mock.host}"}).assert_refused()
    (sent,) = mock.requests
    assert (json.loads(sent.body)["reference"], PASSWORD.encode() in sent.body) == (
        f"{mock.host}/app:1",
        False,
    )


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on(daemon, mock, noisy, ranges):
    def interfere(exchange):
        earlier = len(mock.requests_for(noisy)) - 1
        if exchange.path.endswith(noisy["digest"]) and earlier < 4:
            if earlier in (1, 2):
                exchange.reply(503 if earlier == 1 else 429)
            else:
                exchange.serve(ranges, stop_after=300_000)
        else:
            exchange.serve(ranges)

    mock.interfere = interfere
    assert_whole(daemon, pull(daemon, mock))
    asked = [each.headers.get("Range") for each in mock.requests_for(noisy)]
    assert asked == [None, *["bytes=300000-"] * 3, f"bytes={600_000 if ranges else 300_000}-"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("changed layer", "it has the wrong digest"),
        ("short layer", "truncated"),
        ("long layer", "longer than"),
        ("changed manifest", "the manifest has the wrong digest"),
        ("changed config", "the configuration has the wrong digest"),
        ("huge manifest", "over the limit of 4 MiB"),
        ("huge layer", "an image may be 64 GiB"),
        ("failing", "status 500"),
        ("loop", "redirects more than"),
        ("other scheme", "not an HTTP address"),
        ("escapes", "\\x1b"),
    ],
)
def test_a_faulty_registry_changes_nothing(daemon, mock, layout, noisy, canary, fault, words):
    manifest, stored = layout.tags["1"], layout.blobs[noisy["digest"]]
    config = layout.read(manifest)["config"]
    contents = {
        "changed layer": (noisy, stored[:4] + b"\1" + stored[5:]),
        "short layer": (noisy, stored[:-1]),
        "long layer": (noisy, stored + b"\0"),
        "changed manifest": (manifest, layout.blobs[manifest["digest"]] + b" "),
        "changed config": (config, layout.blobs[config["digest"]] + b" "),
        "huge manifest": (manifest, b" " * (5 * MIB)),
    }
    replies = {
        "failing": (500,),
        "loop": (307, b"", {"Location": "/again"}),
        "other scheme": (307, b"", {"Location": f"file://{canary.file}"}),
        "escapes": (404, json.dumps({"errors": [{"message": "\x1b[2J\n"}]}).encode()),
    }
    if fault in contents:
        layout.overwrite(*contents[fault])
    elif fault in replies:
        mock.interfere = lambda exchange: exchange.reply(*replies[fault])
    else:
        huge = layout.read(manifest) | {"layers": [noisy | {"size": 1 << 40}]}
        layout.tag(layout.store(huge, "manifest.v1+json"))
    before = stored_state(daemon)
    pull(daemon, mock).assert_refused(f"cannot pull {mock.host}/app:1", words)
    assert stored_state(daemon) == before


def stall_on(mock, blob):
    def interfere(exchange):
        if exchange.path.endswith(blob["digest"]):
            mock.released.wait()

    mock.interfere = interfere


@pytest.mark.parametrize("ending", ["interrupt", "crash", "shutdown"])
def test_an_interrupted_pull_leaves_nothing(new_daemon, mock, noisy, ending):
    daemon = new_daemon({"runtime.container.pool": 0}).serve()
    daemon.host.run("true").ok()
    before = stored_state(daemon)
    stall_on(mock, noisy)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    client = daemon.spawn("image", "pull", f"{mock.host}/app:1", **pipes)
    eventually(lambda: mock.requests_for(noisy), "the layer's download")
    (puller,) = pullers(daemon)
    assert puller.status("Uid").split() == ["65534"] * 4
    daemon.host.run("true").ok()

    if ending == "interrupt":
        client.send_signal(signal.SIGINT)
        assert finish(client).status == 130
    else:
        getattr(daemon, ending)()
        finish(client).assert_refused()
        daemon.serve()
    eventually(lambda: not puller.is_alive(), "the download to end")
    assert stored_state(daemon) == before
    mock.released.set()
    assert_whole(daemon, pull(daemon, mock))


def test_pulling_again_fetches_only_what_changed(daemon, mock, layout, noisy):
    assert pull(daemon, mock).text == pull(daemon, mock).text
    assert len(mock.requests_for(noisy)) == 1
    moved = layout.tag(layout.image(layer(member("new")), layer(member("new"))))
    assert json.loads(pull(daemon, mock).text)["digest"] == moved["digest"]


def test_a_terminal_gets_a_progress_bar(daemon, mock, noisy):
    shown = daemon.on_terminal("image", "pull", f"{mock.host}/app:1")
    assert b"\rdownloading [" in shown and b"#] 1 MiB of 1 MiB" in shown
    daemon.cli("image", "prune").ok()
    assert pull(daemon, mock).ok().stderr == b""


def test_jobs_share_one_pull_on_first_use(new_daemon, mock, layout, greeter, tmp_path):
    write_tree(tmp_path, {"auth.json": json.dumps({"auths": {mock.host: {"auth": AUTH}}})})
    daemon = new_daemon({"images.auth_file": str(tmp_path / "auth.json")}).serve()
    demand_tokens(mock, has_password)
    body = {"image": f"{mock.host}/app:1"}
    with ThreadPoolExecutor() as threads:
        jobs = list(threads.map(lambda _: daemon.api.post("/v1/jobs?wait=true", body), range(4)))
    assert {(job["outcome"], job["record"]["image_digest"]) for job in jobs} == {
        ("succeeded", greeter["digest"])
    }
    assert len(mock.requests_for(layout.read(greeter)["layers"][0])) == 1

    mock.requests.clear()
    assert Runner(daemon, **body).run().text == "hello\n"
    assert mock.requests == []
    absent = {"image": f"{mock.host}/app:2"}
    daemon.api.request("POST", "/v1/jobs", absent).assert_error(404, "not_found", "cannot pull")


def test_the_operator_can_forbid_pulling_on_first_use(new_daemon, mock, greeter):
    config = {"images.pull_on_first_use": False, "images.plain_http": [mock.host]}
    daemon = new_daemon(config).serve()
    box = Runner(daemon, image=f"{mock.host}/app:1")
    box.run().assert_refused("there is no image", "pull_on_first_use")
    daemon.api.request("POST", "/v1/jobs", box.defaults).assert_error(404, "not_found", "no image")
    assert mock.requests == []
    pull(daemon, mock).ok()
    assert box.run().text == "hello\n"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "reference is required"),
        ({"reference": "HOST/Capital"}, "lower-case"),
        ({"reference": "HOST/a", "name": "host"}, "reserved"),
        ({"reference": "HOST/a", "pasword": ""}, "'password'"),
        ({"reference": "HOST/a", "password": 1}, "must be a string"),
    ],
)
def test_a_malformed_request(daemon, mock, body, words):
    text = json.dumps(body).replace("HOST", mock.host).encode()
    daemon.api.request("POST", "/v1/images/pull", text).assert_error(400, "invalid", words)
    assert mock.requests == []
