"""--prepare: a sandbox of its own, whose changes become a cached layer."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import RANDOM_LINE, unique, write_tree


@pytest.fixture
def step():
    """A step that no other test shares. It leaves a new stamp each time that it runs."""
    return f"{RANDOM_LINE} >/var/tmp/stamp # {unique()}"


def stamp(box, **options):
    """Whether the step was cached, and the stamp that the command saw."""
    done = box.run("cat", "/var/tmp/stamp", **options)
    return done.ok().result["prepare"]["cached"], done.text


def test_the_second_run_is_cached(box, step, project):
    write_tree(project, {"file": "content"})
    cached, first = stamp(box, prepare=step, input=project)
    assert not cached
    os.utime(project / "file", (1_000_000_000, 1_000_000_000))
    assert stamp(box, prepare=step, input=project, step="true", label="a=b") == (True, first)


@pytest.mark.parametrize("ingredient", ["command", "variable", "user", "content", "name", "mode"])
def test_each_ingredient_is_in_the_key(box, step, project, ingredient):
    file = write_tree(project, {"file": "one"}) / "file"
    options = {"prepare": step, "input": project, "env": "A=1"}
    _, first = stamp(box, **options)
    assert stamp(box, **options) == (True, first)

    before = file.stat()
    {
        "command": lambda: options.update(prepare=f"{step} again"),
        "variable": lambda: options.update(env="A=2"),
        "user": lambda: options.update(user="root"),
        "content": lambda: file.write_text("two"),
        "name": lambda: file.rename(project / "other"),
        "mode": lambda: file.chmod(0o755),
    }[ingredient]()
    for path in project.iterdir():
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    cached, second = stamp(box, **options)
    assert not cached and second != first


def test_prepare_input_narrows_what_is_seen_and_keyed(box, step, project):
    def run():
        prepare = f"find /scratch /input -type f -printf '%P\\n' | sort -u >/var/tmp/seen; {step}"
        options = {"prepare": prepare, "prepare_input": ["*.txt", "conf/"], "input": project}
        done = box.run("cat", "/var/tmp/seen", "main.py", **options)
        return done.text.split(), done.result["prepare"]["cached"]

    seen = ["conf/a", "needs.txt"]
    write_tree(project, {"needs.txt": "1", "conf/a": "", "main.py": "old"})
    assert run() == ([*seen, "old"], False)
    write_tree(project, {"main.py": "new"})
    assert run() == ([*seen, "new"], True)
    write_tree(project, {"needs.txt": "2"})
    assert run() == ([*seen, "new"], False)


def test_no_cache_runs_the_step_again(box, step):
    _, first = stamp(box, prepare=step)
    cached, second = stamp(box, prepare=step, no_cache=True)
    assert not cached and second != first


def test_edits_deletions_and_renames_are_carried(box, step, project):
    files = ["edited", "deleted", "renamed", "moved/a", "emptied/old", "kept"]
    write_tree(project, dict.fromkeys(files, "1"))
    prepare = f"""set -e
        printf 2 >>edited; rm deleted; mv renamed new-name
        python3 -c 'import os; os.rename("moved", "new-place")'
        rm -r emptied; mkdir emptied; printf 3 >emptied/new; {step}"""
    expected = ["edited:12", "emptied/new:3", "kept:1", "new-name:1", "new-place/a:1"]
    for cached in (False, True):
        done = box.sh("grep -r .; cd /input; grep -r . >&2", prepare=prepare, input=project)
        assert sorted(done.text.split()) == expected
        assert sorted(done.stderr.decode().split()) == sorted(f"{name}:1" for name in files)
        assert done.result["prepare"]["cached"] == cached


def test_a_deletion_from_the_image_is_carried_and_stays_private(box):
    look = "test -e /usr/bin/curl"
    assert box.sh(look, prepare="rm /usr/bin/curl", user="root").ending == ("failed", 1)
    box.sh(look, user="root").ok()


def test_temporary_files_output_and_processes_are_not_carried(box, step):
    prepare = f"touch /tmp/a /output/a /dev/shm/a ~/a || exit; sleep 600 & {step}"
    done = box.sh("find /tmp /output /dev/shm ~ -name a; pgrep -x sleep; true", prepare=prepare)
    assert (done.text, done.artifacts) == ("/home/user/a\n", [])


def test_a_job_cannot_change_the_layer(box, step):
    _, first = stamp(box, prepare=step)
    box.sh("echo changed >/var/tmp/stamp", prepare=step).ok()
    assert stamp(box, prepare=step) == (True, first)


def test_its_output_goes_to_standard_error(box, step):
    done = box.run("echo", "command", prepare=f"echo out; echo err >&2; {step}")
    assert done.text == "command\n"
    assert {b"out", b"err"} <= set(done.stderr.splitlines())
    assert sorted(box.daemon.job(done).log("stream=prepare").split()) == [b"err", b"out"]


def test_a_failed_step_gives_its_status_and_is_never_cached(box):
    runs = [box.run("echo", "command", prepare=f"{RANDOM_LINE}; exit 9") for _ in range(2)]
    for done in runs:
        assert (done.ending, done.stdout) == (("prepare_failed", 9), b"")
        assert (done.result["prepare"]["cached"], done.result["steps"]) == (False, [])
    assert len({box.daemon.job(done).log("stream=prepare") for done in runs}) == 2


def test_the_step_has_a_timeout_of_its_own(box, step):
    """Promise 4."""
    for _ in range(2):
        done = box.run("true", prepare=f"{step}\nsleep 600", prepare_timeout="300ms")
        assert done.ending == ("timed_out", 124)


def test_the_step_runs_under_the_jobs_limits(box, step):
    """Promise 4."""
    prepare = f"python3 -c 'b\"x\" * (200 << 20)' && {step}"
    assert box.run("true", prepare=prepare, memory="64m").ending == ("out_of_memory", 137)
    assert stamp(box, prepare=prepare, memory="512m")[0] is False


def test_identical_steps_at_once_run_once(box, step):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: stamp(box, prepare=f"sleep 1; {step}"), range(4)))
    assert sorted(cached for cached, _ in runs) == [False, True, True, True]
    assert len({text for _, text in runs}) == 1


def test_cancelling_the_job_that_runs_a_shared_step_spares_the_others(box, step):
    prepare = {"command": f"echo ready; sleep 1; {step}"}
    first = box.submit("sleep 600", prepare=prepare).await_log("ready", "stream=prepare")
    second = box.submit("cat /var/tmp/stamp", prepare=prepare)
    assert first.cancel()["outcome"] == "cancelled"
    assert second.wait()["outcome"] == "succeeded"


def test_erasing_an_input_erases_the_layers_built_from_it(box, project):
    name = unique()
    write_tree(project, {name: ""})
    digest = box.run("true", input=project, prepare=f"cp {name} ~").ok().result["input"]
    layers = box.daemon.state / "tenants/local/layers"
    assert list(layers.glob(f"*/home/user/{name}"))
    box.daemon.api.delete(f"/v1/inputs/{digest}")
    assert not list(layers.glob(f"*/home/user/{name}"))


def test_a_glob_that_matches_nothing_is_pointed_out(box, step, project):
    write_tree(project, {"needs.txt": ""})
    options = {"prepare": step, "input": project}
    done = box.run("true", prepare_input=["*.txt", "typo"], collect=["*.txt", "*.log"], **options)
    assert [b"'typo'" in done.stderr, b"'*.log'" in done.stderr] == [True, True]
    assert len(done.ok().result["warnings"]) == 2
    box.run("true", prepare_input="typo", **options).assert_refused("typo")


def test_hard_links_in_a_layer_take_no_more_room(box, step):
    prepare = f"head -c 4M /dev/zero >a; for i in $(seq 9); do ln a link$i; done; {step}"
    assert box.run("stat", "-c", "%s", "link9", prepare=prepare, disk="8m").text == "4194304\n"
