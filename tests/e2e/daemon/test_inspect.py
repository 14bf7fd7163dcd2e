"""`bulkhead inspect`: the overview, reading and searching."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
import tarfile
from urllib.parse import urlencode

import pytest

from support import CHECKOUT, DEADLINE, MIB, PROGRAMS, write_tree
from support.archives import entry, macos_zip, tar, windows_zip

EXAMPLE = CHECKOUT / "examples/reconcile"


def ask(daemon, archive, **query):
    return daemon.api.request("POST", f"/v1/inspect?{urlencode(query)}".rstrip("?"), archive)


def overview(daemon, files):
    members = [(name, text.encode()) for name, text in files.items()]
    return ask(daemon, tar(*members)).ok().json()


def rows(items, *fields):
    return sorted(tuple(item[field] for field in fields) for item in items)


def run_line(daemon, line, folder):
    environment = daemon.environment | {"PATH": f"{PROGRAMS}:{daemon.environment['PATH']}"}
    return subprocess.run(
        ["bash", "-c", line], cwd=folder, env=environment, capture_output=True, timeout=DEADLINE
    )


@pytest.fixture
def example(tmp_path):
    """A folder with examples/reconcile in it, without what running that may have left."""
    leftovers = shutil.ignore_patterns("__pycache__", "*.egg-info", "build")
    shutil.copytree(EXAMPLE, tmp_path / "examples/reconcile", ignore=leftovers)
    return tmp_path


def test_the_manuals_commands_print_what_it_shows(daemon, example):
    manual = (CHECKOUT / "docs/inspect.md").read_text()
    shown = re.findall(r"^\$ bulkhead (.*)\n((?:(?!\$ |```).*\n)*)", manual, re.MULTILINE)
    assert len(shown) == 5

    def without_sizes(text):
        return re.sub(r" +[\d.]+ (B|KiB) *", " SIZE ", text)

    for command, output in shown:
        printed = daemon.cli(*shlex.split(command), cwd=example).text
        assert without_sizes(printed) == without_sizes(output)


@pytest.mark.parametrize("packed", [False, True])
def test_the_suggested_line_reproduces_the_examples_error(daemon, example, packed):
    path = (example / "examples/reconcile").rename(example / "it's $HOME \x1b[2J")
    if packed:
        path = shutil.make_archive(example / "a b", "zip", example, path.name)
    line = daemon.cli("inspect", path).text.splitlines()[-1]
    assert "\x1b" not in line and "--prepare-allow" not in line
    done = run_line(daemon, line, example)
    assert done.returncode == 3, done.stderr
    assert b"the ledger is off by 2.88" in done.stdout
    assert "REF-0311" in (example / "out/report.csv").read_text()


def test_nothing_is_run_or_kept(unpooled, project, canary):
    code = f"import os; os.remove({str(canary.file)!r})\n"
    write_tree(project, {"setup.py": code, "a.pth": code})
    report = unpooled.report("inspect", project)
    assert rows(report["install_hooks"], "kind") == [("pth_file",), ("setup_py",)]
    canary.assert_untouched()
    unpooled.assert_idle()
    assert unpooled.api.get("/v1/jobs")["jobs"] == []
    assert list(unpooled.state.glob("tenants/*/inputs/*")) == []
    unpooled.api.post("/v1/inputs", tar(("a", b"")))
    assert list(unpooled.state.glob("tenants/*/inputs/*"))


def test_the_tree_is_the_same_however_it_arrives(daemon, project):
    files = {
        "a.txt": b"hello\n",
        "d/b.csv": b"a,b\n",
        "d/blob": bytes(range(256)),
        "d/data.gz": gzip.compress(b"", mtime=0),
        "d/tool": b"\x7fELF" + bytes(60),
        "d.sh": b"#!/bin/sh\n",
    }
    write_tree(project, files)
    report = daemon.report("inspect", project)
    assert [(item["path"], item["kind"], item["size"]) for item in report["tree"]] == [
        ("a.txt", "text", 6),
        ("d", "folder", 344),
        ("d/b.csv", "table", 4),
        ("d/blob", "binary", 256),
        ("d/data.gz", "archive", 20),
        ("d/tool", "program", 64),
        ("d.sh", "script", 10),
    ]
    assert (report["files"], report["bytes"], report["unsafe"]) == (6, 360, [])
    finder = {name: (0o100644, content) for name, content in files.items()}
    finder |= {"__MACOSX/": (0o40755, b""), "__MACOSX/._a.txt": (0o100644, b"\0\5\x16\7")}
    archive = tar(*files.items())
    for body in (archive, gzip.compress(archive), windows_zip(files), macos_zip(finder)):
        assert ask(daemon, body).ok().json()["tree"] == report["tree"]
    stored = daemon.api.post("/v1/inputs", archive)["input"]
    assert ask(daemon, None, input=stored).ok().json() == ask(daemon, archive).json()
    assert daemon.report("inspect", project / "a.txt")["tree"] == report["tree"][:1]

    few = daemon.report("inspect", project, "--limit", "3")
    assert rows(few["tree"], "path") == [("a.txt",), ("d",), ("d.sh",)]
    assert few["left_out"]["tree"] == 4
    only = daemon.report("inspect", project, "--include", "*.csv")
    assert rows(only["tree"], "path") == [("d/b.csv",)]


def test_filters_apply_and_are_passed_on(daemon, project, tmp_path):
    write_tree(project, {".gitignore": "*.log\n", "a.log": "", "b.tmp": "", "c.txt": ""})
    report = daemon.report("inspect", project, "--gitignore", "--exclude", "*.tmp")
    assert rows(report["tree"], "path") == [(".gitignore",), ("c.txt",)]
    listing = run_line(daemon, report["run"]["line"], tmp_path).stdout.decode()
    assert "c.txt" in listing and "a.log" not in listing and "b.tmp" not in listing


PYPROJECT = """
[build-system]
requires = ["flit_core>=3"]
build-backend = "backend"
backend-path = ["_build"]
[project]
name = "demo"
dependencies = ["requests[socks] >=2 ; os_name == 'posix'", "lib @ https://example.com/lib.zip"]
optional-dependencies.fast = ["numpy"]
scripts.demo = "demo:main"
[tool.hatch.build.hooks.custom]
"""
POETRY = """
[tool.poetry]
build = "compile.py"
dependencies = {python = "^3.9", click = "^8", lib = {git = "https://example.com/lib"}}
group.test.dependencies.pytest = "*"
"""
SETUP_PY = """
# install_requires=["commented"]
setup(install_requires=["a[b]>=1",  # why
    'c'], tests_require=["pytest"], entry_points={"console_scripts": ["go = demo:main"]})
"""
SETUP_CFG = f"""
[options]
install_requires =
    click>=8
    rich ; os_name == "{"x" * 300}"
[options.extras_require]
fast = numpy
"""
PACKAGE = {
    "scripts": {"postinstall": "node x.js", "prepare": "tsc", "test": "jest", "lint": "eslint"},
    "dependencies": {"left-pad": "^1.3.0"},
    "devDependencies": {"jest": "29"},
}
CARGO = """
[package]
name = "demo"
[dependencies]
serde = {version = "1", features = ["derive"]}
[target.'cfg(unix)'.build-dependencies]
cc = "1.0"
"""

# The files; their dependencies and hooks; and the suggested line after `--output out`.
PROJECTS = {
    "pep621": (
        {"pyproject.toml": PYPROJECT},
        [
            ("build", "flit_core", ">=3"),
            ("fast", "numpy", ""),
            ("run", "lib", "@ https://example.com/lib.zip"),
            ("run", "requests", "[socks] >=2 ; os_name == 'posix'"),
        ],
        {"in_tree_backend": "backend from '_build'", "build_hook": "hatch_build.py"},
        "--prepare 'pip install .' --prepare-allow pypi -- demo",
    ),
    "poetry": (
        {"pyproject.toml": POETRY, "src/demo/__main__.py": ""},
        [
            ("run", "click", "^8"),
            ("run", "lib", "git=https://example.com/lib"),
            ("test", "pytest", "*"),
        ],
        {"build_backend": "setuptools", "build_hook": "compile.py"},
        "--prepare 'pip install .' --prepare-allow pypi -- python3 -m demo",
    ),
    "setup.py": (
        {"setup.py": SETUP_PY},
        [("dev", "pytest", ""), ("run", "a", "[b]>=1"), ("run", "c", "")],
        {"setup_py": "pip runs"},
        "--prepare 'pip install .' --prepare-allow pypi -- go",
    ),
    "setup.cfg": (
        {"setup.cfg": SETUP_CFG, "setup.py": "setup()\n", "main.py": ""},
        [
            ("fast", "numpy", ""),
            ("run", "click", ">=8"),
            ("run", "rich", f'; os_name == "{"x" * 300}"'),
        ],
        {"setup_py": "pip runs"},
        "--prepare 'pip install .' --prepare-allow pypi -- python3 main.py",
    ),
    "requirements": (
        {
            "requirements.txt": "a==1 \\\n  --hash=sha256:00  # pinned\n\n-r base.in\n-e ./lib\n",
            "base.in": "b\n-r requirements.txt\n",
            "requirements-dev.txt": "-r requirements.txt\npytest\n",
            "report.py": "",
        },
        [("dev", "pytest", ""), ("run", "./lib", ""), ("run", "a", "==1"), ("run", "b", "")],
        {},
        "--prepare 'pip install -r requirements.txt' --prepare-allow pypi -- python3 report.py",
    ),
    "pth": (
        {"a.pth": "lib\nimport hook\n", "paths.pth": "lib\n"},
        [],
        {"pth_file": "import hook"},
        "-- ls -l",
    ),
    "npm": (
        {"package.json": json.dumps(PACKAGE, indent=1), "package-lock.json": "{}"},
        [("dev", "jest", "29"), ("run", "left-pad", "^1.3.0")],
        {"npm_script": "postinstall: node x.js prepare: tsc"},
        "--prepare 'npm ci' --prepare-allow npm -- npm test",
    ),
    "cargo": (
        {"Cargo.toml": CARGO, "build.rs": "", "src/main.rs": ""},
        [("build", "cc", "1.0"), ("run", "serde", "1")],
        {"cargo_build_script": "build.rs"},
        "--prepare 'cargo fetch' --prepare-allow crates -- cargo run --offline",
    ),
    "cargo without its script": (
        {"Cargo.toml": "[package]\nbuild = false\n", "build.rs": ""},
        [],
        {},
        "-- cargo test --offline",
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_manifests(daemon, name):
    files, dependencies, hooks, line = PROJECTS[name]
    for top, encoding, end in [
        ("", "utf-8", "\n"),
        ("demo-1.0/", "utf-8-sig", "\r\n"),
        ("", "utf-16", "\r\n"),
    ]:
        saved = {
            top + path: text.replace("\n", end).encode(encoding) for path, text in files.items()
        }
        report = ask(daemon, tar(*saved.items())).ok().json()
        assert (report["root"], report["problems"]) == (top, [])
        assert rows(report["dependencies"], "scope", "name", "requirement") == dependencies
        found = report["install_hooks"]
        assert {hook["kind"] for hook in found} == set(hooks)
        for kind, words in hooks.items():
            assert words in " ".join(hook["detail"] for hook in found if hook["kind"] == kind)
        workdir = "--workdir /scratch/demo-1.0 " if top else ""
        assert report["run"]["line"] == f"bulkhead run --input . {workdir}--output out {line}"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("pyproject.toml", "[project]\nname = demo\n", "line 2 is not valid TOML"),
        ("pyproject.toml", "a" + ".a" * 100_000 + " = 1", "dots"),
        ("pyproject.toml", "[project]\ndynamic = ['dependencies']", "dynamic"),
        ("PyProject.toml", "", "only for the name pyproject.toml"),
        ("package.json", '{"a": 1,}', "malformed JSON"),
        ("package.json", "[" * 100_000, "malformed JSON"),
        ("setup.cfg", "[options]\nnonsense\n", "line 2"),
        ("setup.py", "setup(install_requires=['a'] + more)", "install_requires is not a plain"),
        ("setup.py", "#" * (MIB + 1), "over 1 MiB"),
        ("requirements.txt", "-r ../outside.txt", "not in the project"),
        ("requirements.txt", "--extra-index-url=https://example.com/x", "example.com"),
    ],
    ids=lambda value: value[:24],
)
def test_what_cannot_be_read_is_named_and_the_rest_reported(daemon, name, text, words):
    report = overview(daemon, {name: text, "z/requirements.txt": "click"})
    [problem] = report["problems"]
    assert problem["path"] == name and words in problem["problem"]
    assert ("click",) in rows(report["dependencies"], "name")
    assert (("setup_py",) in rows(report["install_hooks"], "kind")) == (name == "setup.py")


def test_a_manifest_cannot_hide_behind_a_link_or_an_earlier_copy(daemon):
    hook = json.dumps({"scripts": {"install": "hidden"}}).encode()
    for members in (
        [("x", hook), entry("package.json", tarfile.SYMTYPE, "x")],
        [("x", hook), entry("package.json", tarfile.LNKTYPE, "x")],
        [("package.json", b"{}"), ("package.json", hook)],
        [("node_modules/a/package.json", hook)],
    ):
        report = ask(daemon, tar(*members)).ok().json()
        assert rows(report["install_hooks"], "detail") == [("install: hidden",)]


def setuid(name):
    info = entry(name)
    info.mode = 0o4755
    return info


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ([entry("/bad")], "absolute_path"),
        ([entry("C:\\bad")], "absolute_path"),
        ([entry("d/../../bad")], "parent_path"),
        ([entry("d/" * 130 + "bad")], "long_path"),
        ([entry("bad", tarfile.CHRTYPE)], "device"),
        ([entry("bad", tarfile.FIFOTYPE)], "fifo"),
        ([entry("bad", tarfile.SYMTYPE, "/outside")], "link_leaves"),
        (
            [entry("up", tarfile.SYMTYPE, "."), entry("bad", tarfile.SYMTYPE, "up/..")],
            "link_leaves",
        ),
        ([entry("bad", tarfile.LNKTYPE, "../outside")], "link_leaves"),
        ([entry("bad", tarfile.LNKTYPE, "absent")], "broken_link"),
        ([entry("bad", tarfile.SYMTYPE, "bad")], "broken_link"),
        ([entry("in", tarfile.SYMTYPE, "d"), entry("in/bad")], "through_link"),
        ([entry("d/fine/bad")], "conflict"),
        ([entry("bad/x"), entry("bad")], "conflict"),
        ([entry("bad"), entry("bad")], "duplicate"),
        ([setuid("bad")], "setuid"),
        ([entry("bad\n")], "odd_name"),
    ],
)
def test_unsafe_entries_are_reported_as_run_would_treat_them(daemon, members, reason):
    archive = tar(("d/fine", b"ok"), entry("d/link", tarfile.SYMTYPE, "../d/fine"), *members)
    report = ask(daemon, archive).ok().json()
    [unsafe] = report["unsafe"]
    assert (unsafe["path"], unsafe["reason"]) == (members[-1].name, reason)
    refused = daemon.api.request("POST", "/v1/inputs", archive).status != 200
    assert (unsafe["refused"], report["run"] is None) == (refused, refused)
    assert ask(daemon, archive, read="d/link").ok().json()["lines"] == [{"line": 1, "text": "ok"}]


def test_no_path_or_link_reads_outside(daemon, canary):
    archive = tar(("a", b"inside"), entry("link", tarfile.SYMTYPE, canary.file))
    stored = {"input": daemon.api.post("/v1/inputs", archive)["input"]}
    for body, source in ((archive, {}), (None, stored)):
        for path in ("link", f"../../../../../../../..{canary.file}"):
            ask(daemon, body, read=path, **source).assert_error(400, "invalid", "outside")
        ask(daemon, body, read=canary.file, **source).assert_error(404, "not_found")
        matches = ask(daemon, body, grep=".", **source).ok().json()["matches"]
        assert rows(matches, "text") == [("inside",)]


def test_bombs_and_damage_get_a_clear_error_and_leave_nothing(unpooled, tmp_path):
    header = entry("zeros")
    header.size = 400 * MIB
    zeros = gzip.compress(bytes(MIB)) * 401
    bomb = tmp_path / "bomb.tar.gz"
    bomb.write_bytes(gzip.compress(header.tobuf()) + zeros)
    unpooled.cli("inspect", bomb).assert_refused("expansion limit")
    whole = gzip.compress(tar(("a", b"x")))
    ask(unpooled, whole + zeros).assert_error(413, "too_large", "expansion limit")
    ask(unpooled, whole[:-9], read="a").assert_error(400, "invalid", "truncated")
    ask(unpooled, whole[:-8] + bytes(8), read="a").assert_error(400, "invalid", "checksum")
    ask(unpooled, b"plain text" * 99).assert_error(400, "invalid", "not a tar")
    ask(unpooled, None).assert_error(400, "invalid", "empty")
    ask(unpooled, whole).ok()
    unpooled.assert_idle()


def test_read_gives_a_bounded_range(daemon, project):
    numbers = "".join(f"n{i}\r\n" for i in range(1, 100_001))
    write_tree(project, {"top/n.txt": numbers, "top/wide": "é" * 3000, "top/blob": bytes(99)})

    def read(*arguments):
        return daemon.cli("inspect", project, "--read", *arguments)

    assert read("top/n.txt", "--lines", "99999-").text == " 99999  n99999\n100000  n100000\n"
    assert read("./n.txt", "--lines", "7").text == "7  n7\n"
    first = read("n.txt")
    assert len(first.text.splitlines()) == 500 and b"--lines 501-" in first.stderr
    assert read("wide").text == f"1  {'é' * 2048} [1904 more bytes]\n"
    assert read("wide", "--skip-bytes", "5997").text == "1  [5996 bytes] éé\n"
    read("n.txt", "--lines", "100001").assert_refused("ends at line 100000")
    read("n.txt", "--lines", "9-3").assert_refused("lines must be", "'9-3'")
    read("blob").assert_refused("not text", "binary")
    read("N.TXT").assert_refused("no file 'N.TXT'", "'top/n.txt'")
    read("n.txt", "--grep", "a").assert_refused("not both")
    read("n.txt", "--group-by", "a").assert_refused("goes with table")


def test_a_sparse_file_reads_as_it_would_unpack(daemon, project, tmp_path):
    with open(project / "holes", "wb") as file:
        file.write(b"first\n" * 1000)
        file.seek(MIB)
        file.write(b"\nlast\n")
    subprocess.run(["tar", "-cSf", tmp_path / "a.tar", "-C", project, "holes"], check=True)
    answer = daemon.report("inspect", tmp_path / "a.tar", "--read", "holes", "--lines", "1001-")
    assert answer == daemon.report("inspect", project, "--read", "holes", "--lines", "1001-")
    assert answer["lines"][1] == {"line": 1002, "text": "last"}


def test_grep(daemon, project):
    files = {
        "a.txt": "x\nMüller\n".encode("latin-1"),
        "b.log": "müller\r\n".encode("utf-16"),
        "blob": bytes(50) + "Müller".encode(),
        "wide": "a" * MIB + "!needle",
    }
    write_tree(project, files)

    def grep(*arguments):
        return daemon.cli("inspect", project, "--grep", *arguments)

    assert grep("^Müller$").text == "a.txt:2:Müller\n"
    assert grep("MÜLLER", "-i").text == "a.txt:2:Müller\nb.log:1:müller\n"
    assert grep("ller", "--include", "*.log").text == "b.log:1:müller\n"
    assert grep("needle").text == f"wide:1:[{MIB - 99} bytes] {'a' * 99}!needle\n"
    some = grep("ller", "--limit", "1")
    assert some.text == "a.txt:2:Müller\n" and b"more matches" in some.stderr
    assert grep("ller", "--limit", "2").ok().stderr == b""
    grep("^(a+)+$").assert_refused("no match in 3 text files", "1 binary file", status=1)
    grep("(").assert_refused("not valid for RE2")


def test_all_that_is_printed_is_escaped(daemon, project):
    odd = "\x1b]0;x\x07\u202e\x9b"
    manifest = {"scripts": {"install": odd + "\nforged"}, "dependencies": {odd: odd}}
    files = {odd: odd, "package.json": json.dumps(manifest), "t.csv": f"k{odd},n\n{odd},1\n"}
    (write_tree(project, files) / "link").symlink_to("/" + odd)
    table = ["--table", "t.csv", "--group-by", "1", "--delimiter", ","]
    for question in ([], ["--read", odd], ["--grep", "x"], table):
        for form in ([], ["--json"]):
            printed = daemon.cli("inspect", project, *question, *form).text
            assert "\\u202e" in printed and "\nforged" not in printed
            assert not set(printed) & set("\x1b\x07\u202e\x9b")
    assert daemon.report("inspect", project, "--read", odd)["lines"][0]["text"] == odd
