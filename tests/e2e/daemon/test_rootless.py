"""What a daemon without root refuses, and the remedy that it names."""

import pytest

from support.rootless import AS_NOBODY, own_v1_cgroups, user_daemon

# A process whose own user has no id cannot make a user namespace.
WITHOUT_USER_NAMESPACES = ["unshare", "--user"]


@pytest.fixture
def stopped():
    with user_daemon({"runtime.container.pool": 0}) as daemon:
        yield daemon


def with_kernel_setting(name, value):
    """A prefix that shows one command a setting, and changes nothing on the host."""
    script = f"mount -t tmpfs none /proc/sys/kernel; echo {value} >/proc/sys/kernel/{name}"
    return ["unshare", "--mount", "sh", "-ec", script + '; exec "$@"', "sh"]


def test_with_all_that_it_needs_only_the_container_class_runs(stopped):
    """The control for this file."""
    daemon = stopped.serve()
    assert daemon.host.run("echo", "ran").text == "ran\n"
    daemon.host.run("true", runtime="gvisor").assert_refused("gvisor class needs root", "sudo")


def test_a_cgroup_that_is_not_delegated_is_refused(stopped):
    lack = ["cgroup v1", "unified_cgroup_hierarchy"] if own_v1_cgroups() else ["not this user's"]
    with stopped.through(*AS_NOBODY):
        stopped.cli("run", "--", "echo", "ran").assert_refused(*lack, "sudo")


def test_serving_tenants_is_refused(stopped):
    with stopped.through(*stopped.delegated, *AS_NOBODY):
        stopped.cli("serve", "--listen", "127.0.0.1:0").assert_refused("--listen` needs root")


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("apparmor_restrict_unprivileged_userns", 1, "apparmor_restrict_unprivileged_userns is on"),
        ("apparmor_restrict_unprivileged_userns", 0, "allow them in the container"),
        ("unprivileged_userns_clone", 0, "unprivileged_userns_clone to 1"),
    ],
)
def test_what_blocks_user_namespaces_is_named(stopped, name, value, remedy):
    setting = with_kernel_setting(name, value)
    with stopped.through(*stopped.delegated, *setting, *AS_NOBODY, *WITHOUT_USER_NAMESPACES):
        stopped.cli("serve").assert_refused("need user namespaces", remedy)


def test_running_out_of_user_namespaces_is_named(stopped):
    # Each user namespace has this setting for itself.
    script = """echo 1 >/proc/sys/user/max_user_namespaces
        exec unshare --map-user=1 --map-group=1 "$@"
    """
    with stopped.through(*stopped.delegated, *AS_NOBODY, "unshare", "-r", "sh", "-ec", script, "-"):
        stopped.cli("serve").assert_refused("user.max_user_namespaces")


def test_tenants_are_refused(stopped):
    daemon = stopped.serve()
    daemon.cli("tenant", "set", "acme").assert_refused("tenants needs root")
    assert daemon.cli("token", "create", "local").text.startswith("e2b_")
