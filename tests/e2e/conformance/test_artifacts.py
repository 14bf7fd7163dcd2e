"""Promise 7: only regular files are published, from a view that the sandbox cannot change."""

import hashlib
import os

import pytest

from support import SHORT_TIMEOUT, read_tree, write_tree


def test_files_are_published_with_their_hashes(box, out):
    files = {"report.csv": "a,b", "deep/er/résumé 1.txt": "text", "empty": "", "same": "a,b"}
    writes = (f"printf %s '{content}' >'{name}'" for name, content in files.items())
    done = box.sh(f"cd /output; mkdir -p deep/er; {'; '.join(writes)}", output=out).ok()
    assert read_tree(out) == files
    assert {a["path"]: (a["size"], a["sha256"]) for a in done.result["artifacts"]} == {
        name: (len(content), hashlib.sha256(content.encode()).hexdigest())
        for name, content in files.items()
    }
    assert (done.result["rejected"], done.result["partial"]) == ([], False)


def test_a_failed_job_publishes_too(box, out):
    assert box.sh("printf x >/output/file; exit 3", output=out).ending == ("failed", 3)
    assert read_tree(out) == {"file": "x"}


def test_other_kinds_are_rejected_and_their_siblings_published(box, runtime, out, canary):
    script = f"""set -e; cd /output; printf x >real; mkfifo pipe; touch "$(printf '\\377')"
        ln -s {canary.file} to-host; ln -s /etc to-folder; ln -s real to-sibling
        python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'"""
    done = box.sh(script, output=out).ok()
    reasons = {entry["path"]: entry["reason"] for entry in done.result["rejected"]}
    links = dict.fromkeys(["to-folder", "to-host", "to-sibling"], "symlink")
    # The Sentry keeps these two in its own memory, so they end with it.
    special = {} if runtime == "gvisor" else {"pipe": "fifo", "socket": "socket"}
    assert reasons == links | special | {"\\xff": "invalid_name"}
    assert os.listdir(out) == done.artifacts == ["real"]
    assert box.daemon.job(done).artifact("to-host").status == 404


def test_modes_neither_hide_a_file_nor_reach_the_host(box, out):
    script = (
        "cd /output; mkdir d; printf x | tee d/locked >setuid; chmod 0 d/* d; chmod 6777 setuid"
    )
    box.sh(script, output=out).ok()
    assert read_tree(out) == {"d/locked": "x", "setuid": "x"}
    assert (out / "setuid").stat().st_mode & 0o7000 == 0


@pytest.mark.parametrize(
    ("script", "option", "too_small", "enough"),
    [
        ("head -c 600 /dev/zero | tee a >b", "max_output", 1199, 1200),
        ("truncate -s 10M sparse", "max_output", "9m", "10m"),
        ("head -c 1000 /dev/zero >a; ln a b; ln a c", "max_output", 2999, 3000),
        ("touch a b c d e", "max_files", 4, 5),
    ],
    ids=["bytes", "sparse file", "hard links", "files"],
)
def test_past_a_limit_nothing_is_published(box, out, script, option, too_small, enough):
    """Promise 4."""
    script = f"cd /output; {script}"
    over = box.sh(script, output=out, **{option: too_small})
    over.assert_refused()
    assert (over.result["outcome"], over.artifacts, read_tree(out)) == ("output_limit", [], {})
    assert box.sh(script, **{option: enough}).ok().artifacts


def test_a_huge_sparse_file_is_refused_without_being_read(lone):
    assert lone.run("truncate", "-s", "1T", "/output/file").ending == ("output_limit", 125)


def test_very_deep_output_is_not_published(lone):
    source = """
import os
os.chdir("/output")
for _ in range(3000):
    os.mkdir("d")
    os.chdir("d")
open("file", "w")"""
    done = lone.python(source, step="touch /output/shallow").ok()
    assert done.artifacts == ["shallow"]
    assert [entry["reason"] for entry in done.result["rejected"]] == ["too_deep"]


def test_collect_adds_matching_files_from_scratch(box, project, out):
    write_tree(project, {"given.log": "1", "other.txt": "2"})
    script = "mkdir sub; printf 3 >sub/made.log; ln -s /etc/passwd link.log; printf 4 >/output/a"
    done = box.sh(script, input=project, output=out, collect="*.log").ok()
    assert read_tree(out) == {"given.log": "1", "sub/made.log": "3", "a": "4"}
    assert done.result["rejected"] == [{"path": "link.log", "reason": "symlink"}]


def test_collected_files_count_against_the_limits(box):
    script = "touch a.log b.log /output/c"
    assert box.sh(script, collect="*.log", max_files=2).ending == ("output_limit", 125)
    assert len(box.sh(script, collect="*.log", max_files=3).ok().artifacts) == 3


@pytest.mark.parametrize(
    ("then", "limit", "ending"),
    [
        ("sleep 600", {"timeout": SHORT_TIMEOUT}, ("timed_out", 124)),
        ("python3 -c 'b\"x\" * (200 << 20)'", {"memory": "64m"}, ("out_of_memory", 137)),
    ],
    ids=["timeout", "memory"],
)
def test_a_job_stopped_at_a_limit_publishes_only_if_asked(box, out, then, limit, ending):
    script = f"printf x >/output/file; {then}"
    usual = box.sh(script, output=out, **limit)
    assert (usual.ending, usual.result["partial"], read_tree(out)) == (ending, False, {})
    asked = box.sh(script, output=out, publish="always", **limit)
    assert (asked.ending, asked.result["partial"], read_tree(out)) == (ending, True, {"file": "x"})


def test_a_background_writer_cannot_change_what_is_published(box, out):
    """Promise 5. Read while the writer ran, the two files would differ by more than a line."""
    script = """cd /output; head -c 20M /dev/zero >b-slow-to-import
        setsid sh -c 'while :; do echo >>a; echo >>c; done' &
        until test -s c; do :; done"""
    done = box.sh(script, output=out).ok()
    assert (out / "a").stat().st_size - (out / "c").stat().st_size in (0, 1)
    for artifact in done.result["artifacts"]:
        content = box.daemon.job(done).artifact(artifact["path"]).ok().body
        assert content == (out / artifact["path"]).read_bytes()
        assert hashlib.sha256(content).hexdigest() == artifact["sha256"]


@pytest.mark.parametrize("link", ["sub", "sub/canary"])
def test_output_is_not_written_through_a_symlink(box, out, canary, link):
    """Fault: a host write followed a link that was already there."""
    script = "mkdir /output/sub; printf new >/output/sub/canary"
    (out / link).parent.mkdir(parents=True)
    (out / link).symlink_to(canary.folder if link == "sub" else canary.file)
    done = box.sh(script, output=out)
    canary.assert_untouched()
    if (out / link).is_symlink():
        done.assert_refused("sub")
        (out / link).unlink()
        box.daemon.cli("artifacts", done.result["id"], "--output", out).ok()
    assert read_tree(out) == {"sub/canary": "new"}


def test_output_replaces_its_own_files_and_leaves_others(box, out):
    write_tree(out, {"report": "a longer old one", "other": "kept"})
    box.sh("printf new >/output/report", output=out).ok()
    assert read_tree(out) == {"report": "new", "other": "kept"}


def test_collected_input_need_not_fit_the_disk(box, project):
    (project / "large").write_bytes(b"x" * (80 << 20))
    done = box.run("true", input=project, collect="large", disk="8m").ok()
    assert [artifact["size"] for artifact in done.result["artifacts"]] == [80 << 20]
