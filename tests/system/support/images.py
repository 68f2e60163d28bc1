"""Images made from busybox by umoci, converted by skopeo, and hand-made ones for hostile cases."""

import gzip
import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
APPLETS = "sh cat ls echo sleep true false awk wc id env test mkdir touch head sort cut find".split()
OCI = "application/vnd.oci.image"
PINNED = "image = pinned\n"


def tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"{name} is missing")
    done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def open_to_all(path):
    for each in (path, *path.rglob("*")):
        each.chmod(0o755 if each.is_dir() else 0o644)
    return path


def busybox_layout(layout, files=None):
    """An OCI layout with the tag `latest`: busybox in a merged /usr, and `files`, a dict of texts."""
    if not shutil.which("busybox"):
        pytest.skip("busybox is missing")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "usr/bin").mkdir(parents=True)
        (root / "bin").symlink_to("usr/bin")
        shutil.copy(shutil.which("busybox"), root / "usr/bin")
        for applet in APPLETS:
            (root / "usr/bin" / applet).symlink_to("busybox")
        for name, text in (files or {}).items():
            path = root / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        tool("umoci", "init", "--layout", layout)
        tool("umoci", "new", "--image", f"{layout}:latest")
        tool("umoci", "insert", "--rootless", "--image", f"{layout}:latest", root, "/")
    return open_to_all(layout)


def convert(layout, transport, path, *options):
    """Copies to `oci`, `oci-archive` or `docker-archive`."""
    name = "example.test/busybox:1" if transport == "docker-archive" else "latest"
    tool("skopeo", "--insecure-policy", "copy", *options, f"oci:{layout}:latest", f"{transport}:{path}:{name}")
    return open_to_all(path)


def skopeo_digest(transport, path):
    return json.loads(tool("skopeo", "inspect", f"{transport}:{path}"))["Digest"]


def import_image(work, path, *options):
    """Gives the digest."""
    return work.run("policyrun", "image", "import", path, *options).stdout.strip()


def stored_root(work, digest):
    return work.home / "images" / digest.removeprefix("sha256:") / "root"


def entry(name, content=b"", kind=tarfile.REGTYPE, **attributes):
    info = tarfile.TarInfo(name)
    info.type, info.size = kind, len(content)
    for key, value in attributes.items():
        setattr(info, key, value)
    return info, content


def folder(name, **attributes):
    return entry(name, kind=tarfile.DIRTYPE, **attributes)


def link(name, target):
    return entry(name, kind=tarfile.SYMTYPE, linkname=str(target))


def hard_link(name, target):
    return entry(name, kind=tarfile.LNKTYPE, linkname=str(target))


def layer(*entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Layout:
    """An OCI layout written by hand, for what umoci would not make."""

    def __init__(self, path):
        self.path = path
        (path / "blobs/sha256").mkdir(parents=True)
        (path / "oci-layout").write_text('{"imageLayoutVersion":"1.0.0"}')

    def blob_path(self, descriptor):
        return self.path / "blobs" / descriptor["digest"].replace(":", "/")

    def blob(self, kind, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        descriptor = {"mediaType": f"{OCI}.{kind}", "digest": digest_of(content), "size": len(content)}
        self.blob_path(descriptor).write_bytes(content)
        return descriptor

    def manifest(self, *layers, architecture=ARCHITECTURE, diff_ids=None):
        target = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": diff_ids or [digest_of(each) for each in layers]}
        manifest = {
            "schemaVersion": 2,
            "config": self.blob("config.v1+json", {**target, "rootfs": rootfs}),
            "layers": [self.blob("layer.v1.tar+gzip", gzip.compress(each, 1, mtime=0)) for each in layers],
        }
        return {**self.blob("manifest.v1+json", manifest), "platform": target}

    def finish(self, *descriptors):
        (self.path / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": descriptors}))
        return open_to_all(self.path)


def named(descriptor, name):
    return {**descriptor, "annotations": {"org.opencontainers.image.ref.name": name}}


def layered(path, *layers, name=None, **options):
    layout = Layout(path)
    manifest = layout.manifest(*layers, **options)
    return layout.finish(named(manifest, name) if name else manifest)


def small_image(work, text="one", *more):
    """Imports busybox and /usr/note as `tools`, and gives the digest."""
    if not shutil.which("busybox"):
        pytest.skip("busybox is missing")
    entries = [
        entry("usr/bin/busybox", Path(shutil.which("busybox")).read_bytes(), mode=0o755),
        *[link(f"usr/bin/{name}", "/usr/bin/busybox") for name in ("sh", "cat", "ls", "touch")],
        link("bin", "/usr/bin"),
        entry("usr/note", f"{text}\n".encode()),
    ]
    return import_image(work, layered(work.path / f"layout-{text}", layer(*entries, *more)), "--name", "tools")


def prepare_pinned(host, script="cat /usr/note", body=""):
    host.prepare_shell(script, PINNED + body, ["--image", "tools"])
