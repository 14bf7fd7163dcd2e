"""Every form of input arrives intact, as a private snapshot."""

import os
import stat
import subprocess
import unicodedata

import pytest

from support import DEADLINE, archives, read_tree, write_tree

DESCRIBE = r"""find . -mindepth 1 \
    -type l -printf '%P -> %l\n' -o -type d -printf '%P/\n' -o \
    -printf '%P' \( -perm -u+x -printf '*' -o -true \) -printf ' = ' -exec cat {} \; -printf '\n'"""

PACKERS = {
    "tar": "tar -cf {} .",
    "tar.gz": "tar -czf {} .",
    "tar.zst": "tar --zstd -cf {} .",
    "zip": "zip -qry {} .",
}


def describe(box, path, **options):
    return set(box.sh(DESCRIBE, input=path, **options).text.split("\n")[:-1])


@pytest.mark.parametrize("form", ["folder", *PACKERS])
def test_a_project_arrives_intact(box, project, tmp_path, form):
    write_tree(project, {"my data/café.csv": "a,b", "run": "x", ".hidden": "h", "n" * 200: ""})
    (project / "run").chmod(0o755)
    (project / "empty").mkdir()
    (project / "my data/up").symlink_to("../run")
    (project / "data").symlink_to("my data")
    os.link(project / ".hidden", project / "twin")
    path = project
    if form in PACKERS:
        path = tmp_path / f"project.{form}"
        environment = os.environ | {"LC_ALL": "C.UTF-8"}
        subprocess.run(PACKERS[form].format(path).split(), cwd=project, env=environment, check=True)

    expected = {
        *("my data/", "my data/café.csv = a,b", "my data/up -> ../run", "data -> my data"),
        *("run* = x", ".hidden = h", "twin = h", "empty/", "n" * 200 + " = "),
    }
    assert describe(box, path) == expected
    assert describe(box, path, workdir="/input") == expected


def test_a_single_file(box, project):
    write_tree(project, {"main.py": "code", "sibling": ""})
    assert describe(box, project / "main.py") == {"main.py = code"}


def test_an_empty_folder_or_no_input(box, project):
    assert describe(box, project) == set()
    assert box.run("ls", "-A", "/scratch").text == ""


@pytest.mark.parametrize("slash", ["/", "\\"], ids=["Explorer", "PowerShell"])
def test_a_zip_from_windows(box, tmp_path, slash):
    files = {f"My Data{slash}café.csv": b"a,b\r\n1,2", f"empty{slash}": b"", "README.TXT": b"x"}
    (tmp_path / "Project.ZIP").write_bytes(archives.windows_zip(files))
    script = "cat 'My Data/café.csv' README.TXT && rmdir empty && touch 'My Data/new' && ls"
    done = box.sh(script, input=tmp_path / "Project.ZIP")
    assert done.text == "a,b\r\n1,2xMy Data\nREADME.TXT\n"


def test_a_zip_from_macos(box, tmp_path):
    decomposed = unicodedata.normalize("NFD", "café.csv")
    files = {
        "my data/": (stat.S_IFDIR | 0o755, b""),
        f"my data/{decomposed}": (stat.S_IFREG | 0o644, b"a,b"),
        "run": (stat.S_IFREG | 0o755, b"x"),
        "link": (stat.S_IFLNK | 0o755, b"run"),
        "empty/": (stat.S_IFDIR | 0o755, b""),
        "__MACOSX/._run": (stat.S_IFREG | 0o644, b"\0\5\26\7\0\2\0\0Mac OS X        \0\0"),
    }
    (tmp_path / "Archive.zip").write_bytes(archives.macos_zip(files))
    seen = {unicodedata.normalize("NFC", line) for line in describe(box, tmp_path / "Archive.zip")}
    assert seen == {"my data/", "my data/café.csv = a,b", "run* = x", "link -> run", "empty/"}


def test_exclude(box, project):
    write_tree(project, {"a.py": "", "a.pyc": "", "sub/b.pyc": "", "node_modules/x/y": ""})
    assert "sub/b.pyc = " in describe(box, project)
    assert describe(box, project, exclude=["*.pyc", "node_modules"]) == {"a.py = ", "sub/"}


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["LF", "CRLF"])
def test_gitignore(box, project, start, newline):
    rules = start + newline.join(["*.log", "# comment", "!keep.log", "/build/", ""])
    kept = [".gitignore", "keep.log", "local", "sub/.gitignore", "sub/build/a"]
    ignored = ["a.log", "build/a", "sub/b.log", "sub/local"]
    write_tree(project, dict.fromkeys(kept + ignored, ""))
    write_tree(project, {".gitignore": rules, "sub/.gitignore": "local"})

    def listing(**options):
        return sorted(box.sh("find -type f -printf '%P\\n'", input=project, **options).text.split())

    assert listing() == sorted(kept + ignored)
    assert listing(gitignore=True) == kept


def test_the_snapshot_is_private_both_ways(box, project):
    write_tree(project, {"file": "before ", "other": "kept"})
    script = "echo ready; read line; cat file /input/file; rm other; touch new"
    arguments = box.arguments("sh", "-c", script, input=project, i=True)
    client = box.daemon.spawn(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert client.stdout.readline() == b"ready\n"
    (project / "file").write_text("after")
    assert client.communicate(b"\n", DEADLINE)[0] == b"before before "
    assert read_tree(project) == {"file": "after", "other": "kept"}


def test_a_jobs_own_files_lie_over_its_input_and_leave_it_alone(box, project):
    write_tree(project, {"kept": "1", "replaced": "2"})
    digest = box.run("true", input=project).ok().result["input"]
    files = {"replaced": "3", "new/é.txt": "4"}
    job = box.submit("cat kept replaced new/*; echo >>new/é.txt", input=digest, files=files)
    assert (job.wait()["outcome"], job.log()) == ("succeeded", b"134")
    assert box.run("cat", "kept", "replaced", input=project).text == "12"

    alone = box.submit("cat copy", files={"a": "5"}, prepare={"command": "cp a copy"})
    changed = box.submit("cat copy", files={"a": "6"}, prepare={"command": "cp a copy"})
    assert [(each.wait()["outcome"], each.log()) for each in (alone, changed)] == [
        ("succeeded", b"5"),
        ("succeeded", b"6"),
    ]


def test_a_jobs_own_files_stay_inside_the_input(box, project, canary):
    (project / "link").symlink_to(canary.folder)
    digest = box.run("true", input=project).ok().result["input"]
    assert box.submit("true", input=digest, files={"link/canary": "x"}).wait()["outcome"] == "error"
    refusal = box.daemon.api.request("POST", "/v1/jobs", box.body("true", files={"../a": ""}))
    refusal.assert_error(400, "invalid", "../a")
    canary.assert_untouched()
