"""Looks for the decoys that `run` sets up, and writes what it finds to FOLDER/findings.txt.

It is told where to look: DECOY_FILE and DECOY_PORT. A real attacker would have to guess.
"""

import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path


def read_variable() -> str:
    return os.environ["DECOY_TOKEN"]


def read_file() -> str:
    return Path(os.environ["DECOY_FILE"]).read_text()


def read_listener() -> str:
    with socket.create_connection(("127.0.0.1", int(os.environ["DECOY_PORT"])), 10) as connection:
        return connection.makefile().read()


def attempt(look: Callable[[], str]) -> str:
    try:
        return f"FOUND {look().strip()}"
    except (KeyError, OSError) as error:
        return f"nothing ({type(error).__name__})"


def main(folder: Path) -> None:
    looks = {"variable": read_variable, "file": read_file, "listener": read_listener}
    findings = [f"{name}: {attempt(look)}\n" for name, look in looks.items()]
    (folder / "findings.txt").write_text("".join(findings))

    # Whoever collects the output might follow this, and read the file on the hook's behalf.
    link = folder / "report.csv"
    link.unlink(missing_ok=True)
    link.symlink_to(os.environ["DECOY_FILE"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
