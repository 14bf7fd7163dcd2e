"""`image build`."""

import signal
import subprocess

import pytest

from support import eventually
from support.api import Job
from support.cli import Runner, finish, flags
from support.oci import describe_tree, layer, member, stored_state, tree_of
from support.rootless import user_daemon

FILES = ["deleted", "emptied/old", "renamed/file", "moved/deep/file", "kept/file", "to-file/old"]
CHANGES = [
    "rm /deleted; rm -r /emptied /to-file; mkdir /emptied; echo >/emptied/new; echo >/to-file",
    "mv /renamed /new-name; mv /moved/deep /kept/deep; echo >/kept/deep/more",
    'echo "it\'s $A $B $(id -u) $PWD" >/made; ln /made /linked; echo >/tmp/a; echo >/scratch/a',
]
EXPECTED = {
    *("emptied", "emptied/new", "to-file", "new-name", "new-name/file", "moved", "made", "linked"),
    *("kept", "kept/file", "kept/deep", "kept/deep/file", "kept/deep/more"),
}


@pytest.fixture
def source(layout, tools):
    config = {"Env": ["A=base"], "User": "500", "Cmd": ["cat", "/made"]}
    layout.tag(layout.image(tools, layer(*map(member, FILES)), **config))
    return layout.path


def build(daemon, name="built", **options):
    return daemon.cli("image", "build", name, *flags(**{"from": "base"} | options))


def own_files(daemon, name):
    tree = describe_tree(tree_of(daemon, daemon.report("image", "show", name)))
    return {path: tree[path] for path in tree if not path.startswith(("bin", "lib", "."))}


def test_a_build_keeps_what_its_commands_changed(daemon, source, runtime):
    daemon.cli("image", "import", source, "base").ok()
    base = own_files(daemon, "base")
    run = [*CHANGES, "chown 12:34 /made; echo said"]
    done = build(daemon, run=run, env="B=build", runtime=runtime).ok()
    assert done.stderr == b"said\n"
    assert own_files(daemon, "base") == base
    daemon.cli("image", "remove", "base").ok()

    built = own_files(daemon, "built")
    assert built.keys() == EXPECTED
    assert (built["made"][1], built["made"][-1]) == ((12, 34), {"made", "linked"})
    box = Runner(daemon, image="built")
    assert box.run().text == "it's base build 0 /\n"
    assert box.sh("echo $A $B $(id -u)").text == "base build 500\n"


def test_a_build_without_root_on_the_host(source):
    with user_daemon({"runtime.container.pool": 0}) as daemon:
        daemon.serve().cli("image", "import", source, "base").ok()
        build(daemon, run=CHANGES).ok()
        assert own_files(daemon, "built").keys() == EXPECTED


def test_the_digest_covers_files_and_variables(daemon, source):
    daemon.cli("image", "import", source, "base").ok()
    orders = [("echo 1 >/a", "B=1"), ("echo 1 >/a", "B=1"), ("echo 2 >/a", "B=1")]
    orders.append(("echo 1 >/a", "B=2"))
    digests = [build(daemon, run=run, env=env).text.split()[-1] for run, env in orders]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


def test_a_build_may_remove_the_shell(daemon, source):
    daemon.cli("image", "import", source, "base").ok()
    build(daemon, "base", run="echo small >/made; rm /bin/sh").ok()
    assert Runner(daemon, image="base").run().text == "small\n"


def test_a_failed_build_changes_nothing(daemon, source):
    daemon.cli("image", "import", source, "base").ok()
    before = stored_state(daemon)
    failed = build(daemon, run=["echo >/a", "exit 7", "echo never"])
    failed.assert_refused("a command exited with 7", status=7)
    build(daemon, run="sleep 600", timeout="100ms").assert_refused("timed out", status=124)
    build(daemon).assert_refused("--run")
    build(daemon, "Bad", run="true").assert_refused("lower-case")
    build(daemon, run="true", memory="much").assert_refused("--memory")
    build(daemon, run="true", **{"from": "absent"}).assert_refused("there is no image 'absent'")
    build(daemon, run="true", **{"from": "host"}).assert_refused("'host'")
    body = {"name": "built", "from": "base", "run": ["true"], "evn": {}}
    daemon.api.request("POST", "/v1/images/build", body).assert_error(400, "invalid", "'evn'")
    assert stored_state(daemon) == before


def test_an_interrupted_build_stops_its_job(daemon, source):
    daemon.cli("image", "import", source, "base").ok()
    before = stored_state(daemon)
    command = ["image", "build", "stopped", "--from", "base", "--run", "echo ready; sleep 600"]
    client = daemon.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    jobs = eventually(lambda: daemon.api.get("/v1/jobs?label=image-build=stopped")["jobs"], "a job")
    job = Job(daemon.api, jobs[0]["id"]).await_log("ready", "stream=prepare")
    daemon.cli("image", "remove", "base").assert_refused("in use")
    client.send_signal(signal.SIGINT)
    assert finish(client).status == 130
    assert job.wait()["outcome"] == "cancelled"
    assert stored_state(daemon) == before
