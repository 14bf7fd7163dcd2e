"""E2B's own JavaScript client, driven by the files in tests/clients/e2b."""

import contextlib
import http.server
import threading

import pytest


@pytest.mark.parametrize("subject", ["commands", "files", "git", "lifecycle"])
def test_the_sdk(e2b, subject):
    e2b.test(f"e2b/{subject}.test.js", OTHER_KEY=e2b.tenant("other").token)


@pytest.mark.runtimes("gvisor", "microvm")
def test_the_other_classes(e2b, runtime):
    e2b.test("e2b/each_class.test.js", TEMPLATE=runtime)


class Welcome(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()


@contextlib.contextmanager
def decoy(address):
    with http.server.ThreadingHTTPServer((address, 0), Welcome) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"{address}:{server.server_port}"
        finally:
            server.shutdown()


def test_network_rules(new_e2b):
    with contextlib.ExitStack() as stack:
        decoys = [stack.enter_context(decoy(f"127.0.0.{last}")) for last in (2, 3, 4)]
        server = new_e2b({"egress.allow_private": decoys}, acme={"allow": decoys[:2]})
        server.test("e2b/network.test.js", TEMPLATE="host", DECOYS=" ".join(decoys))


@pytest.mark.parametrize("name", ["E2B_API_URL", "E2B_SANDBOX_URL"])
def test_the_sdk_does_not_load_without_both_urls(node, name):
    """Its default is the hosted service. Loading it calls nothing."""
    load = "await import('./sdk.js')"
    assert node.run("--input-type=module", "-e", load).returncode == 0
    done = node.run("--input-type=module", "-e", f"delete process.env.{name}; {load}")
    assert done.returncode != 0 and f"{name} must be" in done.stdout
