"""An inspection sees only its own tenant's inputs."""

import socket

from support.api import Api
from support.archives import tar


def test_an_input_is_only_its_tenants(new_daemon):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = {"runtime.container.pool": 0, "tenants.acme.weight": 1, "tenants.zeta.weight": 1}
    daemon = new_daemon(config).serve("--listen", f"127.0.0.1:{port}")
    owner, other = (
        Api.on_port(port, daemon.cli("token", "create", name).text.strip())
        for name in ("acme", "zeta")
    )
    archive = tar(("a.txt", b"a"))
    route = f"/v1/inspect?input={owner.post('/v1/inputs', archive)['input']}"
    assert owner.post(route)["files"] == 1
    other.request("POST", route).assert_error(404, "not_found")
    assert other.post("/v1/inspect", archive)["files"] == 1
    Api.on_port(port).request("POST", route).assert_error(401, "unauthenticated")
