"""Importing layered images: the tree that they give, and the ones that are refused."""

import json
import os
import shutil
import subprocess
import tarfile

import pytest

from support import MIB, eventually
from support.oci import (
    describe_tree,
    digest_of,
    folder,
    hard_link,
    layer,
    member,
    skopeo_copy,
    stored_state,
    symlink,
    tool,
    tree_of,
)

LONG = "long/" + "n" * 200

LAYERS = [
    layer(
        folder("."),
        *map(folder, ["gone", "gone/deep", "opaque", "opaque/kept", "to-file", "usr", "long"]),
        *map(member, ["gone/deep/file", "opaque/old", "opaque/kept/old", "to-file/inside"]),
        *map(member, ["deleted", "to-folder", "usr/old", "again", LONG]),
        member("original", b"shared"),
        member("rewritten", b"first"),
        hard_link("keeps-first", "rewritten"),
        symlink("lib", "usr"),
        symlink("link-to-folder", "/usr"),
        folder("private", 0o700, uid=7, gid=8),
        member("private/setuid", b"#!", mode=0o6755, uid=65534, gid=50),
        folder("sticky", 0o1777),
        form=tarfile.GNU_FORMAT,
    ),
    layer(
        *map(member, [".wh.gone", ".wh.deleted", ".wh.again", ".wh.never-there"]),
        folder("opaque", 0o750),
        folder("opaque/kept"),
        member("opaque/kept/before-marker"),
        member("opaque/.wh..wh..opq"),
        member("opaque/after-marker"),
        member("to-file", b"was a folder"),
        folder("to-folder"),
        member("to-folder/inside"),
        folder("link-to-folder"),
        hard_link("linked-across", "original"),
        member("rewritten", b"second", mtime=1_700_000_000.5),
        member("lib/through-link"),
        member("lib/.wh.old"),
        symlink("long/" + "é" * 120, LONG, uid=3, gid=4),
    ),
    layer(
        member("again", b"back", mode=0o400),
        folder("private", 0o711, uid=9),
        # A marker that comes late makes umoci lose this folder's time.
        folder("opaque/kept"),
    ),
]


@pytest.fixture(scope="module")
def by_umoci(tmp_path_factory):
    """A layout that umoci made in each of its three ways, and the tree that it unpacks."""
    work = tmp_path_factory.mktemp("umoci")
    image = f"{work}/layout:1"
    tool("umoci", "init", "--layout", work / "layout")
    tool("umoci", "new", "--image", image)
    for content in LAYERS:
        (work / "layer.tar").write_bytes(content)
        tool("umoci", "raw", "add-layer", "--image", image, work / "layer.tar")
    tool("umoci", "unpack", "--image", image, work / "edited")
    shutil.rmtree(work / "edited/rootfs/to-folder")
    (work / "edited/rootfs/repacked").write_text("new")
    tool("umoci", "repack", "--image", image, work / "edited")
    (work / "inserted").write_text("odd length")
    tool("umoci", "insert", "--image", image, work / "inserted", "/usr/inserted")
    tool("umoci", "unpack", "--image", image, work / "expected")
    return work / "layout", describe_tree(work / "expected/rootfs")


def convert(layout, form, target):
    source = f"oci:{layout}:1"
    if form == "folder":
        return layout
    if form == "zstd":
        skopeo_copy(source, f"oci:{target}:1", "--dest-compress-format=zstd")
    elif form == "plain":
        skopeo_copy(source, f"dir:{target}.dir", "--dest-decompress")
        skopeo_copy(f"dir:{target}.dir", f"oci:{target}:1", "--dest-oci-accept-uncompressed-layers")
    elif form in ("tar", "gztar", "zip"):
        return shutil.make_archive(target, form, layout.parent, layout.name)
    elif form == "docker-archive.gz":
        skopeo_copy(source, f"docker-archive:{target}:app:1")
        tool("gzip", target)
        return f"{target}.gz"
    else:
        skopeo_copy(source, f"{form}:{target}")
    return target


FORMS = "folder zstd plain tar gztar zip oci-archive docker-archive docker-archive.gz"


@pytest.mark.parametrize("form", FORMS.split())
def test_every_form_unpacks_as_umoci_does(daemon, by_umoci, form, tmp_path):
    layout, expected = by_umoci
    path = convert(layout, form, tmp_path / "image")
    if form in ("zstd", "plain"):
        layers = json.loads(tool("skopeo", "inspect", "--raw", f"oci:{path}"))["layers"]
        assert layers[0]["mediaType"].endswith("+zstd" if form == "zstd" else ".tar")
    image = daemon.report("image", "import", path, "app")
    assert describe_tree(tree_of(daemon, image)) == expected


def test_deleted_files_and_an_opaque_folders_old_contents_are_absent(daemon, layout):
    """Fault 9."""
    manifest = layout.tag(layout.image(*LAYERS))
    image = daemon.report("image", "import", layout.path, "app")
    assert image["digest"] == manifest["digest"]
    tree = describe_tree(tree_of(daemon, image))
    assert not {"gone", "deleted", "usr/old", "to-file/inside"} & tree.keys()
    assert {name for name in tree if name.startswith("opaque/")} == {
        "opaque/kept",
        "opaque/kept/before-marker",
        "opaque/after-marker",
    }
    assert not [name for name in tree if ".wh." in name]
    assert tree["original"][-1] == {"original", "linked-across"}


@pytest.mark.parametrize("relative", [False, True])
def test_a_layers_symlink_leads_nowhere_outside(daemon, layout, canary, relative):
    """Fault 10: writes, whiteouts and modes all land inside the image."""
    inside = str(canary.folder).lstrip("/")
    target = "../" * 20 + inside if relative else canary.folder
    lower = layer(symlink("out", target), symlink("file", f"{target}/canary"))
    removals = layer(member("out/.wh.canary"), member("out/.wh..wh..opq"))
    writes = layer(member("out/canary", b"new"), member("file", b"own"), folder("out/made", 0o700))
    layout.tag(layout.image(lower, removals, writes))
    tree = tree_of(daemon, daemon.report("image", "import", layout.path, "app"))
    assert (tree / inside / "canary").read_text() == "new"
    assert (tree / "file").read_text() == "own"
    canary.assert_untouched()


def test_a_layer_cannot_name_what_is_outside(daemon, layout, canary):
    """Fault 10."""
    up = "../" * 20 + str(canary.file)
    for entry, words in [(member(up), "'..'"), (hard_link("a", canary.file), "hard link")]:
        layout.tag(layout.image(layer(member("first")), layer(entry)))
        daemon.cli("image", "import", layout.path, "app").assert_refused("layer 2 of 2", words)
    canary.assert_untouched()


def test_special_files_are_left_out_and_still_hide_what_was_there(daemon, layout):
    special = [member("a", kind=tarfile.CHRTYPE), member("b", kind=tarfile.FIFOTYPE)]
    layout.tag(layout.image(layer(*map(member, "abc")), layer(*special)))
    tree = tree_of(daemon, daemon.report("image", "import", layout.path, "app"))
    assert os.listdir(tree) == ["c"]


def test_one_of_several_images_is_chosen_by_name(daemon, layout):
    one, two = (layout.tag(layout.image(layer(member(name))), name) for name in ("one", "two"))
    daemon.cli("image", "import", layout.path, "app").assert_refused("--ref", "'one', 'two'")
    daemon.cli("image", "import", layout.path, "app", "--ref", "six").assert_refused("'six'")
    assert daemon.report("image", "import", layout.path, "app:two")["digest"] == two["digest"]
    chosen = daemon.report("image", "import", layout.path, "app:two", "--ref", "one")
    assert chosen["digest"] == one["digest"]


def spoil(layout, fault):
    content = layer(member("file", os.urandom(5000)))
    manifest = layout.tag(layout.image(layer(member("lower")), content))
    config, top = layout.read(manifest)["config"], layout.read(manifest)["layers"][1]
    stored = layout.blobs[top["digest"]]
    if fault == "layer":
        # The time in the gzip header, so that nothing but the digest can tell.
        layout.overwrite(top, stored[:4] + b"\1" + stored[5:])
    elif fault in ("config", "manifest"):
        document = config if fault == "config" else manifest
        layout.overwrite(document, layout.blobs[document["digest"]].replace(b": ", b":\t", 1))
    elif fault == "content":
        layout.tag(layout.image(content, diff_ids=[digest_of(b"other")]))
    elif fault == "cut file":
        layout.overwrite(top, stored[:-100])
    elif fault == "cut tar":
        layout.tag(layout.image(content[:3000]))
    elif fault == "missing":
        layout.file_of(top).unlink()
    elif fault == "platform":
        layout.tag(layout.index(layout.image(content, architecture="s390x")))
    elif fault == "bomb":
        layout.tag(layout.image(member("zeros", size=1 << 40)[0].tobuf() + bytes(MIB)))
    elif fault == "empty":
        layout.tag(layout.image(layer()))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("layer", "layer 2 of 2: it has the wrong digest"),
        ("config", "the configuration has the wrong digest"),
        ("manifest", "the manifest has the wrong digest"),
        ("content", "its content has the wrong digest"),
        ("cut file", "truncated"),
        ("cut tar", "truncated"),
        ("missing", "is missing"),
        ("platform", "it has 'linux/s390x'"),
        ("bomb", "limit"),
        ("empty", "no files"),
    ],
)
def test_a_faulty_image_is_refused_and_changes_nothing(daemon, layout, fault, words):
    layout.tag(layout.image(layer(member("good"))))
    daemon.cli("image", "import", layout.path, "app").ok()
    before = stored_state(daemon)
    spoil(layout, fault)
    daemon.cli("image", "import", layout.path, "app").assert_refused(words)
    assert stored_state(daemon) == before


def test_an_interrupted_import_leaves_nothing(daemon, layout, tmp_path):
    layout.tag(layout.image(layer(member("file", os.urandom(2 * MIB)))))
    shutil.make_archive(tmp_path / "image", "tar", layout.path)
    whole = (tmp_path / "image.tar").read_bytes()
    before = stored_state(daemon)
    client = daemon.spawn("image", "import", "/dev/stdin", "app", stdin=subprocess.PIPE)
    client.stdin.write(whole[:MIB])
    client.stdin.flush()
    client.terminate()
    eventually(lambda: client.poll() is not None, "the client to end")
    assert stored_state(daemon) == before
    daemon.cli("image", "import", "/dev/stdin", "app", input=whole).ok()
