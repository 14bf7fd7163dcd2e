"""Small OCI images: made by umoci and skopeo, or written here when they must be faulty."""

import gzip
import hashlib
import io
import json
import os
import platform
import shutil
import stat
import subprocess
import tarfile
from pathlib import Path

from support import DEADLINE

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
TYPE = "application/vnd.oci.image."
TIME = 1_600_000_000


def tool(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def skopeo_copy(source, target, *options):
    tool("skopeo", "--insecure-policy", "copy", "--quiet", *options, source, target)


def member(name, content=b"", kind=tarfile.REGTYPE, **attributes):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mtime = kind, len(content), TIME
    for key, value in attributes.items():
        setattr(info, key, value)
    return info, content


def folder(name, mode=0o755, **attributes):
    return member(name, kind=tarfile.DIRTYPE, mode=mode, **attributes)


def symlink(name, target, **attributes):
    return member(name, kind=tarfile.SYMTYPE, linkname=str(target), **attributes)


def hard_link(name, target):
    return member(name, kind=tarfile.LNKTYPE, linkname=str(target))


def layer(*members, form=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=form) as archive:
        for info, content in members:
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def programs_layer(*names):
    """The host's programs in /bin, with what they load, and nothing else."""
    files = {f"bin/{name}": shutil.which(name, path="/usr/bin:/bin") for name in names}
    loaded = tool("ldd", *files.values()).split()
    files |= {word[1:]: word for word in loaded if word[0] == "/" and word[-1] != ":"}
    return layer(
        *(member(name, Path(path).read_bytes(), mode=0o755) for name, path in files.items())
    )


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Layout:
    """An OCI layout. `blobs` and `tags` let a mock registry serve it."""

    def __init__(self, path):
        self.path = path
        self.blobs = {}
        self.tags = {}
        (path / "blobs/sha256").mkdir(parents=True)
        (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def file_of(self, descriptor):
        return self.path / "blobs" / descriptor["digest"].replace(":", "/")

    def store(self, content, kind):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        descriptor = {"mediaType": TYPE + kind, "digest": digest_of(content), "size": len(content)}
        self.overwrite(descriptor, content)
        return descriptor

    def overwrite(self, descriptor, content):
        self.blobs[descriptor["digest"]] = content
        self.file_of(descriptor).write_bytes(content)

    def read(self, descriptor):
        return json.loads(self.blobs[descriptor["digest"]])

    def image(self, *tars, architecture=ARCHITECTURE, diff_ids=None, **config):
        where = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": diff_ids or [digest_of(tar) for tar in tars]}
        layers = [self.store(gzip.compress(tar, 1, mtime=0), "layer.v1.tar+gzip") for tar in tars]
        manifest = {
            "schemaVersion": 2,
            "mediaType": TYPE + "manifest.v1+json",
            "config": self.store(where | {"config": config, "rootfs": rootfs}, "config.v1+json"),
            "layers": layers,
        }
        return self.store(manifest, "manifest.v1+json") | {"platform": where}

    def index(self, *images):
        document = {"schemaVersion": 2, "mediaType": TYPE + "index.v1+json", "manifests": images}
        return self.store(document, "index.v1+json")

    def tag(self, descriptor, name="1"):
        self.tags[name] = descriptor
        manifests = [
            tagged | {"annotations": {"org.opencontainers.image.ref.name": tag}}
            for tag, tagged in self.tags.items()
        ]
        index = {"schemaVersion": 2, "manifests": manifests}
        (self.path / "index.json").write_text(json.dumps(index))
        return descriptor


def describe_tree(root):
    """All that unpacking decides about each entry, with the names that share its inode."""
    paths = [root]
    for parent, folders, files in os.walk(root):
        paths += [Path(parent, name) for name in folders + files]
    names = {}
    for path in paths:
        names.setdefault(path.lstat().st_ino, set()).add(str(path.relative_to(root)))
    entries = {}
    for path in paths:
        info = path.lstat()
        content = None
        if stat.S_ISLNK(info.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(info.st_mode):
            content = digest_of(path.read_bytes())
        owner = info.st_uid, info.st_gid
        entry = stat.filemode(info.st_mode), owner, info.st_mtime_ns, content, names[info.st_ino]
        entries[str(path.relative_to(root))] = entry
    return entries


def tree_of(daemon, image):
    return daemon.folder / "images" / image["digest"].removeprefix("sha256:")


def stored_state(daemon):
    """What a refused import or pull must leave as it was, once staging has emptied."""
    daemon.assert_idle()
    return daemon.api.get("/v1/images"), sorted((daemon.folder / "images").iterdir())
