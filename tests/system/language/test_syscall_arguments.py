"""Every argument of every syscall has the type of the kernel's own prototype, or a listed reason to differ."""

import json
import re
from pathlib import Path

import pytest

from support.harness import PROJECT

# The calls whose function in the kernel has another name.
ENTRY_POINTS = {
    "stat": "newstat",
    "fstat": "newfstat",
    "lstat": "newlstat",
    "uname": "newuname",
    "umount2": "umount",
    "sendfile": "sendfile64",
}

# Linux 6.12's common headers lack these. They are copied from the kernel's source.
OTHER_PROTOTYPES = {
    # Declared by the architecture.
    "arch_prctl": "int option, unsigned long arg2",
    "modify_ldt": "int func, void *ptr, unsigned long bytecount",
    "iopl": "unsigned int level",
    "set_thread_area": "struct user_desc *u_info",
    "get_thread_area": "struct user_desc *u_info",
    "rt_sigreturn": "void",
    # Removed, or never implemented.
    "lookup_dcookie": "u64 cookie, char *buf, size_t len",
    "epoll_ctl_old": "void",
    "epoll_wait_old": "void",
    # Newer.
    "setxattrat": "int dfd, char *path, unsigned int at_flags, char *name, void *args, size_t size",
    "getxattrat": "int dfd, char *path, unsigned int at_flags, char *name, void *args, size_t size",
    "listxattrat": "int dfd, char *path, unsigned int at_flags, char *list, size_t size",
    "removexattrat": "int dfd, char *path, unsigned int at_flags, char *name",
    "open_tree_attr": "int dfd, char *path, unsigned flags, void *uattr, size_t usize",
    "file_getattr": "int dfd, char *filename, void *attr, size_t usize, unsigned int at_flags",
    "file_setattr": "int dfd, char *filename, void *attr, size_t usize, unsigned int at_flags",
    "listns": "void *req, u64 *ns_ids, size_t nr_ns_ids, unsigned int flags",
    "uprobe": "void",
    "rseq_slice_yield": "void",
}

# What the kernel reads, where that is not what it declares, by the code that narrows it.
VECTORED = ["readv", "writev", "preadv", "pwritev", "preadv2", "pwritev2"]
READ_OTHERWISE = {
    "fdget takes an unsigned int": {"u32": [f"{call}.fd" for call in VECTORED] + ["kcmp.idx1"], "i32": ["mmap.fd"]},
    "import_iovec takes an unsigned int, in all but recent kernels": {
        "u32": [f"{call}.iovcnt" for call in VECTORED]
        + ["vmsplice.nr_segs", "process_madvise.vlen", "process_vm_readv.liovcnt", "process_vm_writev.liovcnt"]
    },
    "only flags in the low half are looked at": {
        "u32": ["mmap.prot", "mmap.flags", "remap_file_pages.flags", "clone.flags", "mount.mountflags"]
    },
    "it is copied to an int": {"i32": ["ptrace.pid", "mbind.mode"]},
    "it is stored in an unsigned short": {"u16": ["ioprio_set.ioprio"]},
    "it is passed on as a loff_t": {"i64": ["fadvise64.len"] + [f"{call}.offset" for call in VECTORED[2:]]},
}
# The upper half of a file offset, which a 64-bit kernel shifts away.
NEVER_READ = {(call, 4) for call in VECTORED[2:]}

C_TYPES = {"short": "i16", "int": "i32", "long": "i64", "long long": "i64"}


@pytest.fixture(scope="module")
def headers():
    found = sorted(Path("/usr/src").glob("linux-headers-6.12.*-common/include"))
    if not found:
        pytest.skip("Linux 6.12's common headers are not in /usr/src")

    def read(*names):
        text = "".join((found[-1] / name).read_text() for name in names)
        return " ".join(re.sub(r"/\*.*?\*/|^#[^\n]*", "", text, flags=re.DOTALL | re.MULTILINE).split())

    return read


@pytest.fixture(scope="module")
def declared(headers):
    """For each call, the types of its arguments: "i32", "u64" and so on, or "*"."""
    types = headers(
        *(f"linux/{name}.h" for name in ("types", "key", "quota", "fs")),
        *(f"uapi/linux/{name}.h" for name in ("types", "posix_types", "aio_abi", "capability", "fs")),
        *(f"{folder}asm-generic/int-ll64.h" for folder in ("", "uapi/")),
        "uapi/asm-generic/posix_types.h",
    )
    types = re.sub(r"\{[^{}]*\}|\b(__user|__bitwise|__signed__|const)\b", " ", types)
    # Where a header has a 32-bit and a 64-bit definition, the latter comes last.
    typedefs = {name: meaning for meaning, name in re.findall(r"typedef ([\w *]+?) ?\b(\w+) ?;", types)}

    def type_of(text):
        words = [word for word in text.split() if word not in ("const", "__user")]
        if "*" in text:
            return "*"
        if words[0] == "enum":
            return "u32"
        if words[0] in typedefs:
            return type_of(typedefs[words[0]])
        plain = " ".join(word for word in words if word in ("short", "long")) or "int"
        assert words[0] in ("unsigned", *C_TYPES), text
        return C_TYPES[plain].replace("i", "u" if words[0] == "unsigned" else "i")

    # Where the architecture chooses among several, the last is the usual one.
    text = headers("linux/syscalls.h", "asm-generic/syscalls.h")
    prototypes = dict(re.findall(r"asmlinkage long sys_(\w+) ?\( ?(.*?)\);", text))
    assert set(prototypes) & set(OTHER_PROTOTYPES) <= {"rt_sigreturn"}
    prototypes |= OTHER_PROTOTYPES
    return {
        call: [type_of(each) for each in prototypes[ENTRY_POINTS.get(call, call)].split(",") if each != "void"]
        for call in table()
    }


def table():
    """For each call, its numbers and its arguments."""
    text = (PROJECT / "runtime/rules/syscalls/syscall_text.h").read_text()
    rows = re.search(r'R"\(\n(.*)\n\)"', text, re.DOTALL)[1].replace("\n    ", " ").splitlines()
    return {name: (numbers.split("/"), arguments) for name, numbers, *arguments in map(str.split, rows)}


def read_types(declared):
    """For each call, the type that the kernel reads at each position."""
    exceptions = {name: kind for why in READ_OTHERWISE.values() for kind, names in why.items() for name in names}
    read = {}
    for call, (_, arguments) in table().items():
        assert len(arguments) == len(declared[call]), call
        read[call] = {}
        for position, (argument, kind) in enumerate(zip(arguments, declared[call])):
            other = exceptions.pop(f"{call}.{argument.split(':')[0]}", None)
            assert other != kind, f"{call}.{argument} is no exception"
            if (call, position) not in NEVER_READ:
                read[call][position] = other or kind
    assert not exceptions
    return read


def test_the_table_has_the_kernels_types(declared):
    read = read_types(declared)
    assert len(read) > 370
    wrong = []
    for call, (_, arguments) in table().items():
        for position, argument in enumerate(arguments):
            kind = read[call].get(position)
            if argument.startswith("*"):
                # The kernel declares many an address as an unsigned long.
                is_right = kind in ("*", "u64")
            else:
                is_right = kind == (None if argument == "_" else argument.split(":")[1])
            if not is_right:
                wrong.append(f"{call}: {argument} is {kind}")
    assert not wrong


@pytest.mark.parametrize("side, architecture", enumerate(["x86_64", "aarch64"]))
@pytest.mark.parametrize("position", range(6))
def test_the_compiler_judges_each_position_at_that_width(work, declared, side, architecture, position):
    expected = {
        call: 64 if kinds[position] == "*" else int(kinds[position][1:])
        for call, kinds in read_types(declared).items()
        if position in kinds and table()[call][0][side] != "-"
    }
    rule = f'allow [{", ".join(expected)}] if arg{position} == 1 because "a test"'
    work.write("p.policy", f'policy p {{\n  purpose = "A test"\n  syscalls {{ {rule} }}\n}}\n')
    exported = work.run("policyc", "emit", "p.policy", "--target", "oci-seccomp", "--arch", architecture).stdout
    judged = {}
    for entry in json.loads(exported)["syscalls"]:
        [test] = entry["args"]
        judged[entry["names"][0]] = test["value"].bit_length() if test["op"] == "SCMP_CMP_MASKED_EQ" else 64
    assert judged == expected
