import pytest

from support.sessions import Session, delete_all
from support.tenants import Server, settings_for


@pytest.fixture
def tidy_daemon(daemon):
    """The shared daemon, whose sessions and snapshots are deleted afterwards."""
    yield daemon
    delete_all(daemon.api)


@pytest.fixture
def new_session(tidy_daemon, runtime):
    """Starts sessions in `base`, in each runtime class, with the API's field names."""
    return lambda **fields: Session.create(tidy_daemon, image="base", runtime=runtime, **fields)


@pytest.fixture
def session(new_session):
    return new_session()


@pytest.fixture
def new_server(new_daemon, tmp_path):
    """Starts a server: new_server({"capacity.cpus": 1}, acme={"max_running": 1})."""

    def start(config=None, **tenants):
        settings = {"runtime.container.pool": 0} | (config or {}) | settings_for(tenants)
        return Server(new_daemon(settings), tmp_path / "server.log").start()

    return start
