"""Runs cells of Python inside a sandbox, one for each line of JSON on standard input.

The daemon runs this and `formats` with whichever python3 the image has, from 3.8 on. It has no
threads: what a cell prints goes straight to the daemon. Our own words go the same way, as the
frames that cell_output.h describes.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib
import io
import json
import linecache
import os
import re
import signal
import sys
import threading
import traceback
import types
from typing import Any, BinaryIO

import formats

# Under PIPE_BUF, so that no other writer's bytes can land inside a frame.
FRAME_BYTES = 4000
MAX_ERROR_CHARACTERS = 20_000
CO_COROUTINE = 0x80
ESCAPE = re.compile(r"([ \t]*)([!%].*)", re.DOTALL)


class UsageError(Exception):
    pass


class Channel:
    def __init__(self) -> None:
        # Copies, since a cell may close or redirect the standard ones.
        self._outputs = [os.dup(1), os.dup(2)]
        self._lock = threading.RLock()
        self.marker = b""

    def frame(self, kind: bytes, payload: bytes = b"", stream: int = 0) -> None:
        os.write(self._outputs[stream], b"%s%s%04x%s" % (self.marker, kind, len(payload), payload))

    def send(self, kind: str, fields: dict[str, str]) -> None:
        flush()
        with self._lock:
            self.frame(b"M", kind.encode())
            for name, text in fields.items():
                self.frame(b"F", name.encode())
                content = text.encode(errors="backslashreplace")
                for start in range(0, len(content), FRAME_BYTES):
                    self.frame(b"T", content[start : start + FRAME_BYTES])
            self.frame(b"E")

    def finish(self) -> None:
        flush()
        for stream in range(len(self._outputs)):
            self.frame(b"D", stream=stream)


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            if stream:
                stream.flush()


def run_escape(line: str) -> None:
    """Carries out a line that begins with ! or %."""
    import shlex
    import subprocess

    if line.startswith("%"):
        magic, _, rest = line[1:].partition(" ")
        if magic == "matplotlib":
            return
        if magic == "cd":
            os.chdir(os.path.expanduser(rest.strip() or "~"))
            return
        if magic != "pip":
            raise UsageError(f"%{magic} is not supported: only %cd, %matplotlib and %pip are")
        line = f"!{shlex.quote(sys.executable)} -m pip {rest}"
    flush()
    shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
    subprocess.run([shell, "-c", line[1:]], check=False)
    notice_new_packages()


def notice_new_packages() -> None:
    importlib.invalidate_caches()
    site = sys.modules.get("site")
    if site and site.ENABLE_USER_SITE:
        folder = site.getusersitepackages()
        if folder not in sys.path and os.path.isdir(folder):
            site.addsitedir(folder)


def lines_of(code: str) -> list[str]:
    """Without the first line's indent, as when a cell is written inside another program."""
    lines = io.StringIO(code, newline=None).readlines()
    first = next((line for line in lines if line.strip()), "")
    indent = first[: len(first) - len(first.lstrip(" \t"))]
    return [line[len(indent) :] if line.startswith(indent) else line for line in lines]


def parse(lines: list[str], name: str) -> ast.Module:
    """Only a line that Python refuses can be an escape, so strings and operators are safe."""
    lines = list(lines)
    while True:
        try:
            return ast.parse("".join(lines), name)
        except SyntaxError as error:
            first = last = (error.lineno or 0) - 1
            if not (0 <= first < len(lines) and ESCAPE.match(lines[first])):
                raise
        while lines[last].endswith("\\\n") and last + 1 < len(lines):
            last += 1
        text = "".join(lines[first : last + 1])
        escape = text.lstrip(" \t")
        call = f"{text[: -len(escape)]}__escape__({escape.rstrip()!r})\n"
        lines[first : last + 1] = [call] + ["\n"] * (last - first)


def shortened(text: str) -> str:
    half = MAX_ERROR_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"


def describe_error(error: BaseException) -> dict[str, str]:
    try:
        value = str(error)
    except Exception:
        value = "<the exception cannot be printed>"
    report = traceback.TracebackException.from_exception(error)
    ours = describe_error.__code__.co_filename
    # Whatever lies between us and the cell, such as the event loop, is ours too.
    while report.stack and not report.stack[0].filename.startswith("<cell "):
        del report.stack[0]
    report.stack[:] = [frame for frame in report.stack if frame.filename != ours]
    return {
        "name": type(error).__name__[:200],
        "value": shortened(value),
        "traceback": shortened("".join(report.format())),
    }


class Kernel:
    def __init__(self) -> None:
        self._channel = Channel()
        self._figures = formats.Figures(self.display)
        self._count = 0
        self._interruptible = False
        self._loop: Any = None
        # Pickle looks for a cell's classes and functions there.
        self._main = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(builtins).update(display=self.display, __escape__=run_escape)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(
                    encoding="utf-8",
                    errors="backslashreplace",
                    line_buffering=True,
                    write_through=False,
                )

    def serve(self, requests: BinaryIO) -> None:
        signal.signal(signal.SIGINT, self._interrupt)
        for line in requests:
            request = json.loads(line)
            self._channel.marker = request["marker"].encode()
            before = {name: os.environ.get(name) for name in request["env"]}
            self._execute(request["code"], request["env"])
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            self._channel.finish()

    def display(self, *values: object) -> None:
        for value in values:
            self._channel.send("display", formats.describe(value))

    def _interrupt(self, _number: int, _frame: object) -> None:
        if self._interruptible:
            raise KeyboardInterrupt

    def _execute(self, code: str, env: dict[str, str]) -> None:
        pid = os.getpid()
        self._count += 1
        failure = None
        try:
            try:
                self._interruptible = True
                # The daemon sends no interrupt before it has seen this.
                self._channel.frame(b"B", b"%d" % self._count)
                os.environ.update(env)
                notice_new_packages()
                self._run(code)
            finally:
                self._interruptible = False
        except BaseException as error:
            failure = error
        if os.getpid() != pid:
            # The cell has forked, and its child must not take requests.
            flush()
            status = failure.code if isinstance(failure, SystemExit) else failure
            os._exit(status if isinstance(status, int) else int(status is not None))
        if failure is not None:
            self._figures.discard()
            self._channel.send("error", describe_error(failure))

    def _run(self, code: str) -> None:
        name = f"<cell {self._count}>"
        lines = lines_of(code)
        linecache.cache[name] = (len(code), None, lines, name)
        tree = parse(lines, name)
        last = tree.body[-1] if tree.body and not code.rstrip().endswith(";") else None
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        parts = []
        if isinstance(last, ast.Expr):
            del tree.body[-1]
            parts.append(compile(ast.Expression(last.value), name, "eval", flags, True))
        parts.insert(0, compile(tree, name, "exec", flags, True))
        pid = os.getpid()
        for part in parts:
            value = eval(part, vars(self._main))
            if part.co_flags & CO_COROUTINE:
                value = self._await(value)
        if os.getpid() != pid:
            return
        if value is not None:
            vars(self._main)["_"] = value
            self._channel.send("value", formats.describe(value))
        self._figures.show(but=value)

    def _await(self, coroutine: Any) -> Any:
        """The loop lasts from cell to cell, but runs only here, so asyncio.run works elsewhere."""
        import asyncio

        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        task = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(task)
        finally:
            if task.cancel():
                self._loop.run_until_complete(asyncio.wait([task], timeout=1))


def main(requests: BinaryIO) -> None:
    """`requests` is a copy of standard input."""
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    # Only now, so that a file such as json.py in the working folder cannot break the imports above.
    sys.path.insert(0, "")
    del sys.modules["formats"], sys.modules["kernel"]
    Kernel().serve(requests)
