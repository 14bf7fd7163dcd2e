import pytest

from support.tenants import Server, settings_for


@pytest.fixture
def new_server(new_daemon, tmp_path):
    """Starts a server: new_server({"capacity.cpus": 1}, acme={"max_running": 1})."""

    def start(config=None, **tenants):
        settings = {"runtime.container.pool": 0} | (config or {}) | settings_for(tenants)
        return Server(new_daemon(settings), tmp_path / "server.log").start()

    return start
