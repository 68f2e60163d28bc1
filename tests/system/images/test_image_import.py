"""`policyrun image`: importing, hostile archives, and noticing a changed store."""

import fcntl
import gzip
import json
import os
import re
import select
import shutil
import signal
import stat
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from support.harness import PROJECT
from support.images import (  # fmt: skip
    Layout,
    busybox_layout,
    convert,
    digest_of,
    entry,
    folder,
    hard_link,
    import_image,
    layer,
    layered,
    link,
    named,
    open_to_all,
    skopeo_digest,
    stored_root,
    tool,
)
from support.jobs import policy, wait_until

everyone = pytest.mark.identities("root", "user")


def image(work, *words, **options):
    return work.run("policyrun", "image", *words, **options)


def listed(work):
    return {each["digest"]: each["names"] for each in json.loads(image(work, "list", "--json").stdout)}


def tree(root):
    """Each file's content and each link's target."""
    return {
        str(path.relative_to(root)): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in root.rglob("*")
        if path.is_symlink() or not path.is_dir()
    }


def unpacked(work, *layers):
    return stored_root(work, import_image(work, layered(work.path / "layout", *layers)))


def refusal(work, path, *options):
    said = image(work, "import", path, *options, status=2).stderr
    assert [str(each.relative_to(work.home)) for each in work.home.glob("images/**/*")] == ["images/drafts"]
    return said


@pytest.fixture(scope="module")
def forms():
    with tempfile.TemporaryDirectory(prefix="policyc-images-") as name:
        path = Path(name)
        layout = busybox_layout(path / "layout", {"etc/gone": "x", "etc/kept": "kept"})
        tool("umoci", "insert", "--image", f"{layout}:latest", "--whiteout", "/etc/gone")
        made = {
            "folder": ("oci", layout),
            "zstd": ("oci", convert(layout, "oci", path / "zstd", "--dest-compress-format", "zstd")),
            "tar": ("oci-archive", convert(layout, "oci-archive", path / "oci.tar")),
            "docker": ("docker-archive", convert(layout, "docker-archive", path / "docker.tar")),
        }
        (path / "docker.tgz").write_bytes(gzip.compress((path / "docker.tar").read_bytes(), 1))
        open_to_all(path)
        assert any(blob.read_bytes().startswith(b"\x28\xb5\x2f\xfd") for blob in path.glob("zstd/blobs/*/*"))
        shown = {form: (source, skopeo_digest(transport, source)) for form, (transport, source) in made.items()}
        yield {**shown, "docker-gzip": (path / "docker.tgz", shown["docker"][1])}


@everyone
def test_every_form_gives_the_same_tree_under_the_digest_that_skopeo_shows(work, forms):
    trees = []
    for form, (source, digest) in forms.items():
        assert import_image(work, source) == digest, form
        trees.append(tree(stored_root(work, digest)))
    assert all(each == trees[0] for each in trees)
    assert trees[0]["usr/bin/busybox"] == Path(shutil.which("busybox")).read_bytes()
    assert trees[0]["etc/kept"] == b"kept" and "etc/gone" not in trees[0]
    assert listed(work)[forms["docker"][1]] == ["example.test/busybox:1"]
    assert listed(work)[forms["folder"][1]] == []
    assert image(work, "verify").stdout.count("verified") == len(listed(work))


def test_the_manual(work, forms):
    shutil.copy(forms["tar"][0], work.path / "python.tar")
    page = (PROJECT / "docs/images.md").read_text()
    (script,) = re.findall(r"^```sh\n(policyrun image import.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert f"verified {forms['tar'][1]}" in work.run("sh", "-ec", script).stdout


def test_an_index_gives_the_hosts_platform(work):
    layout = Layout(work.path / "layout")
    foreign = layout.manifest(layer(entry("a", b"foreign")), architecture="s390x")
    newer = layout.manifest(layer(entry("a", b"newer")))
    newer["platform"]["variant"] = "v9"
    own = layout.manifest(layer(entry("a", b"own")))
    index = lambda *each: layout.blob("index.v1+json", {"schemaVersion": 2, "manifests": each})
    assert "no image for linux/" in refusal(work, layout.finish(index(foreign)))
    del foreign["platform"]
    assert "is for linux/s390x" in refusal(work, layout.finish(foreign))
    foreign["platform"] = {"os": "linux", "architecture": "s390x"}
    digest = import_image(work, layout.finish(index(foreign, newer, own)))
    assert digest == skopeo_digest("oci", layout.path)
    assert tree(stored_root(work, digest)) == {"a": b"own"}


def test_what_is_not_an_image_in_an_index_is_passed_over(work):
    layout = Layout(work.path / "layout")
    own = layout.manifest(layer(entry("a", b"own")))
    index = lambda *each: layout.blob("index.v1+json", {"schemaVersion": 2, "manifests": each or None})
    typed = lambda kind, content: {**layout.blob("", content), "mediaType": kind}
    manifest = lambda config, *layers: layout.blob("manifest.v1+json", {"config": config, "layers": layers})
    config = json.loads(layout.blob_path(own).read_text())["config"]
    absent = {**own, "digest": digest_of(b"absent")}
    foreign = layout.manifest(layer(entry("a", b"foreign")), architecture="s390x")
    others = [
        typed("application/xml", b"<a/>"),
        {**absent, "mediaType": "application/vnd.example.future+json", "digest": "blake3:00"},
        {**absent, "artifactType": "application/spdx+json"},
        {**absent, "annotations": {"vnd.docker.reference.type": "attestation-manifest"}},
        manifest(typed("application/vnd.oci.empty.v1+json", {}), typed("application/vnd.example.tar", b"")),
        manifest(config, typed("application/vnd.dev.cosign.simplesigning.v1+json", {})),
        {key: foreign[key] for key in ("mediaType", "digest", "size")},
        index(foreign),
        index(),
    ]
    assert "linux/" in refusal(work, layout.finish(*others))
    # Otherwise one digest could mean two trees.
    assert "cannot open blobs/" in refusal(work, layout.finish(index(absent, own)))
    assert "over 256 manifests" in refusal(work, layout.finish(index(*[index(*[index()] * 20)] * 20, own)))
    sealed = manifest(config, typed("application/vnd.oci.image.layer.v1.tar+gzip+encrypted", b""))
    assert "+encrypted`, not tar" in refusal(work, layout.finish(sealed))

    assert import_image(work, layout.finish(*others, own, *others)) == own["digest"]
    assert import_image(work, layout.finish(named(own, "app:1"), named(own, "app:latest"))) == own["digest"]
    nested = index(*others, index(*others, own))
    assert import_image(work, layout.finish(nested)) == nested["digest"]
    assert tree(stored_root(work, nested["digest"])) == {"a": b"own"}


@pytest.mark.parametrize("manifests", [None, []])
def test_an_image_that_docker_25_saved_by_its_id(work, manifests):
    layout = Layout(work.path / "layout")
    plain = layer(entry("a", b"saved"))
    config = json.loads(layout.blob_path(layout.manifest(plain)).read_text())["config"]
    path_of = lambda blob: str(layout.blob_path(blob).relative_to(layout.path))
    work.write("layout/index.json", json.dumps({"schemaVersion": 2, "manifests": manifests}))
    assert "no image for linux/" in refusal(work, layout.path)
    saved = {"Config": path_of(config), "RepoTags": None, "Layers": [path_of(layout.blob("layer.v1.tar", plain))]}
    work.write("layout/manifest.json", json.dumps([saved]))
    work.run("tar", "-cf", "saved.tar", "-C", "layout", *os.listdir(layout.path))
    digest = import_image(work, "saved.tar")
    assert digest == skopeo_digest("docker-archive", work.path / "saved.tar")
    assert tree(stored_root(work, digest)) == {"a": b"saved"}


def test_names_and_references(work):
    layout = Layout(work.path / "layout")
    one, two = (named(layout.manifest(layer(entry(name))), name) for name in ("one", "two"))
    assert "choose with --ref (one, two)" in refusal(work, layout.finish(one, two))
    assert "no image `three`" in refusal(work, layout.path, "--ref", "three")
    for name in (one["digest"], "a b", "\x1b[2J"):
        assert "a name is" in refusal(work, layout.path, "--name", name)
    for reference in ("one", "two"):
        import_image(work, layout.path, "--ref", reference, "--name", "app")
    assert listed(work) == {one["digest"]: [], two["digest"]: ["app"]}
    image(work, "remove", "app")
    assert listed(work) == {one["digest"]: []}
    assert "`app` is not in the store" in image(work, "verify", "app", status=2).stderr


@everyone
def test_layers(work):
    lower = layer(
        entry("gone/a"), entry("opaque/old"), entry("opaque/deep/old"), entry("target/kept"), link("was_link", "target"),
        entry("was_file"), entry("was_folder/a"), entry("first", b"1"), hard_link("second", "first"),
        link("lib", "/usr/lib"), link("over", "target/kept"), entry("again", b"old"),
    )  # fmt: skip
    upper = layer(
        entry(".wh.gone"), entry(".wh.never"), entry("opaque/deep/new"), entry("opaque/.wh..wh..opq"),
        folder("was_link"), entry("was_link/.wh..wh..opq"), entry("was_link/new"), folder("was_file"),
        entry("was_file/new"), entry("was_folder", b"f"), entry("first", b"2"), hard_link("target/third", "second"),
        entry("lib/é"), entry("over", b"o"), entry("again", b"new"), entry(".wh.again"),
    )  # fmt: skip
    assert tree(unpacked(work, lower, b"", upper)) == {
        "opaque/deep/new": b"", "target/kept": b"", "was_link/new": b"", "was_file/new": b"", "was_folder": b"f",
        "first": b"2", "second": b"1", "target/third": b"1", "lib": "/usr/lib", "usr/lib/é": b"", "over": b"o",
        "again": b"new",
    }  # fmt: skip


@everyone
def test_only_plain_readable_files_are_stored(work):
    members = layer(
        folder("closed", mode=0), entry("closed/secret", mode=0o600, uid=7, mtime=1234), entry("su", mode=0o6700),
        entry("null", kind=tarfile.CHRTYPE, devmajor=1, devminor=3), entry("pipe", kind=tarfile.FIFOTYPE),
        hard_link("pipe2", "pipe"),
    )  # fmt: skip
    digest = image(work, "import", layered(work.path / "layout", members), umask=0o077).stdout.strip()
    root = stored_root(work, digest)
    modes = {path.name: stat.filemode(path.lstat().st_mode) for path in (root, *root.rglob("*"))}
    assert modes == {"root": "drwxr-xr-x", "closed": "drwxr-xr-x", "secret": "-r--r--r--", "su": "-r-xr-xr-x"}
    assert (root / "closed/secret").stat().st_mtime == 1234


@everyone
def test_links_do_not_lead_out(work):
    outside = work.write("outside/kept", "kept").parent
    lower = layer(link("absolute", outside), link("relative", "../" * 20 + str(outside)), link("file", outside / "kept"))
    middle = layer(entry("absolute/.wh.kept"), entry("relative/.wh..wh..opq"))
    upper = layer(entry("absolute/a"), entry("relative/b"), entry("file", b"new"), entry(f"{outside}/c"))
    root = unpacked(work, lower, middle, upper)
    assert tree(outside) == {"kept": b"kept"}
    assert sorted(tree(root / outside.relative_to("/"))) == ["a", "b", "c"]


HOSTILE = {
    "has `..`": [entry("../escaped")],
    "its target: its name has `..`": [hard_link("key", "../../../../host.key")],
    "cannot link it to up/host.key": [link("up", "../../../.."), hard_link("key", "up/host.key")],
    "whiteout of no file": [entry("a/.wh...")],
    "root must be a folder": [link(".", "elsewhere")],
    "loop of links": [link("a", "a"), entry("a/b")],
    "nested 128 deep": [link("a", "d/" * 100), entry("a/" + "d/" * 100 + "file")],
    "over 2048 bytes": [entry("n" * 3000)],
    "member \\x1b[2J/..": [entry("\x1b[2J/..")],
}


@pytest.mark.parametrize("cause", HOSTILE)
def test_hostile_layers(work, cause):
    assert cause in refusal(work, layered(work.path / "layout", layer(*HOSTILE[cause])))


def test_the_size_limit(work):
    sparse = entry("hole", b"1\n8388608\n0\n".ljust(512, b"\0"), pax_headers={
        "GNU.sparse.major": "1", "GNU.sparse.minor": "0", "GNU.sparse.realsize": "8388608"})  # fmt: skip
    cases = {
        "zeros": [layer(entry("a", bytes(2 << 20)))],
        "sum": [layer(entry("a", bytes(600 << 10)))] * 2,
        "sparse": [layer(sparse)],
        "folders": [layer(*(entry(f"{n}/" + "d/" * 100 + "a") for n in range(30)))],
    }
    for name, layers in cases.items():
        assert "more than --max-size, which is 1MiB" in refusal(work, layered(work.path / name, *layers), "--max-size", "1MiB")
    outer = work.write("outer.tgz", gzip.compress(layer(entry("a", bytes(2 << 20)))))
    assert "more than --max-size" in refusal(work, outer, "--max-size", "1MiB")
    import_image(work, work.path / "sum", "--max-size", "2MiB")
    assert tree(stored_root(work, import_image(work, work.path / "sparse"))) == {"hole": bytes(8 << 20)}


def test_a_layer_may_lack_padding_but_not_content(work):
    whole = layer(entry("a", b"abc"))
    assert "cut short" in refusal(work, layered(work.path / "cut", whole[:514]))
    assert tree(unpacked(work, whole[:515])) == {"a": b"abc"}


def test_what_is_not_an_image(work, forms):
    assert "cannot read the archive" in refusal(work, work.write("text", "hello"))
    assert "neither an OCI layout" in refusal(work, work.write("plain.tar", layer(entry("a"))))
    assert "cannot read the archive" in refusal(work, work.write("cut.tar", forms["docker"][0].read_bytes()[:100_000]))
    assert "has `..`" in refusal(work, work.write("up.tar", layer(entry("../index.json"))))
    private = work.write("private.json", "{}")
    assert "cannot open index.json" in refusal(work, work.write("link.tar", layer(link("index.json", private))))


def test_a_changed_blob_is_refused(work, forms):
    layout = layered(work.path / "layout", layer(entry("a", b"a")))
    blobs = list(layout.glob("blobs/*/*"))
    assert len(blobs) == 3
    for blob in blobs:
        original = blob.read_bytes()
        blob.write_bytes(original[:5] + b"!" + original[6:])
        assert f"sha256:{blob.name} does not match" in refusal(work, layout)
        blob.write_bytes(original)
    other = digest_of(b"other")
    assert other in refusal(work, layered(work.path / "lying", layer(entry("a")), diff_ids=[other]))
    saved = forms["docker"][0].read_bytes()
    for old, new in ((b"BusyBox v", b"BusyBox w"), (b'"rootfs"', b'"rootFS"')):
        assert "does not match" in refusal(work, work.write("changed.tar", saved.replace(old, new)))


def rewrite(path, content):
    """Keeps the inode, mode and modification time."""
    before = path.stat()
    path.chmod(0o644)
    path.write_bytes(content)
    path.chmod(before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "/d/a differs": lambda root: rewrite(root / "d/a", b"b"),
    "/d/a is missing": lambda root: (root / "d/a").unlink(),
    "/d/b was added": lambda root: (root / "d/b").symlink_to("a"),
    "/d/a: its mode is 4555": lambda root: (root / "d/a").chmod(0o4555),
    "/l differs": lambda root: ((root / "l").unlink(), (root / "l").symlink_to("e")),
    "list of contents is damaged": lambda root: rewrite(root.parent / "contents", b""),
    "list of times is damaged": lambda root: rewrite(root.parent / "times", b"1\n"),
    "record.json": lambda root: rewrite(root.parent / "record.json", b"{"),
}


@pytest.mark.parametrize("cause", CHANGES)
def test_a_changed_store_is_noticed_and_mended_by_an_import(work, cause):
    layout = layered(work.path / "layout", layer(entry("d/a", b"a"), link("l", "d")))
    digest = import_image(work, layout)
    CHANGES[cause](stored_root(work, digest))
    said = image(work, "verify", status=1).stderr
    assert digest in said and cause in said
    import_image(work, layout)
    image(work, "verify", digest)


@everyone
def test_a_job_sees_the_times_of_the_image(host):
    work = host.work
    digest = import_image(work, busybox_layout(work.path / "layout", {"usr/source": "", "usr/built": ""}))
    source = stored_root(work, digest) / "usr/source"
    imported = source.stat().st_mtime_ns
    host.build(policy("image = pinned"))
    host.request("sh", "-c", "test /usr/source -nt /usr/built || echo current", options=("--image", digest))
    os.utime(source, ns=(0, imported + 10**12))
    assert host.run().stdout == "current\n"
    os.utime(source, ns=(0, imported + 1))
    assert "time of 1 file back" in image(work, "verify").stderr
    assert source.stat().st_mtime_ns == imported and image(work, "verify").stderr == ""


def test_one_digest_is_one_tree(work):
    first, second = (layered(work.path / name, layer(entry(name))) for name in "ab")
    kept, forged = import_image(work, first), import_image(work, second)
    image(work, "remove", kept)
    place = stored_root(work, forged).parent.rename(stored_root(work, kept).parent)
    assert f"its record is that of {forged}" in image(work, "verify", status=1).stderr
    rewrite(place / "record.json", (place / "record.json").read_bytes().replace(forged.encode(), kept.encode()))
    assert "other files under the digest" in image(work, "import", first, status=2).stderr


def test_an_image_in_use_stays(work):
    layout = layered(work.path / "layout", layer(entry("a")))
    digest = import_image(work, layout)
    held = os.open(stored_root(work, digest).parent, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_SH)
    assert "is in use" in image(work, "remove", digest, status=2).stderr
    assert import_image(work, layout) == digest
    os.close(held)
    image(work, "remove", digest)
    assert sorted(path.name for path in work.home.glob("images/**/*")) == ["drafts", "names.json"]


@everyone
def test_a_running_job_keeps_its_image_and_gets_nothing_of_its_config(host):
    work = host.work
    layout = busybox_layout(work.path / "layout")
    settings = ("--config.env", "FROM_IMAGE=1", "--config.entrypoint", "false", "--config.user", "0:0")
    tool("umoci", "config", "--image", f"{layout}:latest", *settings)
    digest = import_image(work, open_to_all(layout))
    host.build(policy("image = pinned"))
    host.request("sh", "-c", 'echo "$(id -u) ${FROM_IMAGE-unset}"; sleep 60', options=("--image", digest))
    running = host.start()
    try:
        assert running.stdout.readline() == "1000 unset\n"
        assert "is in use" in image(work, "remove", digest, status=2).stderr
    finally:
        work.run("policyrun", "stop", "--all")
        host.finish(running, None)
    image(work, "remove", digest)


@everyone
def test_an_interrupted_import(work, forms):
    source, digest = forms["docker"]
    other = layered(work.path / "layout", layer(entry("a")))
    os.mkfifo(work.path / "pipe")
    work.identity.give(work.path / "pipe")
    with subprocess.Popen(["policyrun", "image", "import", "pipe"], **work.process_options()) as importer:
        with open(work.path / "pipe", "wb", buffering=0) as pipe:
            pipe.write(source.read_bytes()[:500_000])
            wait_until(lambda: list(work.home.glob("images/drafts/*/source/*")))
            (unpacker,) = Path(f"/proc/{importer.pid}/task/{importer.pid}/children").read_text().split()
            status = Path(f"/proc/{unpacker}/status").read_text()
            assert "Seccomp:\t2" in status and re.search(r"CapPrm:\t0+[04]\n", status)

            # Another import leaves a live draft alone.
            image(work, "remove", import_image(work, other))
            assert list(work.home.glob("images/drafts/*/source/*"))
            process = os.pidfd_open(int(unpacker))
            importer.send_signal(signal.SIGKILL)
            assert select.select([process], [], [], 60)[0]
            os.close(process)
    assert listed(work) == {}
    assert import_image(work, source) == digest
    assert list(work.home.glob("images/drafts/*")) == []


def test_format_1(work):
    shutil.copytree(PROJECT / "golden/formats/1-images", work.path, symlinks=True, dirs_exist_ok=True)
    # git keeps no modes but the execute bit.
    work.run("chmod", "-R", "go=u,go-w", "home")
    ((digest, names),) = listed(work).items()
    assert names == ["sample:1"]
    assert image(work, "verify", "sample:1").stdout == f"verified {digest}\n"
    # The same source still unpacks to the same tree.
    assert import_image(work, "layout") == digest
