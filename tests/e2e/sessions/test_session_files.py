"""A session's files, over HTTP."""

import json
import os

import pytest

from support import MIB, eventually


def test_files_are_written_read_listed_moved_and_removed(session):
    content = os.urandom(MIB + 1)
    written = session.write("a/b/data é?&", content, mode="750")
    assert written["path"] == "/scratch/a/b/data é?&"
    assert (written["type"], written["size"], written["mode"]) == ("file", len(content), "750")
    assert session.sh("stat -c '%U %a %s' a/b/*") == f"user 750 {len(content)}\n"
    assert session.read("/scratch/a/b/data é?&") == content

    session.sh("ln -s b a/link; mkfifo a/pipe; : >a/empty")
    assert session.read("a/empty") == b""
    types = {each["path"]: each["type"] for each in session.entries("a")}
    assert types == {
        "/scratch/a/b": "folder",
        "/scratch/a/empty": "file",
        "/scratch/a/link": "symlink",
        "/scratch/a/pipe": "other",
    }
    assert [each["path"] for each in session.entries("a", depth=3)][1] == written["path"]
    link = session.file("GET", "a/link", "/stat").ok().json()
    assert (link["target"], link["target_type"]) == ("/scratch/a/b", "folder")

    assert session.file("POST", "~/new/deep", "/folder").ok().json()["type"] == "folder"
    session.file("POST", "~/new/deep", "/folder").assert_error(409, "conflict")
    session.file("POST", "a/b", "/move", to="~/new/moved").ok()
    session.file("DELETE", "a").ok()
    assert session.sh("ls /scratch; ls ~/new") == "deep\nmoved\n"
    session.file("GET", "a/empty").assert_error(404, "not_found", "a/empty")


def test_files_are_reached_with_the_users_rights_and_only_inside(session, canary):
    session.write("/etc/secret", b"root's", user="root", mode="600")
    session.file("GET", "/etc/secret").assert_error(403, "forbidden")
    session.file("PUT", "/etc/secret", body=b"x").assert_error(403, "forbidden")
    assert session.read("/etc/secret", user="root") == b"root's"

    session.sh(f"ln -s {canary.file} link; ln -s /etc/passwd inside")
    assert b"user:" in session.read("inside")
    for path in ("link", f"../../../..{canary.file}"):
        session.file("GET", path).assert_error(404, "not_found")
        session.file("PUT", path, body=b"x")
        session.file("DELETE", path)
    canary.assert_untouched()


def test_a_folder_is_watched(session):
    session.sh("mkdir -p watched/old")
    with session.api.stream("GET", session.file_route("watched", "/watch", recursive=1)) as stream:

        def until(event, path):
            while (line := json.loads(stream.readline())).get("path") != path or (
                line["event"] != event
            ):
                assert "error" not in line
            return line

        assert json.loads(stream.readline())["event"] == "watching"
        session.sh("echo text >watched/old/file")
        assert until("created", "old/file")["entry"]["type"] == "file"
        until("written", "old/file")
        session.sh("mv watched/old/file watched/name; rm watched/name")
        until("renamed", "old/file")
        until("removed", "name")
        session.delete()
        assert "error" in json.loads(stream.read().splitlines()[-1])


@pytest.mark.runtimes("container")
def test_dropped_transfers_leave_no_process(session):
    def processes():
        return int(session.sh("ls -d /proc/[0-9]* | wc -l"))

    session.sh("truncate -s 1G big")
    before = processes()
    with (
        session.api.stream("GET", session.file_route(".", "/watch")),
        session.api.stream("GET", session.file_route("big")),
        session.api.send("PUT", session.file_route("part"), b"x", {"Content-Length": "9"}),
    ):
        eventually(lambda: processes() >= before + 3, "the three to be under way")
    eventually(lambda: processes() <= before, "the three to end")


@pytest.mark.runtimes("container")
def test_a_file_is_never_served_as_a_page(session):
    session.write("page.html", b"<script>1</script>")
    headers = session.file("GET", "page.html").ok().headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Content-Disposition"] == "attachment"


@pytest.mark.runtimes("container")
def test_a_name_that_is_not_utf8_can_be_read_back(session):
    session.write(b"caf\xe9", b"text")
    (entry,) = session.entries(".")
    assert entry["path"] == "/scratch/caf\ufffd"
    assert session.read(bytes.fromhex(entry["path_hex"])) == b"text"


def test_a_write_past_the_disk_limit_is_refused(new_session):
    session = new_session(limits={"disk": "16m"})
    session.file("PUT", "big", body=bytes(20 * MIB)).assert_error(507, "no_space")
    session.file("DELETE", "big").ok()
    assert session.write("small", bytes(MIB))["size"] == MIB


@pytest.mark.runtimes("container")
def test_bad_file_requests_name_their_fault(session):
    session.sh("mkfifo pipe; touch file")
    session.request("GET", "/files").assert_error(400, "invalid", "path")
    session.file("GET", ".").assert_error(400, "invalid")
    session.file("GET", "pipe").assert_error(400, "invalid")
    session.file("PUT", "pipe", body=b"x").assert_error(400, "invalid")
    session.file("GET", "x" * 20_000).assert_error(400, "invalid")
    session.file("GET", "file", user="stranger").assert_error(400, "invalid", "stranger")
    session.file("GET", "file", "/list").assert_error(400, "invalid")
    session.file("GET", ".", "/list", depth=0).assert_error(400, "invalid", "depth")
    session.file("GET", "absent", "/watch").assert_error(404, "not_found", "absent")
    session.file("POST", "file", "/move").assert_error(400, "invalid", "to")
    for mode in ("9", "4755", "rwx", ""):
        session.file("PUT", "file", body=b"x", mode=mode).assert_error(400, "invalid", "mode")
    assert session.read("file") == b""


@pytest.mark.runtimes("container")
def test_a_move_across_mounts_that_fails_costs_neither_file(session):
    session.sh("echo new >source; chmod 0 source; echo old >/tmp/target")
    assert session.file("POST", "source", "/move", to="/tmp/target").status == 403
    assert session.sh("ls -A /tmp; cat /tmp/target; chmod 600 source") == "target\nold\n"
    session.file("POST", "source", "/move", to="/tmp/target").ok()
    assert session.sh("ls -A . /tmp; cat /tmp/target") == ".:\n\n/tmp:\ntarget\nnew\n"
