"""The pool of single-use sandboxes."""

from concurrent.futures import ThreadPoolExecutor

from support import eventually, host


def test_one_pool_serves_any_image_input_and_limits(container, project):
    (project / "file").touch()
    for options in ({}, {"image": "host"}, {"input": project}, {"memory": "32m", "disk": "8m"}):
        container.daemon.await_full_pools()
        assert container.run("true", **options).ok().result["record"]["pooled"]


def test_jobs_run_with_the_pool_off(unpooled):
    assert unpooled.report("status")["pools"]["container"] == {"ready": 0, "size": 0}
    assert unpooled.host.run("true").ok().result["record"]["pooled"] is False
    unpooled.assert_idle()


def test_a_sandbox_serves_one_job_and_is_replaced(new_daemon):
    """Promise 1."""
    daemon = new_daemon({"runtime.container.pool": 1}).serve()
    used = set()
    for _ in range(5):
        daemon.assert_idle()
        [agent] = daemon.processes_in("agent")
        assert agent not in used
        used.add(agent)
        assert daemon.host.run("true").ok().result["record"]["pooled"]
        assert not agent.is_alive()


def test_a_burst_larger_than_the_pool(new_daemon):
    daemon = new_daemon({"runtime.container.pool": 2}).serve()
    with ThreadPoolExecutor(24) as pool:
        printed = list(pool.map(lambda n: daemon.host.run("echo", str(n)).text, range(48)))
    assert printed == [f"{n}\n" for n in range(48)]
    daemon.assert_idle()


def test_an_idle_sandbox_costs_at_most_four_descriptors(new_daemon):
    def descriptors(size):
        daemon = new_daemon({"runtime.container.pool": size}).serve()
        assert daemon.await_full_pools() == size
        process = daemon.process()
        # The least of several readings leaves out connections that are still closing.
        return min(len(process.descriptors()) for _ in range(10) if daemon.observe())

    assert 0 < round((descriptors(18) - descriptors(2)) / 16) <= 4


def test_a_pooled_sandbox_that_died_is_not_handed_out(new_daemon):
    daemon = new_daemon().serve()
    daemon.await_full_pools()
    agents = daemon.processes_in("agent")
    assert agents
    for agent in agents:
        agent.send()
    eventually(lambda: not host.living(agents), "the agents to die")
    assert daemon.host.run("echo", "fine").text == "fine\n"
    daemon.assert_idle()


def test_pooled_sandboxes_die_with_the_daemon(new_daemon):
    daemon = new_daemon().serve()
    daemon.await_full_pools()
    assert daemon.processes_in("agent")
    processes = daemon.observe()
    daemon.crash()
    eventually(lambda: not host.living(processes), "the pool to die")
    daemon.serve().assert_idle()
