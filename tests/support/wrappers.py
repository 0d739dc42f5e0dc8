"""Wraps bytes as other tools do, with Python's own libraries."""

import gzip
import io
import tarfile
import zipfile

import support


class Pipe(io.BytesIO):
    """zipfile writes data descriptors when it cannot seek."""

    def seek(self, *_):
        raise OSError


def zipped(members, method=zipfile.ZIP_DEFLATED, stream=io.BytesIO):
    out = stream()
    with zipfile.ZipFile(out, "w", method) as archive:
        archive.comment = b"a comment"
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def zstd(data):
    return support.run(support.require_tool("zstd"), "-c", input=data, text=False).stdout


def gzipped(data):
    return gzip.compress(data, 1)


def tarred(members, kind=tarfile.GNU_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=kind) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()
