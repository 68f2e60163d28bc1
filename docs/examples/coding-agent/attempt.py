"""Applies an agent's edit, runs the tests, and leaves a patch and a JUnit file."""

import subprocess
import sys
from pathlib import Path

old, new = sys.argv[1:]
git = ["git", "--git-dir=/tmp/history", "--work-tree=."]
subprocess.run([*git, "init", "--quiet"], check=True)
subprocess.run([*git, "add", "--all"], check=True)

source = Path("leap.py")
source.write_text(source.read_text().replace(old, new))
subprocess.run([*git, "diff", "--output=/out/change.patch"], check=True)

pytest = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider"]
sys.exit(subprocess.run([*pytest, "--junitxml=/out/junit.xml"]).returncode)
