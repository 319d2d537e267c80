"""A repository on loopback, with the layout of Maven and of a mirror, and a package index for pip.

    with Repository(monkeypatch) as repository:
        repository.publish(artifact, {"jni/arm64-v8a/libLiteRt.so": path_or_bytes})

From then on hilbench, in this process and in those it starts, downloads from there alone.
"""

import hashlib
import io
import os
import stat
import tarfile
import threading
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hilbench.libraries.artifacts import Maven, Wheel


@dataclass(frozen=True)
class Link:
    target: str


def packed(name, members):
    """A zip or .tar.gz file's content. `members` maps its paths to bytes, a file or a Link."""
    members = {path: each.read_bytes() if isinstance(each, Path) else each for path, each in members.items()}
    buffer = io.BytesIO()
    if name.endswith(".tar.gz"):
        with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
            for path, content in members.items():
                info = tarfile.TarInfo(path)
                if isinstance(content, Link):
                    info.type, info.linkname, content = tarfile.SYMTYPE, content.target, b""
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    else:
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, content in members.items():
                info = zipfile.ZipInfo(path)
                if isinstance(content, Link):
                    info.external_attr, content = stat.S_IFLNK << 16, content.target
                archive.writestr(info, content)
    return buffer.getvalue()


class Repository:
    def __init__(self, monkeypatch):
        self.files = {}  # by path: the content, or an HTTP status to answer with
        self.cut = set()  # the paths whose connection drops half way
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.repository = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.delenv("HILBENCH_OFFLINE", raising=False)
        monkeypatch.setenv("HILBENCH_MIRROR", self.url)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{self.url}/simple")
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, artifact, members, checksums=("sha1",)):
        """Returns the archive's content. A pinned artifact will refuse it: ask for another version."""
        if isinstance(artifact.source, Wheel):
            return self._publish_wheel(artifact.source, artifact.version, members)
        content = self.files[artifact.path] = packed(artifact.path, members)
        for algorithm in checksums if isinstance(artifact.source, Maven) else ():
            self.files[f"{artifact.path}.{algorithm}"] = hashlib.new(algorithm, content).hexdigest().encode()
        return content

    def _publish_wheel(self, wheel, version, members):
        stem = f"{wheel.project.replace('-', '_')}-{version}"
        name = f"{stem}-py3-none-{wheel.platform}.whl"
        metadata = {
            f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {wheel.project}\nVersion: {version}\n",
            f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\n",
        }
        content = self.files[f"packages/{name}"] = packed(name, members | metadata)
        link = f'<a href="/packages/{name}#sha256={hashlib.sha256(content).hexdigest()}">{name}</a>'
        page = f"simple/{wheel.project}/"
        self.files[page] = self.files.get(page, b"<!DOCTYPE html>") + link.encode()
        return content


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        repository, path = self.server.repository, self.path.removeprefix("/")
        repository.requests.append(path)
        content = repository.files.get(path, 404)
        if isinstance(content, int):
            self.send_error(content)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/octet-stream")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if path in repository.cut else content)

    def log_message(self, *_):
        pass
