"""`bulkhead session cp`."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import MIB, read_tree, write_tree

in_a_container = pytest.mark.runtimes("container")


@pytest.fixture
def cp(session, tmp_path):
    """Copies from a temporary folder. A path that starts with a colon is in the session."""

    def copy(*words):
        words = [session.id + word if word.startswith(":") else word for word in words]
        return session.client.cli("session", "cp", *words, cwd=tmp_path)

    return copy


def test_a_tree_goes_in_and_comes_back(session, cp, project, out):
    files = {
        "run": b"#!/bin/sh\necho ran",
        "a b/é%41?": os.urandom(MIB),
        "caf\udce9": b"",
        "-x": b"-",
    }
    write_tree(project, files)
    (project / "run").chmod(0o755)
    (project / "empty").mkdir()
    (project / "link").symlink_to("run")
    assert cp("project", ":").ok().stderr == b""
    assert session.sh("project/link; readlink project/link") == "ran\nrun\n"

    assert b"'project/link' is a symlink" in cp(":project", "out").ok().stderr
    assert {name: (out / name).read_bytes() for name in files} == files
    assert (out / "empty").is_dir() and not os.path.lexists(out / "link")
    assert os.access(out / "run", os.X_OK) and not os.access(out / "-x", os.X_OK)


@in_a_container
def test_the_destination_is_chosen_as_docker_does(session, cp, project, out):
    write_tree(project, {"file": "text"})
    session.sh("mkdir into")
    for source, destination in [
        ("project/file", "renamed"),
        ("project/file", "renamed"),
        ("project/file", "into"),
        ("project", "new"),
        ("project/", "into/"),
        ("project/.", "/scratch"),
    ]:
        cp(source, f":{destination}").ok()
    expected = ["file", "into/file", "into/project/file", "new/file", "renamed"]
    assert session.sh("find * -type f | sort").split() == expected
    cp("project", ":renamed").assert_refused("folder onto")
    cp("project/file", ":absent/").assert_refused("no folder")

    (out / "into").mkdir(parents=True)
    for source, destination in [
        ("file", "renamed"),
        ("file", "renamed"),
        ("/scratch/file", "into"),
        ("new", "new"),
        ("into/project/", "into/"),
        ("new/.", ""),
    ]:
        cp(f":{source}", f"out/{destination}").ok()
    assert read_tree(out) == dict.fromkeys(expected, "text")
    cp(":new", "out/renamed").assert_refused("folder onto")
    cp(":file", "out/absent/").assert_refused("no folder")


@in_a_container
def test_only_plain_files_and_folders_come_out(session, cp, out, canary):
    session.sh(
        f"""mkdir tree; cd tree; echo plain >plain; echo x >setid; chmod 6777 setid; mkfifo pipe
        ln -s {canary.folder} folder; ln -s /etc/passwd "$(printf 'link\\033[2J')" """
    )
    done = cp(":tree", "out").ok()
    assert sorted(os.listdir(out)) == ["plain", "setid"]
    assert (out / "setid").stat().st_mode & 0o7022 == 0
    assert done.stderr.count(b"skipped") == 3 and b"\x1b" not in done.stderr
    cp(":tree/pipe", "out").assert_refused("neither")
    session.sh("ln -s tree/plain link")
    cp(":link", "out").assert_refused("-L")
    cp("-L", ":link", "out").ok()
    assert (out / "link").read_text() == "plain\n" and not (out / "link").is_symlink()
    canary.assert_untouched()


@in_a_container
def test_nothing_is_written_through_a_local_link(session, cp, out, canary):
    session.sh("mkdir -p one two/sub; echo new >one/file; echo >two/sub/canary")
    out.mkdir()
    (out / "file").symlink_to(canary.file)
    (out / "sub").symlink_to(canary.folder)
    cp(":one/file", "out/file").assert_refused("neither")
    cp(":two/.", "out").assert_refused("symlink")
    cp(":two/sub", "out").assert_refused("symlink")
    cp(":one/.", "out").ok()
    assert (out / "file").read_text() == "new\n"
    canary.assert_untouched()


@in_a_container
def test_no_repository_is_made_or_changed(session, cp, project, out):
    write_tree(project, {".git/config": "mine"})
    session.sh("mkdir .git .GIT; printf theirs | tee .git/config >.GIT/config; printf new >file")
    assert b"repository" in cp(":.", "project").ok().stderr
    assert read_tree(project) == {".git/config": "mine", "file": "new"}
    cp(":.", "out").ok()
    assert read_tree(out) == {"file": "new"}


@in_a_container
def test_what_comes_out_is_bounded(session, cp, out):
    session.sh("truncate -s 100G sparse; mkdir many; cd many; seq 1000 | tee a b >c")
    cp(":sparse", "out").assert_refused("--max-output")
    cp("--max-output", "10", ":/proc/self/status", "out").assert_refused("--max-output")
    assert not out.exists()
    cp("--max-files", "2", ":many", "out").assert_refused("--max-files")
    cp("--max-output", "10k", ":many", "out").assert_refused("--max-output")
    cp("--max-files", "3", "--max-output", "12k", ":many", "out").ok()


@in_a_container
def test_cp_refuses_by_name(session, cp, project):
    write_tree(project, {"file": "text"})
    cp("project", "other").assert_refused("ID:PATH")
    cp(":a", ":b").assert_refused("ID:PATH")
    cp(":a", "-").assert_refused("tar")
    cp("absent", ":").assert_refused("absent")
    cp(":absent", ".").assert_refused("absent")
    cp("project", "nosession:").assert_refused("nosession")
    cp("project/file", ":/etc").assert_refused("/etc/file")
    cp("-u", "root", "project/file", ":/etc").ok()
    assert session.sh("stat -c %U /etc/file") == "root\n"


class LyingServer(BaseHTTPRequestHandler):
    """Stands in for a sandbox whose agent says what it likes: a folder with one entry."""

    def do_GET(self):
        answers = {"stat": {"type": "folder"}, "list": {"entries": [self.server.entry]}}
        action = self.path.partition("?")[0].rpartition("/")[2]
        body = json.dumps(answers.get(action, "bytes")).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_names_from_the_sandbox_cannot_lead_out_of_the_destination(daemon, out, canary):
    def copy(**entry):
        with HTTPServer(("127.0.0.1", 0), LyingServer) as server:
            server.entry = {"type": "file", "mode": "644"} | entry
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                url = f"http://127.0.0.1:{server.server_port}"
                return daemon.cli("session", "cp", "s:/d", out, env={"BULKHEAD_URL": url})
            finally:
                server.shutdown()

    for path in ("/d/..", "/d/.", "/d/", "", "/d/a\0b"):
        copy(path=path).assert_refused("no file's name")
    copy(path="/d/x", path_hex=b"..".hex(), type="folder").assert_refused("no file's name")
    for path in (str(canary.file), "/d/../outside/canary"):
        copy(path=path).ok()
    assert read_tree(out) == {"d/canary": '"bytes"'}
    copy(path="/d/again", type="folder").assert_refused("folders deep")
    canary.assert_untouched()
