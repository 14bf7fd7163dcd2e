"""What an image's configuration means for its jobs, and how long an image is kept."""

import pytest

from support import compile_static, eventually
from support.cli import Runner
from support.oci import folder, layer, member, stored_state, tree_of

ACCOUNTS = layer(
    member("etc/passwd", b"root:x:0:0::/root:/bin/sh\napp:x:500:600::/srv:/bin/sh\n"),
    member("etc/group", b"root:x:0:\napp:x:600:\nextra:x:700:app\n"),
    folder("srv", uid=500),
    member("srv/deleted"),
)


@pytest.fixture
def add(daemon, layout, tools):
    """Imports an image that has a shell, and returns it as the API describes it."""

    def add(*layers, name="app", to=daemon, **config):
        layout.tag(layout.image(tools, *layers, **config))
        return to.report("image", "import", layout.path, name)

    return add


def test_one_image_serves_every_class(daemon, add, runtime):
    """Fault 11: the image's variables reach the command, and the job's apply over them."""
    script = 'echo "$A $B $PWD $0"; id; ls /srv'
    image = add(
        ACCOUNTS,
        layer(member("srv/.wh.deleted"), member("srv/added")),
        Env=["A=image", "B=image", "PATH=/bin"],
        WorkingDir="/srv",
        User="app",
        Entrypoint=["sh", "-c", script],
        Cmd=["argument"],
    )
    done = Runner(daemon, image="app", runtime=runtime).run(e="B=job")
    assert done.text.splitlines() == [
        "image job /srv argument",
        "uid=500(app) gid=600(app) groups=600(app),700(extra)",
        "added",
    ]
    assert done.result["record"]["image_digest"] == image["digest"]
    assert done.result["steps"][0]["command"] == ["sh", "-c", script, "argument"]


def test_variables_reach_every_step(daemon, add):
    """Fault 11."""
    add(Env=["A=image", "LANG=de_DE"])
    box = Runner(daemon, image="app")
    done = box.sh("cat made; echo $LANG", prepare="echo $A >made", step="echo step $A")
    assert done.text == "step image\nimage\nde_DE\n"


def test_a_command_replaces_the_entrypoint_too(daemon, add):
    add(Entrypoint=["sh", "-c", "echo own"])
    assert Runner(daemon, image="app").sh("echo given").text == "given\n"
    job = daemon.api.post("/v1/jobs?wait=true", {"image": "app"})
    assert job["steps"][0]["command"] == ["sh", "-c", "echo own"]
    add()
    Runner(daemon, image="app").run().assert_refused("command is required", "'app'")


def test_the_working_folder_is_the_images_only_without_input(daemon, add, project):
    add(WorkingDir="/not/there")
    box = Runner(daemon, image="app")
    assert box.sh("pwd").text == "/not/there\n"
    assert box.sh("pwd", input=project).text == "/scratch\n"
    assert box.sh("pwd", workdir="/tmp").text == "/tmp\n"


@pytest.mark.parametrize(
    ("user", "ids"), [("", "1000 1000"), ("root", "0 0"), ("123:45", "123 45"), ("500", "500 600")]
)
def test_the_user_is_the_images(daemon, add, user, ids):
    add(ACCOUNTS, User=user)
    box = Runner(daemon, image="app")
    assert box.sh("echo $(id -u) $(id -g)").text == ids + "\n"
    assert box.run("id", "-u", user="77").text == "77\n"


def test_an_image_whose_user_does_not_exist(daemon, add):
    add(User="ghost")
    Runner(daemon, image="app").run("id").assert_refused("the image's own user", "'ghost'")
    Runner(daemon, image="app").run("id", user="user").ok()


def test_an_image_of_one_program(daemon, layout, runtime, tmp_path):
    """No shell, no /etc/passwd and no folder at all."""
    compile_static("hello", tmp_path / "hello")
    program = member("hello", (tmp_path / "hello").read_bytes(), mode=0o755)
    layout.tag(layout.image(layer(program), Cmd=["/hello"], User="65532"))
    daemon.cli("image", "import", layout.path, "bare").ok()
    assert Runner(daemon, image="bare", runtime=runtime).run().text == "hello\n"


def test_a_queued_job_keeps_its_image_across_a_new_import_and_a_crash(new_daemon, add):
    daemon = new_daemon({"capacity.cpus": 1, "runtime.container.pool": 0}).serve()
    first = add(layer(member("version", b"first\n")), to=daemon, Env=["A=first"])
    box = Runner(daemon, image="app")
    box.hold()
    queued = box.submit("cat /version; echo $A")
    second = add(layer(member("version", b"second\n")), to=daemon, Env=["A=second"])
    daemon.crash()
    stray = daemon.folder / "images" / ("0" * 64 + ".json")
    stray.write_text("left by a crash before its tree came")
    daemon.serve()
    assert queued.wait()["record"]["image_digest"] == first["digest"]
    assert queued.log() == b"first\nfirst\n"
    assert box.sh("cat /version; echo $A").text == "second\nsecond\n"
    kept = [tree_of(daemon, second), tree_of(daemon, second).with_suffix(".json")]
    eventually(lambda: sorted(stray.parent.iterdir()) == kept, "the first image to go")


def test_an_image_in_use_is_neither_removed_nor_pruned(daemon, add):
    empty = stored_state(daemon)
    add(name="alias")
    add(name="team/app:1")
    add(layer(member("other")), name="idle")
    job = Runner(daemon, image="team/app:1").hold()
    assert daemon.report("image", "show", "team/app:1")["in_use"]
    assert daemon.report("image", "prune")["images"] == []
    assert [each["name"] for each in daemon.report("image", "prune", "--all")["images"]] == ["idle"]
    daemon.cli("image", "remove", "alias").ok()
    daemon.cli("image", "remove", "team/app:1").assert_refused("in use")
    daemon.api.request("DELETE", "/v1/images/team/app:1").assert_error(409, "conflict")

    job.cancel()
    daemon.cli("image", "remove", "team/app:1").ok()
    daemon.cli("image", "remove", "team/app:1").assert_refused("there is no image")
    assert stored_state(daemon) == empty


def test_show_gives_the_configuration_escaped(daemon, add):
    add(Env=["A=\x1b[31m"], User="app")
    assert daemon.report("image", "show", "app")["config"]["Env"] == ["A=\x1b[31m"]
    assert "A=\\x1b[31m" in daemon.cli("image", "show", "app").text
    daemon.cli("image", "remove", "host").assert_refused("'host'")
