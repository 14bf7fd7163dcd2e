"""Edits come back as a patch that git takes, and that never touches .git."""

import hashlib
import os
import subprocess

import pytest

from support import MIB, SHORT_TIMEOUT, write_tree

BEFORE = {
    "edited.txt": "one\ntwo\nthree\n",
    "crlf.txt": "a\r\nb\r\n",
    "gone/deep/file": "x\n",
    "tool": "#!/bin/sh\n",
    "blob": bytes(range(256)) * 40,
    "was-file": "1",
    "was-folder/file": "2",
    "moved/file": "3\n",
    "same": "4",
}
EDITS = r"""set -e
    sed -i s/two/2/ edited.txt; printf 'c' >>crlf.txt; rm -r gone; chmod +x tool; printf '\0' >>blob
    rm -r was-file was-folder; mkdir was-file; echo 5 >was-file/file; echo 6 >was-folder
    mv moved renamed; : >empty; echo 7 >"$(printf 'odd "\377\n name')"; touch same
    ln -s /etc/passwd link; mkdir -p .git/hooks .GIT
    echo evil | tee .git/hooks/pre-commit .git/config >.GIT/config"""
AFTER = {
    "edited.txt": b"one\n2\nthree\n",
    "crlf.txt": b"a\r\nb\r\nc",
    "tool": b"#!/bin/sh\n",
    "blob": BEFORE["blob"] + b"\0",
    "was-file/file": b"5\n",
    "was-folder": b"6\n",
    "renamed/file": b"3\n",
    "same": b"4",
    "empty": b"",
    os.fsdecode(b'odd "\xff\n name'): b"7\n",
}
REJECTED = [{"path": ".GIT", "reason": "git_name"}, {"path": "link", "reason": "symlink"}]


def git(folder, *words, **options):
    env = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    subprocess.run(["git", *words], cwd=folder, env=env, check=True, **options)


def contents(folder):
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def assert_applies(project, patch):
    repository = {name: data for name, data in contents(project).items() if name[:5] == ".git/"}
    git(project, "apply", input=patch)
    assert contents(project) == AFTER | repository
    assert os.access(project / "tool", os.X_OK)


@pytest.fixture
def patch(tmp_path):
    return tmp_path / "changes.patch"


def test_a_jobs_edits_apply_to_its_checkout(box, project, patch):
    git(write_tree(project, BEFORE), "init", "-q", "--template=")
    done = box.sh(EDITS + "; echo 8 >/output/report", input=project, patch=patch).ok()
    written = patch.read_bytes()
    digest = hashlib.sha256(written).hexdigest()
    assert done.result["patch"] == {"size": len(written), "sha256": digest, "rejected": REJECTED}
    assert b"left out of the patch: '.GIT' (git_name), 'link' (symlink)" in done.stderr
    assert done.artifacts == ["report"]
    assert_applies(project, written)


def test_a_sessions_edits_apply_to_a_plain_folder(daemon, runtime, project):
    write_tree(project, BEFORE)
    options = ["--image", "base", "--runtime", runtime, "--input", project]
    session = daemon.cli("session", "create", *options).text.strip()
    try:
        assert daemon.cli("session", "diff", session).text == ""
        daemon.cli("session", "exec", session, "--", "sh", "-c", EDITS).ok()
        done = daemon.cli("session", "diff", session).ok()
        assert b"'link' (symlink)" in done.stderr
        assert_applies(project, done.stdout)
        assert daemon.cli("session", "exec", session, "--", "cat", "same").text == "4"
    finally:
        daemon.cli("session", "delete", session).ok()


def test_the_limits_are_for_the_changes_and_not_the_input(box, project, patch):
    large = os.urandom(2 * MIB)
    write_tree(project, {"large": large, "gone": large} | {f"many/{n}": "x" for n in range(20)})
    limits = {"input": project, "patch": patch, "max_output": "64k", "max_files": 5}
    done = box.sh("truncate -s 1T hole", **limits)
    assert done.ending == ("output_limit", 125) and b"--max-output" in done.stderr
    assert "patch" not in done.result and not patch.exists()

    box.sh("echo more >>large; rm gone", **limits).ok()
    git(project, "apply", patch)
    assert (project / "large").read_bytes() == large + b"more\n"
    assert not (project / "gone").exists()


def test_an_emptied_scratch_deletes_everything(box, project, patch):
    box.sh("rm -r ./*", input=write_tree(project, BEFORE), patch=patch).ok()
    git(project, "apply", patch)
    assert contents(project) == {}


def test_artifacts_and_the_patch_share_the_limits(container, patch):
    script = "touch a b /output/c"
    assert container.sh(script, patch=patch, max_files=3).ok().artifacts == ["c"]
    done = container.sh(script, patch=patch, max_files=2)
    assert (done.ending, done.artifacts) == (("output_limit", 125), [])


def test_a_link_in_place_of_a_folder_is_not_followed(container, project, patch, canary):
    write_tree(project, {"folder/canary": "mine"})
    script = f"rm -r folder; ln -s {canary.folder} folder; echo 1 >new"
    done = container.sh(script, input=project, patch=patch).ok()
    assert done.result["patch"]["rejected"] == [{"path": "folder", "reason": "symlink"}]
    git(project, "apply", patch)
    assert contents(project) == {"folder/canary": b"mine", "new": b"1\n"}


def test_a_patch_is_published_when_artifacts_are(container, patch):
    assert container.sh("true", patch=patch).ok().result["patch"]["size"] == 0
    assert patch.read_bytes() == b""
    assert container.sh("touch failed; exit 3", patch=patch).ending == ("failed", 3)
    assert b"b/failed" in patch.read_bytes()
    slow = {"patch": patch, "timeout": SHORT_TIMEOUT}
    assert b"no patch" in container.sh("touch late; sleep 600", **slow).stderr
    assert b"b/late" not in patch.read_bytes()
    assert container.sh("touch late; sleep 600", publish="always", **slow).result["partial"]
    assert b"b/late" in patch.read_bytes()


def test_a_detached_jobs_patch_is_fetched_later(container, daemon, patch):
    container.run("true", detach=True, patch=patch).assert_refused("--keep-patch")
    job = container.detach("sh", "-c", "echo 1 >new", keep_patch=True)
    job.wait()
    assert daemon.cli("patch", job.id).text.endswith("+++ b/new\n@@ -0,0 +1 @@\n+1\n")
    daemon.api.delete(job.path)
    daemon.api.request("GET", f"{job.path}/patch").assert_error(404, "not_found")

    plain = container.hold("echo 1 >new")
    daemon.api.request("GET", f"{plain.path}/patch").assert_error(409, "conflict", "running")
    plain.cancel()
    daemon.cli("patch", plain.id).assert_refused("has no patch")


def test_the_files_of_a_request_are_part_of_the_snapshot(container, daemon):
    job = container.submit("echo 2 >>given", files={"given": "1\n", "same": "3"}, patch=True)
    job.wait()
    written = daemon.api.request("GET", f"{job.path}/patch").ok().body
    assert written.endswith(b"@@ -1 +1,2 @@\n 1\n+2\n") and b"same" not in written
