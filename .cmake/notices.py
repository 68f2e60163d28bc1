"""notices.py FOLDER COMPILER FILE...: copies the notices of the static libraries and headers named."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

INTRODUCTION = """\
The programs are linked with the libraries below, or compiled with their headers. Each line names a
library, the source package that it was built from, and the folder here that has its notices.
Licence texts that the notices refer to are in common-licenses/.

"""
COMMON_LICENCES = Path("/usr/share/common-licenses")


def printed(*command: str, given: str = "") -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, input=given, capture_output=True, text=True, check=False).stdout.strip()


def locate(compiler: str, name: str) -> Path:
    if name.endswith(".a"):
        return Path(name if name.startswith("/") else printed(compiler, f"-print-file-name={name}")).resolve()
    rule = printed(compiler, "-xc++", "-M", "-MG", "-", given=f"#include <{name}>\n")
    return Path(next((word for word in rule.split() if word.endswith(f"/{name}")), name)).resolve()


def debian_owners(files: list[Path]) -> dict[Path, str]:
    lines = printed("dpkg-query", "-S", *map(str, files)).splitlines()
    return {Path(path): package for package, _, path in (line.partition(": ") for line in lines)}


def notices_of(file: Path, package: str | None) -> tuple[str, str, list[Path]]:
    """A name for the library's folder, where it came from, and its notices."""
    if package:
        source = printed("dpkg-query", "-W", "-f", "${source:Package} ${source:Version}", package)
        folder = Path("/usr/share/doc", package.partition(":")[0])
        return source.split()[0], source, [*folder.glob("copyright"), *folder.glob("NOTICE*")]
    # Built or unpacked by hand: PREFIX/lib/libNAME.a has its notices in PREFIX/share.
    name = re.split(r"[-.]", file.name.removeprefix("lib"))[0]
    folders = [file.parent.parent / "share" / kind / (lib + name) for kind in ("doc", "licenses") for lib in ("", "lib")]
    patterns = ("LICENSE*", "COPYING*", "NOTICE*")
    return name, "not from a Debian package", [path for at in folders for each in patterns for path in at.glob(each)]


def copy(path: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, folder / path.name)


def main() -> None:
    destination, compiler, *names = sys.argv[1:]
    folder = Path(destination)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    files = {locate(compiler, name): Path(name).name if name.endswith(".a") else name for name in names}
    owners = debian_owners(list(files))
    lines = []
    for file, shown in files.items():
        name, source, notices = notices_of(file, owners.get(file))
        lines.append(f"{shown:24} {source:44} {name + '/' if notices else 'no notice found'}\n")
        for notice in notices:
            copy(notice, folder / name)
            for licence in re.findall(r"common-licenses/([\w.-]*\w)", notice.read_text(errors="replace")):
                if (COMMON_LICENCES / licence).exists():
                    copy(COMMON_LICENCES / licence, folder / "common-licenses")
    (folder / "README").write_text(INTRODUCTION + "".join(sorted(lines)))


if __name__ == "__main__":
    main()
