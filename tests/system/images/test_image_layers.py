"""Stacks of layers unpack to the tree that they describe, as `umoci unpack` has it."""

import itertools
import os
import random
import stat
import tarfile

import pytest

from support.images import entry, folder, hard_link, import_image, layer, layered, link, open_to_all, stored_root, tool

FOLDER = ("folder",)


def entries_of(root):
    """Each path's kind, and its content or target. The store keeps no FIFO, and umoci does."""
    found = {}
    for parent, folders, files in os.walk(root):
        for name in folders + files:
            path = root / parent / name
            if stat.S_ISFIFO(path.lstat().st_mode):
                continue
            if path.is_symlink():
                kind = "link", os.readlink(path)
            else:
                kind = FOLDER if path.is_dir() else ("file", path.read_bytes())
            found[str(path.relative_to(root))] = kind
    return found


def beneath(tree, path):
    return [each for each in tree if each.startswith(path + "/")]


def changed(chance, tree):
    """Few names, so that every kind replaces every other. Equal content stands for a hard link."""
    tree = dict(tree)
    for _ in range(chance.randint(3, 12)):
        parent = chance.choice([""] + [path + "/" for path in tree if tree[path] == FOLDER and path.count("/") < 2])
        path = parent + chance.choice("abc")
        for gone in [path, *beneath(tree, path)]:
            tree.pop(gone, None)
        files = [kind for kind in tree.values() if kind[0] == "file"]
        target = chance.choice(["/", "", "../" * path.count("/")]) + chance.choice(["a", "b", "c", "a/b", "none"])
        new_file = ("file", chance.randbytes(4))
        if kind := chance.choice([None, FOLDER, FOLDER, FOLDER, new_file, chance.choice(files or [None]), ("link", target)]):
            tree[path] = kind
    return tree


def changes(chance, old, new):
    """The whiteouts, needless ones among them, and then the members and the hard links."""
    opaque = [path for path in new if new[path] == FOLDER and chance.random() < 0.2]
    whiteouts = [entry(f"{path}/.wh..wh..opq") for path in opaque]
    for path in old:
        parent, _, name = path.rpartition("/")
        is_needed = path not in new and (not parent or new.get(parent) == FOLDER)
        if is_needed or (old[path] != new.get(path) and chance.random() < 0.7):
            whiteouts.append(entry(f"{parent}/.wh.{name}".lstrip("/")))
    members, hard_links, first = [], [], {}
    for path, kind in sorted(new.items()):
        if kind == old.get(path) and not any(path.startswith(each + "/") for each in opaque):
            continue
        if kind[0] != "file":
            members.append(folder(path) if kind == FOLDER else link(path, kind[1]))
        elif first.setdefault(kind, path) == path:
            members.append(entry(path, kind[1]))
        else:
            hard_links.append(hard_link(path, first[kind]))
    return whiteouts, members, hard_links


def for_umoci(old, whiteouts):
    """umoci applies members in order, and so follows a lower link that a later member replaces."""
    return [each for each in whiteouts if {**old, "": FOLDER}.get(os.path.dirname(each[0].name)) == FOLDER]


@pytest.mark.parametrize("seed", range(8))
def test_random_stacks_in_any_order(work, seed):
    chance = random.Random(seed)
    for number in range(8):
        tree, ordered, shuffled = {}, [], []
        for _ in range(5):
            new = changed(chance, tree)
            whiteouts, members, hard_links = changes(chance, tree, new)
            ordered.append(layer(*for_umoci(tree, whiteouts), *members, *hard_links))
            mixed = chance.sample(whiteouts + members, len(whiteouts + members))
            shuffled.append(layer(*mixed, *hard_links))
            tree = new
        ours = stored_root(work, import_image(work, layered(work.path / f"shuffled-{number}", *shuffled)))
        assert entries_of(ours) == tree, number
        layout = layered(work.path / f"ordered-{number}", *ordered, name="latest")
        tool("umoci", "raw", "unpack", "--rootless", "--image", layout, work.path / f"umoci-{number}")
        assert entries_of(work.path / f"umoci-{number}") == tree, number
        assert entries_of(stored_root(work, import_image(work, layout))) == tree, number


def write_tree(root, old, new):
    for path in sorted(old, reverse=True):
        if old[path] != new.get(path):
            (root / path).rmdir() if old[path] == FOLDER else (root / path).unlink()
    for path, kind in sorted(new.items()):
        if kind == old.get(path):
            continue
        twin = next((other for other in new if new[other] == kind and (root / other).is_file()), None)
        if kind == FOLDER:
            (root / path).mkdir()
        elif kind[0] == "link":
            (root / path).symlink_to(kind[1])
        else:
            (root / path).hardlink_to(root / twin) if twin else (root / path).write_bytes(kind[1])


@pytest.mark.parametrize("seed", range(4))
def test_what_umoci_packs_is_what_it_was_given(work, seed):
    chance = random.Random(seed)
    layout, bundle = work.path / "layout", work.path / "bundle"
    tool("umoci", "init", "--layout", layout)
    tool("umoci", "new", "--image", layout)
    tool("umoci", "unpack", "--rootless", "--image", layout, bundle)
    full = {"": FOLDER, "/a": FOLDER, "/a/b": ("file", b"1"), "/b": ("file", b"2")}
    first = {top + path: kind for top in "abc" for path, kind in full.items()}
    # A folder becomes a file, and another a link to a folder whose names are the same.
    trees = [{}, first, {**{path: first[path] for path in first if path[0] == "c"}, "a": ("file", b"3"), "b": ("link", "c")}]
    for _ in range(6):
        trees.append(changed(chance, trees[-1]))
    for old, new in zip(trees, trees[1:]):
        write_tree(bundle / "rootfs", old, new)
        tool("umoci", "repack", "--refresh-bundle", "--image", layout, bundle)
        assert entries_of(stored_root(work, import_image(work, open_to_all(layout)))) == new


KINDS = {
    "file": lambda path, side: [entry(path, side.encode())],
    "folder": lambda path, side: [folder(path), entry(f"{path}/{side}")],
    "opaque": lambda path, side: [folder(path), entry(f"{path}/.wh..wh..opq"), entry(f"{path}/{side}")],
    "link": lambda path, side: [link(path, f"{side}/file")],
    "folder_link": lambda path, side: [link(path, side)],
    "hard_link": lambda path, side: [hard_link(path, f"{side}/file")],
    "linked_link": lambda path, side: [hard_link(path, f"{side}/link")],
    "fifo": lambda path, side: [entry(path, kind=tarfile.FIFOTYPE)],
    "whiteout": lambda path, side: [entry(f".wh.{path}")],
}


@pytest.mark.identities("root", "user")
def test_every_kind_replaces_every_other(work):
    layers = {side: [folder(side), entry(f"{side}/file", b"shared"), link(f"{side}/link", side)] for side in ("old", "new")}
    for old, new in itertools.product(KINDS, repeat=2):
        layers["old"] += KINDS[old](f"{old}-{new}", "old")
        layers["new"] += KINDS[new](f"{old}-{new}", "new")
    layout = layered(work.path / "layout", *(layer(*members) for members in layers.values()), name="latest")
    ours, theirs = stored_root(work, import_image(work, layout)), work.path / "umoci"
    tool("umoci", "raw", "unpack", "--rootless", "--image", layout, theirs)
    found = entries_of(ours)
    assert found == entries_of(theirs)
    assert found["folder-file"] == ("file", b"new") and not os.path.lexists(ours / "file-fifo")
    for side in layers:
        assert (ours / side / "file").stat().st_nlink == (theirs / side / "file").stat().st_nlink


LOWER = [entry("d/x"), entry("t/x"), link("l", "t"), entry("f")]
KEPT = {"d": FOLDER, "d/x": ("file", b""), "t": FOLDER, "t/x": ("file", b""), "l": ("link", "t"), "f": ("file", b"")}
CASES = {
    "a whiteout follows a link that stays": ([entry("l/.wh.x")], {"t/x": None}),
    "but not one that is removed": ([entry("l/.wh.x"), entry(".wh.l")], {"l": None}),
    "nor one that is replaced": ([entry("l/.wh..wh..opq"), link("l", "d")], {"l": ("link", "d")}),
    "a whiteout makes no folder": ([entry(".wh.d"), entry("d/.wh.x"), entry("new/.wh.x")], {"d": None, "d/x": None}),
    "an implied folder replaces a file": ([entry("f/a/b")], {"f": FOLDER, "f/a": FOLDER, "f/a/b": ("file", b"")}),
    "a hard link to itself": ([entry("f", b"new"), hard_link("./f", "f")], {"f": ("file", b"new")}),
    "a hard link to a file that then gives way": ([hard_link("g", "f"), folder("f")], {"f": FOLDER, "g": ("file", b"")}),
    "an opaque root": ([entry("g"), entry(".wh..wh..opq")], {**dict.fromkeys(KEPT), "g": ("file", b"")}),
    "a hard link to a lower file": ([hard_link("d", "f")], {"d": ("file", b""), "d/x": None}),
}


@pytest.mark.parametrize("name", CASES)
def test_members_that_meet_a_lower_layer(work, name):
    members, difference = CASES[name]
    root = stored_root(work, import_image(work, layered(work.path / "layout", layer(*LOWER), layer(*members))))
    assert entries_of(root) == {path: kind for path, kind in {**KEPT, **difference}.items() if kind}
