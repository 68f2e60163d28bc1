"""Installs the Helm chart on a real kubelet, in an emulated guest with no network: run.py IMAGE_ARCHIVE

This file prepares what would be slow to make under emulation, and boots the guest of tests/vm/machine.py.
scenario.py runs inside it.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "vm"), str(HERE.parent / "system")]

import control_plane
import machine
import packages
from machine import BUILD
from node import postgresql_programs, run
from support.gateway import Gate, csv_proposal, python_policy
from support.harness import Workspace

# containerd unpacks an image faster if it finds pigz.
NODE_PACKAGES = ["containerd", "runc", "containernetworking-plugins", "nftables", "iproute2", "kmod", "pigz"]
NODE_MODULES = [
    "*/net/netfilter/*", "*/net/ipv[46]/netfilter/*", "*/drivers/net/veth.ko", "*/drivers/net/dummy.ko",
    "*/ext4.ko", "*/jbd2.ko", "*/mbcache.ko", "*/crc16.ko", "*/libcrc32c.ko", "*/crc32c_generic.ko",
]  # fmt: skip
DISK_SIZE = "8G"


def make_pause_image(scratch, archive):
    """What holds a pod's namespaces. Kubernetes would pull it from a registry."""
    image = f"{scratch}/pause:1"
    run("umoci", "init", "--layout", scratch / "pause")
    run("umoci", "new", "--image", image)
    run("umoci", "insert", "--rootless", "--image", image, "/bin/busybox", "/busybox")
    run("umoci", "config", "--image", image, *(f"--config.entrypoint={word}" for word in ("/busybox", "sleep", "1d")))
    run("tar", "-cf", archive, "-C", scratch / "pause", "oci-layout", "index.json", "blobs")


def make_database(folder):
    """An empty database, owned by a role that is no superuser."""
    with tempfile.TemporaryDirectory(prefix="policyc-cluster-") as name:
        options = {"cwd": name}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(name, "nobody")
            options["user"] = "nobody"
        run(postgresql_programs() / "initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "data", **options)
        statements = "CREATE ROLE gateway LOGIN PASSWORD 'a-password'\nCREATE DATABASE gateway OWNER gateway\n"
        run(postgresql_programs() / "postgres", "--single", "-D", "data", "-c", "exit_on_error=on", "postgres", input=statements, **options)
        shutil.copytree(Path(name, "data"), folder)


def make_bundles(given):
    """The CSV example and a policy with sessions, and the key that signed them."""
    with Workspace() as work:
        gate = Gate(work)
        gate.offer_csv()
        gate.offer("analyst", python_policy(body='limits { memory = 128MiB; time = 20min }\nsession { purpose = "A test"; interpreter = python }'))
        for file in (gate.folder / "csv.bundle", gate.folder / "analyst.bundle", work.path / "publisher.pub"):
            shutil.copy(file, given)


def main(image):
    unpacked = packages.unpacked(NODE_PACKAGES, NODE_MODULES)
    with tempfile.TemporaryDirectory(prefix="policyc-cluster-") as name:
        scratch = Path(name)
        given = scratch / "given"
        given.mkdir()
        shutil.copy(image, given / "policyc.tar")
        make_pause_image(scratch, given / "pause.tar")
        control_plane.make_keys(given / "keys")
        make_database(given / "postgresql")
        make_bundles(given)
        (given / "csv-proposal.json").write_text(json.dumps(csv_proposal()))
        run("/sbin/mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", scratch / "disk", DISK_SIZE)
        options = [
            "-drive", f"file={scratch / 'disk'},format=raw,if=virtio,cache=unsafe",
            *machine.share("tools", BUILD / "tools/bin"), *machine.share("given", given),
        ]  # fmt: skip
        return machine.run(unpacked, BUILD / "cluster-console.log", memory="5G", more_files=HERE / "guest", more_options=options)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
