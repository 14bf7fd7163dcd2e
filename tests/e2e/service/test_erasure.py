"""Retention, gc and the DELETE routes leave no byte behind."""

import contextlib
import sqlite3

import pytest

from support import CHECKOUT, eventually, unique


def leave_traces(tenant, project):
    """Runs a job that puts one secret everywhere that a job can. Returns it and the job."""
    secret = unique()
    (project / secret).write_text(secret)
    done = tenant.jobs.sh(
        f"echo {secret} | tee /output/{secret}",
        input=project,
        prepare=f"cp {secret} copy",
        label=f"k={secret}",
        env=f"V={secret}",
    )
    (project / secret).unlink()
    return secret, tenant.job(done.ok())


@pytest.mark.parametrize("way", ["routes", "gc", "retention", "tenant"])
def test_erased_data_is_in_no_file(new_server, project, way):
    server = new_server(rival={})
    daemon = server.daemon
    daemon.cli("tenant", "set", "acme", '{"runtimes": ["container"], "images": ["host"]}').ok()
    acme, rival = server.tenant("acme"), server.tenant("rival")
    secret, job = leave_traces(acme, project)
    (project / "kept").write_text(kept := unique())
    digest = rival.jobs.run("true", input=project).ok().result["input"]
    in_use = rival.jobs.submit("read line; cat kept", input=digest, stdin=True)
    assert server.holds(secret) and acme.stored() > 0

    if way == "routes":
        acme.api.delete(f"/v1/inputs/{job.show()['input']}")
        acme.api.delete(job.path)
    elif way == "gc":
        assert daemon.report("gc")["jobs"] == 0
        planned = daemon.report("gc", "--older-than", "0", "--dry-run")
        assert (planned["jobs"], planned["inputs"], planned["layers"]) == (2, 1, 1)
        assert job.log()
        assert daemon.report("gc", "--older-than", "0") == planned | {"dry_run": False}
    elif way == "retention":
        file = daemon.state / "config.toml"
        usual = file.read_text()
        file.write_text(usual + 'storage.retention = "1s"\n')
        daemon.cli("reload").ok()
        eventually(lambda: server.audit("event=collected") and acme.stored() == 0, "it to expire")
        file.write_text(usual)
        daemon.cli("reload").ok()
    else:
        acme.jobs.hold()
        assert daemon.report("tenant", "delete", "acme")["jobs"] == 2
        daemon.cli("tenant", "delete", "acme").assert_refused("no tenant")
        daemon.cli("tenant", "set", "acme").ok()
        acme.api.request("GET", "/v1/jobs").assert_error(401, "unauthenticated")
        acme = server.tenant("acme")

    eventually(lambda: not list(daemon.state.glob("staging/*")), "the removals to end")
    assert not server.holds(secret)
    assert (acme.stored(), acme.api.get("/v1/jobs")["jobs"]) == (0, [])
    in_use.send_stdin()
    assert in_use.await_log(kept)


def test_a_daemon_started_without_its_file_expires_nothing(new_daemon, tmp_path):
    daemon = new_daemon({"storage.retention": "1ms"})
    (tmp_path / "real.toml").write_text('storage.retention = "never"')
    daemon.serve("--config", tmp_path / "real.toml").host.run("true").ok()
    daemon.shutdown()
    assert daemon.report("gc", "--dry-run")["jobs"] == 0
    daemon.shutdown()
    daemon.serve()
    eventually(lambda: not daemon.api.get("/v1/jobs")["jobs"], "the job to expire")


def test_an_old_database_is_backed_up_and_the_backup_expires(new_daemon):
    daemon = new_daemon()
    with contextlib.closing(sqlite3.connect(daemon.state / "bulkhead.db")) as database:
        database.executescript((CHECKOUT / "src/store/testdata/format-1.sql").read_text())
        database.executescript("DELETE FROM jobs WHERE state != 'finished'; DELETE FROM inputs")
    daemon.serve().host.run("true").ok()
    backup = daemon.state / "bulkhead.db.format-1.backup"
    with contextlib.closing(sqlite3.connect(backup)) as database:
        assert database.execute("PRAGMA user_version").fetchall() == [(1,)]
        assert database.execute("SELECT id FROM jobs").fetchall() == [("done",)]
    report = daemon.report("gc")
    assert (report["jobs"], report["backups"]) == (0, 0)
    assert daemon.report("gc", "--older-than", "0")["backups"] == 1 and not backup.exists()


def test_a_layer_goes_with_the_job_whose_files_it_was_built_from(new_server):
    server = new_server(acme={})
    acme, secret = server.tenant("acme"), unique()
    job = acme.jobs.submit("true", files={"a": secret}, prepare="cp a b")
    assert job.wait()["outcome"] == "succeeded"
    [copy] = server.daemon.state.glob("tenants/acme/layers/*/scratch/b")
    assert copy.read_text() == secret
    acme.api.delete(job.path)
    eventually(lambda: not list(server.daemon.state.glob("staging/*")), "the removals to end")
    assert not copy.exists() and not server.holds(secret)
