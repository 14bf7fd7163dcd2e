"""Ordinary programs work despite the confinement."""

from support import CHECKOUT


def test_python_threads(box):
    """Fault: a filter refused clone3 in a way that left the C library no fallback."""
    source = """
from concurrent.futures import ThreadPoolExecutor
print(sum(ThreadPoolExecutor(8).map(abs, range(100))))"""
    assert box.python(source).text == "4950\n"


def test_python_multiprocessing(box):
    source = """
import multiprocessing
for method in ("fork", "spawn", "forkserver"):
    with multiprocessing.get_context(method).Pool(2) as pool:
        print(sum(pool.map(abs, range(100))))"""
    assert box.python(source).text == "4950\n" * 3


def test_git(box):
    script = """set -e
        git init -q repo; cd repo; echo content >file; git add file
        git -c user.name=Test -c user.email=test@example.com commit -qm first
        git clone -q . ../clone; cat ../clone/file"""
    assert box.sh(script).text == "content\n"


def test_localhost_resolves_and_terminals_open(box):
    source = """
import os, socket
print(socket.gethostbyname("localhost"), os.isatty(os.openpty()[1]))"""
    assert box.python(source).text == "127.0.0.1 True\n"


def test_the_standard_streams_can_be_opened_by_name(box):
    done = box.sh(
        "echo out >/dev/stdout; echo err >/dev/stderr; cat /dev/stdin", i=True, stdin=b"x"
    )
    assert (done.text, done.stderr) == ("out\nx", b"err\n")


def test_installed_scripts_are_on_a_login_shells_path(box):
    example = CHECKOUT / "examples/reconcile"
    done = box.run("bash", "-lc", "recon --help", input=example, prepare="pip install .")
    assert done.text.startswith("usage: recon")
