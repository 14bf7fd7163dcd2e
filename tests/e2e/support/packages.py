"""Tiny packages, as the files that a registry would serve."""

import io
import json
import subprocess
import tarfile
import zipfile


def python_index(files_url):
    """The package `greeting`. Its wheel is linked below `files_url`."""
    name = "greeting-1.0-py3-none-any.whl"
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greeting.py", "print('hello from pip')")
        for file, text in {
            "METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"greeting-1.0.dist-info/{file}", text)
    page = f'<!DOCTYPE html><a href="{files_url}/packages/{name}">{name}</a>'
    return {"/simple/greeting/": page.encode(), f"/packages/{name}": wheel.getvalue()}


def npm_registry(url):
    """The package `@acme/greeting`."""
    manifest = {"name": "@acme/greeting", "version": "1.0.0"}
    tarball = io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        for file, text in {
            "package.json": json.dumps(manifest),
            "index.js": "console.log('hello from npm')",
        }.items():
            entry = tarfile.TarInfo(f"package/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    version = manifest | {"dist": {"tarball": f"{url}/greeting.tgz"}}
    page = manifest | {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {"/@acme/greeting": json.dumps(page).encode(), "/greeting.tgz": tarball.getvalue()}


def git_repository(folder):
    """/repo.git, with one file named README."""
    script = """
        git init -q && echo 'hello from git' >README && git add README
        git -c user.name=a -c user.email=a@example.com commit -q -m first && git update-server-info
    """
    folder.mkdir()
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, env={"PATH": "/usr/bin:/bin"})
    files = (path for path in (folder / ".git").rglob("*") if path.is_file())
    return {f"/repo.git/{path.relative_to(folder / '.git')}": path.read_bytes() for path in files}
