"""Making and finding sessions over HTTP, and keeping tenants apart."""

import re

import jsonschema
import pytest

from support import eventually
from support.sessions import Session, listed

pytestmark = pytest.mark.runtimes("container")


def test_sessions_are_listed_newest_first_and_filtered(new_session, daemon):
    old, new = new_session(labels={"team": "a"}), new_session(labels={"team": "b"})
    old.post("pause")
    assert listed(daemon.api) == [new.id, old.id]
    assert listed(daemon.api, query="label=team=b") == [new.id]
    assert listed(daemon.api, query="state=paused") == [old.id]
    daemon.api.request("GET", "/v1/sessions?state=asleep").assert_error(400, "invalid", "asleep")


def test_a_bad_session_is_refused_by_name(tidy_daemon):
    api = tidy_daemon.api
    for body, word in [
        ({"retries": 1}, "retries"),
        ({"lifetme": "1h"}, "lifetme"),
        ({"lifetime": "long"}, "lifetime"),
        ({"idle": []}, "idle"),
        ({"at_deadline": "wait"}, "at_deadline"),
        ({"snapshot": 1}, "snapshot"),
        ({"limits": {"memory": "much"}}, "memory"),
    ]:
        api.request("POST", "/v1/sessions", body).assert_error(400, "invalid", word)
    failed = api.request("POST", "/v1/sessions", {"prepare": "exit 3"})
    assert failed.status // 100 == 4 and b"dependency step" in failed.body
    assert listed(api, query="state=running") == []
    assert Session(tidy_daemon, api.post("/v1/sessions")["id"]).sh("echo up") == "up\n"


@pytest.mark.parametrize("query", ["", "attach=true"])
def test_a_dropped_wait_leaves_no_session(new_server, query):
    server = new_server({"capacity.cpus": 1}, acme={})
    acme = server.tenant("acme")
    holder = Session.create(acme)
    with acme.api.send("POST", f"/v1/sessions?{query}", {}):
        eventually(lambda: len(listed(acme.api)) == 2, "the session to queue")
    eventually(lambda: listed(acme.api) == [holder.id], "the session to go")

    queued = acme.api.post("/v1/sessions?wait=false")
    assert queued["state"] == "starting"
    with acme.api.send("GET", f"/v1/sessions/{queued['id']}?wait=true"):
        pass
    holder.delete()
    assert acme.api.get(f"/v1/sessions/{queued['id']}?wait=true")["state"] == "running"


def session_operations(document):
    for template, methods in document["paths"].items():
        if re.match(r"/v1/(sessions|snapshots)", template) and "/ports/" not in template:
            for method, operation in methods.items():
                yield method.upper(), template, operation


def test_another_tenant_finds_nothing_by_any_route(new_server):
    server = new_server(acme={}, rival={})
    acme, rival = server.tenant("acme"), server.tenant("rival")
    session = Session.create(acme)
    command = session.start("cat", stdin=True)
    snapshot = session.post("snapshots")["id"]
    tried = 0
    for method, template, operation in session_operations(acme.api.get("/openapi.json")):
        if "{id}" not in template:
            continue
        own = snapshot if template.startswith("/v1/snapshots") else session.id
        query = "?path=x" if any(each["name"] == "path" for each in operation["parameters"]) else ""
        theirs, absent = (
            rival.api.request(method, template.format(id=name, number=command.id) + query)
            for name in (own, "absent")
        )
        theirs.assert_error(404, "not_found")
        assert theirs.body.replace(own.encode(), b"absent") == absent.body
        tried += 1
    assert tried > 25
    rival.api.request("POST", "/v1/sessions", {"snapshot": snapshot}).assert_error(404, "not_found")
    assert listed(rival.api) == listed(rival.api, "snapshots") == []

    assert command.show()["state"] == "running"
    assert Session.create(acme, snapshot=snapshot).run("echo", "own").text == "own\n"


def test_answers_fit_the_documents_schemas(tidy_daemon):
    api = tidy_daemon.api
    document = api.get("/openapi.json")
    names = {"number": 1}

    def check(holder, value):
        schema = holder["content"]["application/json"]["schema"]
        validator = jsonschema.Draft202012Validator(schema | {"components": document["components"]})
        validator.validate(value)

    def call(method, route, body=None):
        template, _, query = route.partition("?")
        operation = document["paths"][template][method]
        if body:
            check(operation["requestBody"], body)
        answer = api.request(method.upper(), f"{template.format(**names)}?{query}", body).ok()
        check(operation["responses"]["200"], answer.json())
        return answer.json()

    body = {"lifetime": "5m", "idle": 60, "at_deadline": "pause", "labels": {"a": "b"}}
    names["id"] = call("post", "/v1/sessions", body | {"files": {"f": "x"}})["id"]
    one = "/v1/sessions/{id}"
    terminal = {"columns": 10, "rows": 10}
    call("post", f"{one}/exec?detach=true", {"command": ["cat"], "terminal": terminal})
    call("post", f"{one}/commands/{{number}}/resize", terminal)
    call("get", f"{one}/commands/{{number}}")
    call("post", f"{one}/commands/{{number}}/signal", {"signal": "TERM"})
    call("post", f"{one}/exec", {"command": ["ln", "-s", "f", "link"], "timeout": "1m"})
    call("post", f"{one}/exec", {"command": ["absent"], "env": {"A": "b"}, "stdin": False})
    for rest in ("commands", "usage", "files/list?path=.", "files/stat?path=link"):
        call("get", f"{one}/{rest}")
    call("post", f"{one}/files/folder?path=d")
    call("post", f"{one}/lifetime", {"lifetime": "1h"})
    call("post", f"{one}/publish", {"collect": ["f"]})
    call("post", f"{one}/fork", body)
    call("post", f"{one}/snapshots")
    call("post", f"{one}/pause", {"keep_processes": False})
    call("get", "/v1/sessions")
    call("get", "/v1/snapshots")
    call("post", f"{one}/resume")
    call("delete", one)
