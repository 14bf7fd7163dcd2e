"""What a tenant's policy means for images."""

import pytest

from support.tenants import Server, settings_for


@pytest.fixture
def serving(new_daemon, tmp_path):
    def start(**tenants):
        config = {"runtime.container.pool": 0} | settings_for(tenants)
        return Server(new_daemon(config), tmp_path / "server.log").start()

    return start


def test_an_images_root_needs_allow_root(serving, layout, tools):
    server = serving(plain={"images": ["app"]}, trusted={"images": ["app"], "allow_root": True})
    layout.tag(layout.image(tools, User="0", Env=["PATH=/bin"]))
    server.daemon.cli("image", "import", layout.path, "app").ok()
    assert server.tenant("trusted").jobs.run("id", "-u").text == "0\n"
    assert server.tenant("plain").jobs.run("id", "-u").text == "1000\n"


def test_only_an_image_that_the_policy_names_is_pulled(serving, layout, tools, mock):
    layout.tag(layout.image(tools, Env=["PATH=/bin"]), "1")
    name = f"{mock.host}/app:1"
    server = serving(
        stored={"images": ["*"]}, alike={"images": ["127*"]}, named={"images": [f"{mock.host}/*"]}
    )
    stored = server.tenant("stored")
    stored.offer(image=name).assert_error(404, "not_found", "to be pulled")
    server.tenant("alike").offer(image=name).assert_error(403, "forbidden", "images")
    assert mock.requests == []
    server.tenant("named").jobs.run("id", image=name).ok()
    stored.jobs.run("id", image=name).ok()


def test_a_digest_does_not_hide_behind_an_allowed_tag(serving, layout, tools, mock):
    layout.tag(layout.image(tools, Env=["PATH=/bin"]), "prod-1")
    other = layout.tag(layout.image(tools, Env=["PATH=/bin", "DEV=1"]), "dev")
    acme = serving(acme={"images": [f"{mock.host}/app:prod-*"]}).tenant("acme")
    acme.offer(image=f"{mock.host}/app:prod-1@{other['digest']}").assert_error(403, "forbidden")
    assert mock.requests == []
    acme.jobs.run("id", image=f"{mock.host}/app:prod-1").ok()
