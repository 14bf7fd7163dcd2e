"""Runs clang-tidy on each file unless it has already passed with the same ingredients.

    tidy.py BUILD_FOLDER CACHE_FOLDER FILE...

Run it from the top of the checkout. The ingredients are the file, every header it includes, its
flags, .clang-tidy and clang-tidy's version. The checkout's own path is left out, so checkouts
share their results.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
COMPILER = "clang++-19"
ROOT = os.fsencode(Path.cwd())


def without_outputs(command: list[str]) -> list[str]:
    """The flags of a compile command, less the precompiled header, which may not be built."""
    operands = {"-o": 1, "-c": 1, "-include-pch": 3}
    flags: list[str] = []
    words = iter(command[1:])
    for word in words:
        if word not in operands:
            flags.append(word)
            continue
        # In `-Xclang -include-pch -Xclang FILE -Xclang`, the first -Xclang replaces the last.
        for _ in range(operands[word]):
            next(words)
    return flags


def read_flags(build: Path) -> dict[Path, list[str]]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return {
        Path(entry["file"]).resolve(): without_outputs(shlex.split(entry["command"]))
        for entry in entries
    }


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content.replace(ROOT, b".")).digest()


@functools.cache
def file_digest(path: str) -> bytes:
    return digest(os.fsencode(path) + b"\0" + Path(path).read_bytes())


def cache_key(source: Path, flags: list[str], version: bytes) -> str:
    rule = subprocess.check_output([COMPILER, *flags, "-M", "-MT", "target", source], text=True)
    files = [".clang-tidy", *shlex.split(rule.replace("\\\n", " "))[1:]]
    parts = [version, digest(shlex.join(flags).encode()), *map(file_digest, files)]
    return hashlib.sha256(b"".join(parts)).hexdigest()


def passes(source: Path, flags: list[str] | None, cache: Path, version: bytes) -> bool:
    if flags is None:
        print(f"{source} is in no CMake target", flush=True)
        return False
    try:
        stamp = cache / cache_key(source, flags, version)
    except subprocess.CalledProcessError:
        return False  # The compiler has said why.
    if stamp.exists():
        return True
    tidy = subprocess.run([TIDY, "--quiet", source, "--", *flags], capture_output=True, text=True)
    if tidy.returncode != 0:
        print(f"FAILED {source}\n{tidy.stdout}{tidy.stderr}", flush=True)
        return False
    print(f"passed {os.path.relpath(source)}", flush=True)
    stamp.touch()
    return True


def main() -> int:
    build, cache, *sources = (Path(argument).resolve() for argument in sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    flags = read_flags(build)
    version = subprocess.check_output([TIDY, "--version"]).splitlines()[0]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(
            pool.map(lambda path: passes(path, flags.get(path), cache, version), sources)
        )
    print(f"{sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
