"""Ports and the code interpreter, through the E2B SDKs."""

from pathlib import Path

import pytest

PORT_SERVER = Path(__file__).parents[1] / "programs/port_server.py"


def test_ports(e2b):
    e2b.test("ports.test.js", PORT_SERVER=PORT_SERVER)


def test_the_interpreter_in_each_class(e2b, runtime):
    e2b.test("interpreter-class.test.js", TEMPLATE=runtime)


def test_the_interpreter(e2b):
    e2b.test("interpreter.test.js")


def test_the_interpreters_limits_and_libraries(new_e2b):
    packages = Path("/usr/lib/python3/dist-packages")
    if not all((packages / name).exists() for name in ("matplotlib", "pandas")):
        pytest.skip("this host lacks python3-matplotlib or python3-pandas: run scripts/setup --dev")
    small = {"templates.small.limits.max_log": "64k", "templates.small.limits.memory": "128m"}
    new_e2b(small | {"templates.small.image": "host"}).test("interpreter-host.test.js")
