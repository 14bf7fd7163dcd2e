"""The `host` image: the machine's /usr and nothing else of it."""

import os
from pathlib import Path

import pytest

from support import RANDOM_LINE, unique, write_tree
from support.cli import Runner
from support.examples import run_example


@pytest.fixture(params=["container", "gvisor"])
def on_host(daemon, request):
    """Each class that can use the image."""
    return Runner(daemon, image="host", runtime=request.param)


def test_it_is_the_default(daemon):
    record = Runner(daemon).run("/bin/true").ok().result["record"]
    assert (record["image"], record["runtime"]) == ("host", "container")
    assert record["image_digest"].startswith("sha256:")


def test_gcc_and_make(on_host, project):
    source = '#include <stdio.h>\nint main(void) { return puts("built") < 0; }\n'
    write_tree(project, {"main.c": source, "Makefile": "main: main.c\n\tgcc -o $@ $<\n"})
    assert on_host.run("./main", step="make -s -j2", input=project).text == "built\n"


def test_node(on_host):
    source = """
const { Worker } = require("worker_threads");
new Worker("require('worker_threads').parentPort.postMessage(6 * 7)", { eval: true })
  .on("message", async (answer) => {
    await require("fs/promises").writeFile("answer", String(answer));
    console.log(require("child_process").execSync("cat answer").toString());
  });"""
    assert on_host.run("node", "-e", source).text == "42\n"


def test_git_commits_under_a_made_up_identity(on_host):
    script = "git init -q . && git commit -q --allow-empty -m first && git log --format=%s"
    assert on_host.sh(script).text == "first\n"


def test_the_example_runs_from_the_pool(daemon, out):
    daemon.await_full_pools()
    assert run_example(Runner(daemon), "reconcile", out)["record"]["pooled"]
    assert "mismatch" in (out / "report.csv").read_text()


def test_usr_is_the_hosts_and_read_only(on_host):
    assert on_host.run("cat", "/usr/lib/os-release").text == Path("/usr/lib/os-release").read_text()
    planted = f"/usr/{unique()}"
    assert on_host.run("touch", planted, user="root").ending == ("failed", 1)
    assert not os.path.exists(planted)
    on_host.run("touch", "/etc/planted", user="root").ok()


def test_nothing_else_of_the_host_is_there(on_host):
    """Promise 2."""
    absent = ["/etc/shadow", "/etc/apt", "/etc/ssl/private", "/var/lib/dpkg", "/var/log/dpkg.log"]
    present = ["/etc/alternatives", "/etc/ssl/certs/ca-certificates.crt", "/etc/ld.so.cache"]
    script = f"for path in {' '.join(absent + present)}; do test -e $path && echo $path; done"
    assert on_host.sh(script, user="root").text.split() == present
    users = on_host.run("cut", "-d:", "-f1", "/etc/passwd").text.split()
    assert {"root", "user"} <= set(users) <= {"root", "user", "nobody"}


def test_the_image_is_in_the_dependency_caches_key(container):
    step = f"{RANDOM_LINE} >stamp # {unique()}"
    runs = [
        container.run("cat", "stamp", prepare=step, image=name) for name in ("base", "host") * 2
    ]
    assert [done.ok().result["prepare"]["cached"] for done in runs] == [False, False, True, True]
    assert runs[0].text == runs[2].text != runs[1].text == runs[3].text
