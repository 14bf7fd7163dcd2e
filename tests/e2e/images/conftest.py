"""Fixtures for images. These tests have a daemon of their own, without the large base image."""

import contextlib

import pytest

from support.daemon import Daemon
from support.oci import Layout, programs_layer
from support.registry import MockRegistry, real_registry


@pytest.fixture(scope="session")
def _image_daemon(tmp_path_factory):
    config = {f"runtime.{name}.pool": 0 for name in ("container", "gvisor", "microvm")}
    with contextlib.closing(Daemon(tmp_path_factory.mktemp("images") / "state", config)) as daemon:
        yield daemon.serve()


@pytest.fixture
def daemon(_image_daemon):
    """Each test starts with no images."""
    yield _image_daemon
    _image_daemon.cancel_all()
    _image_daemon.api.post("/v1/images/prune?all=true")


@pytest.fixture(scope="session")
def tools():
    """A layer with a shell and a few programs."""
    return programs_layer("sh", "cat", "id", "ln", "ls", "mkdir", "mv", "rm", "sleep", "chown")


@pytest.fixture
def layout(tmp_path):
    return Layout(tmp_path / "layout")


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    with real_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture(scope="session")
def private_registry(tmp_path_factory):
    with real_registry(tmp_path_factory.mktemp("registry"), private=True) as running:
        yield running


@pytest.fixture
def mock(layout):
    with contextlib.closing(MockRegistry(layout)) as server:
        yield server
