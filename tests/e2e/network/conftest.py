"""Every daemon here runs in a sealed network namespace, from which nothing can leave."""

import contextlib
import shutil

import pytest

from support import packages, sealed, unique
from support.cli import Runner
from support.daemon import Daemon
from support.decoys import Dns, Echo, Proxy, Web, make_certificate
from support.sealed import PRIVATE, PUBLIC

CERTIFIED = ["site.test", "other.test", "billing.test"]
CERTIFIED += ["pypi.org", "files.pythonhosted.org", "registry.npmjs.org"]


class Internet:
    """`inside` and `listed` are on the daemon's own host, and the other servers are not."""

    def __init__(self, folder, stack):
        def keep(thing):
            return stack.enter_context(contextlib.closing(thing))

        self.folder = folder
        self.host, world = keep(sealed.Namespace()), keep(sealed.Namespace())
        sealed.join(self.host, world)
        tls = make_certificate(folder, CERTIFIED)
        self.input = folder / "input"
        self.input.mkdir()
        shutil.copy(folder / "ca.pem", self.input)
        self.token = folder / "billing.token"

        public = packages.python_index("https://files.pythonhosted.org")
        public |= packages.npm_registry("https://registry.npmjs.org")
        public |= packages.git_repository(folder / "repository")
        mirrored = packages.python_index("") | packages.npm_registry("http://mirror.test:8081")
        names = [*CERTIFIED, "a.site.test", "db.test", "uncertified.test", "proxy.test"]
        self.records = dict.fromkeys(names, [PUBLIC]) | {"mirror.test": [PRIVATE]}

        self.web = keep(Web(world, 80, public))
        self.tls = keep(Web(world, 443, public, tls))
        self.mirror = keep(Web(world, 8081, mirrored))
        self.echo = keep(Echo(world, 5432))
        self.proxy = keep(Proxy(world, 3128))
        self.inside = keep(Web(self.host, 80, {}))
        self.listed = keep(Web(self.host, 8081, {}))
        self.dns = keep(Dns(self.host, 5353, self.records))

    def reset(self):
        self.secret = unique()
        self.token.write_text(f"Bearer {self.secret}\n")
        for server in vars(self).values():
            if hasattr(server, "forget"):
                server.forget()

    def daemon(self, state, settings):
        config = {
            "egress.resolver": "127.0.0.1:5353",
            "egress.allow_private": [f"{PRIVATE}:8081", "127.0.0.1:8081"],
        }
        daemon = Daemon(state, config | settings)
        daemon.command = [*self.host.prefix, *daemon.command]
        return daemon

    def service(self, name, url, trusted=True):
        settings = {
            "url": url,
            "headers.Authorization.file": str(self.token),
            "allow": ["GET /invoices/*", "POST /invoices/*/pay", "* /open/*"],
        } | ({"ca_file": str(self.folder / "ca.pem")} if trusted else {})
        return {f"services.{name}.{key}": value for key, value in settings.items()}

    def runner(self, daemon, **defaults):
        names = ["CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"]
        names.append("npm_config_cafile")
        trust = [f"{name}=/input/ca.pem" for name in names]
        return Runner(daemon, input=self.input, env=trust, **defaults)


@pytest.fixture(scope="session")
def _internet(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Internet(tmp_path_factory.mktemp("internet"), stack)


@pytest.fixture
def net(_internet):
    _internet.reset()
    return _internet


@pytest.fixture(scope="session")
def _gateway(_internet, tmp_path_factory, base_image):
    net = _internet
    settings = net.service("billing", "https://billing.test/api")
    settings |= net.service("untrusted", "https://billing.test", trusted=False)
    settings |= net.service("misnamed", "https://uncertified.test")
    settings |= net.service("cleartext", "http://billing.test")
    settings |= net.service("private", "http://mirror.test:8081")
    settings |= net.service("unlisted", "http://mirror.test")
    state = tmp_path_factory.mktemp("gateway") / "state"
    with contextlib.closing(net.daemon(state, settings)) as daemon:
        daemon.serve().cli("image", "import", base_image, "base").ok()
        yield daemon


@pytest.fixture
def job(net, _gateway):
    """Runs containers in the `host` image, whose tools trust the decoys' certificate."""
    yield net.runner(_gateway, image="host")
    _gateway.cancel_all()


@pytest.fixture
def each_class(net, _gateway, runtime):
    yield net.runner(_gateway, image="base", runtime=runtime)
    _gateway.cancel_all()


@pytest.fixture
def configured(net, tmp_path_factory):
    """Starts a daemon with further settings, and returns a runner like `job`."""
    with contextlib.ExitStack() as stack:

        def start(settings, **variables):
            daemon = net.daemon(tmp_path_factory.mktemp("configured") / "state", settings)
            daemon.environment |= variables
            stack.enter_context(contextlib.closing(daemon))
            return net.runner(daemon.serve(), image="host")

        yield start
