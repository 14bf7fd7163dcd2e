"""Archives built in memory, including some that no tool would write."""

import io
import tarfile
import zipfile


def entry(name, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, str(target)
    return info


def tar(*members):
    """Each member is a header with no content, or a (name, bytes) pair."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for member in members:
            info, content = (
                (entry(member[0]), member[1]) if type(member) is tuple else (member, b"")
            )
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


class _UnflaggedName(zipfile.ZipInfo):
    """Explorer and Finder both write names without the flag that says UTF-8."""

    def _encodeFilenameFlags(self):
        return self.filename.encode("utf-8" if self.create_system else "cp437"), self.flag_bits


class _Unseekable(io.BytesIO):
    """Makes zipfile put sizes after the data, as Finder does."""

    def seek(self, *_):
        raise OSError


def _zip(buffer, system, members):
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, attributes, content in members:
            info = _UnflaggedName(name)
            info.create_system, info.external_attr = system, attributes
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def windows_zip(files):
    """{name: bytes}, with names in the OEM code page and DOS attributes in place of modes."""
    folder, archived = 0x10, 0x20
    members = [
        (name, folder if name.endswith(("/", "\\")) else archived, content)
        for name, content in files.items()
    ]
    return _zip(io.BytesIO(), 0, members)


def macos_zip(files):
    """{name: (mode, bytes)}."""
    members = [(name, mode << 16, content) for name, (mode, content) in files.items()]
    return _zip(_Unseekable(), 3, members)
