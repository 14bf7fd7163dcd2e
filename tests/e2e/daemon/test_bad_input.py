"""Bad input gets one sentence and the documented status, and leaves nothing behind."""

import gzip
import os
import random
import subprocess
import tarfile

import pytest

from support import MIB, archives, write_tree
from support.archives import entry, tar

NOISE = random.Random(1).randbytes(200_000)
WHOLE = tar(("first", b"1"), ("second", NOISE))
ZIP = archives.windows_zip({"first": b"1", "second": NOISE})

BROKEN = {
    "noise.tar": NOISE,
    "noise.zip": NOISE,
    "cut.tar": WHOLE[:100_000],
    "cut.tar.gz": gzip.compress(WHOLE)[:100_000],
    "cut.zip": ZIP[:100_000],
    "flipped.zip": ZIP[:100_000] + bytes([ZIP[100_000] ^ 1]) + ZIP[100_001:],
}


@pytest.fixture
def strict(new_daemon):
    """A daemon with low limits on input, which must end up holding nothing."""
    config = {"storage.max_input": "1m", "storage.max_input_files": 50}
    daemon = new_daemon(config).serve()
    yield daemon
    daemon.assert_idle()


def stored_inputs(daemon):
    return list(daemon.state.glob("tenants/*/inputs/*"))


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("frobnicate", "frobnicate"),
        ("run", "command"),
        ("run --memory", "--memory"),
        ("run --memroy 1g -- true", "--memory"),
        ("run --memory lots -- true", "lots"),
        ("run --memory 1k -- true", "--memory"),
        ("run --memory 60t -- true", "memory"),
        ("run --cpus 0 -- true", "--cpus"),
        ("run --cpus 65 -- true", "64"),
        ("run --pids many -- true", "--pids"),
        ("run --timeout soon -- true", "soon"),
        ("run --publish sometimes -- true", "sometimes"),
        ("run --label bare -- true", "bare"),
        ("run --prepare-input x -- true", "--prepare"),
        ("run --collect ../x -- true", ".."),
        ("run --image absent -- true", "absent"),
        ("run --user nobody-here -- true", "nobody-here"),
        ("run --runtime chroot -- true", "chroot"),
        ("run --input /no/such/project -- true", "/no/such/project"),
        ("image import /no/such/root name", "/no/such/root"),
    ],
)
def test_a_bad_command_line(strict, arguments, word):
    strict.cli(*arguments.split()).assert_refused(word)


def test_a_class_that_cannot_be_had_is_not_swapped_for_a_weaker_one(strict):
    """Promise 3. No version runs `host` in a microVM."""
    strict.host.run("echo", "ran", runtime="microvm").assert_refused("microvm")


def test_an_output_folder_that_is_a_file_is_left_alone(strict, out):
    out.write_text("mine")
    strict.host.run("touch", "/output/file", output=out).assert_refused(str(out))
    assert out.read_text() == "mine"


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_archive(strict, tmp_path, name):
    write_tree(tmp_path, {name: BROKEN[name], "whole.tar": WHOLE})
    strict.host.run("ls", input=tmp_path / name).assert_refused()
    strict.cli("image", "import", tmp_path / name, "broken").assert_refused()
    strict.api.request("POST", "/v1/inputs", BROKEN[name]).assert_error(400, "invalid")
    assert stored_inputs(strict) == []
    assert "broken" not in [image["name"] for image in strict.api.get("/v1/images")["images"]]
    assert strict.host.run("ls", input=tmp_path / "whole.tar").text == "first\nsecond\n"


def test_an_upload_that_breaks_off(strict):
    with strict.api.connect() as connection:
        connection.sendall(b"POST /v1/inputs HTTP/1.1\r\nContent-Length: 500000\r\n\r\n" + WHOLE)
        strict.api.get("/v1/usage")
    strict.assert_idle()
    assert stored_inputs(strict) == []


def hostile_archives(canary):
    climb = "../" * 30 + str(canary.file).lstrip("/")
    return {
        "dots": tar((climb, b"x")),
        "dots in a zip": archives.windows_zip({climb.replace("/", "\\"): b"x"}),
        "absolute": tar((str(canary.file), b"x")),
        "through a symlink": tar(entry("a", tarfile.SYMTYPE, canary.folder), ("a/canary", b"x")),
        "hard link": tar(entry("a", tarfile.LNKTYPE, canary.file), ("a", b"x")),
        "hard link with dots": tar(entry("a", tarfile.LNKTYPE, climb), ("a", b"x")),
    }


def test_an_archive_that_points_outside_is_refused(strict, canary):
    """Fault: unpacking followed a name or a link onto the host."""
    for name, archive in hostile_archives(canary).items():
        assert strict.api.request("POST", "/v1/inputs", archive).status == 400, name
    assert stored_inputs(strict) == []
    canary.assert_untouched()


def test_an_image_that_points_outside_changes_nothing_there(strict, canary):
    for name, archive in hostile_archives(canary).items():
        assert strict.api.request("POST", "/v1/images?name=a", archive).status in (200, 400), name
    canary.assert_untouched()


def test_a_folders_symlink_brings_no_host_file_along(strict, project, canary):
    """Promise 2."""
    write_tree(project, {"own": "own text"})
    (project / "file").symlink_to(canary.file)
    (project / "folder").symlink_to(canary.folder)
    done = strict.host.sh("cat own file folder/canary", input=project)
    assert (done.ending, done.stdout) == (("failed", 1), b"own text")
    canary.assert_untouched()


def test_a_fifo_in_a_folder_does_not_stall_the_call(strict, project):
    write_tree(project, {"file": ""})
    os.mkfifo(project / "pipe")
    done = strict.host.run("ls", input=project)
    if done.status == 0:
        assert done.text == "file\n"
    else:
        done.assert_refused("pipe")


@pytest.mark.parametrize(
    ("over", "within"),
    [
        ([(f"f{n}", b"") for n in range(51)], [(f"f{n}", b"") for n in range(40)]),
        ([("file", bytes(MIB + 1))], [("file", bytes(MIB // 2))]),
        (
            [("a", bytes(MIB // 2)), *(entry(name, tarfile.LNKTYPE, "a") for name in "bc")],
            [("a", bytes(MIB // 4)), *(entry(name, tarfile.LNKTYPE, "a") for name in "bc")],
        ),
    ],
    ids=["count", "size", "hard links"],
)
def test_an_archive_past_a_limit(strict, over, within):
    """Promise 4. Compressed, each is small, so the limit has to hold while unpacking."""
    response = strict.api.request("POST", "/v1/inputs", gzip.compress(tar(*over)))
    response.assert_error(413, "too_large")
    assert stored_inputs(strict) == []
    strict.api.post("/v1/inputs", gzip.compress(tar(*within)))
    assert len(stored_inputs(strict)) == 1


def test_a_folder_past_a_limit(strict, project):
    write_tree(project, {"small": "", "large": bytes(8 * MIB)})
    strict.host.run("ls", input=project).assert_refused("1 MiB")
    assert strict.host.run("ls", input=project, exclude="large").text == "small\n"


def test_an_archive_that_is_too_deep(unpooled):
    response = unpooled.api.request("POST", "/v1/inputs", tar(("d/" * 1500 + "file", b"")))
    response.assert_error(413, "too_large", "depth")
    unpooled.api.post("/v1/inputs", tar(("d/" * 20 + "file", b"")))
    unpooled.assert_idle()


def test_an_archive_that_expands_too_much(new_daemon, project):
    daemon = new_daemon({"storage.max_input": "8g"}).serve()

    def upload_zeros(size):
        command = f"truncate -s {size} zeros && tar --zstd -cf - zeros"
        archive = subprocess.check_output(command, shell=True, cwd=project)
        return daemon.api.request("POST", "/v1/inputs", archive)

    upload_zeros("1G").assert_error(413, "too_large", "expansion")
    upload_zeros("1M").ok()
    daemon.assert_idle()
