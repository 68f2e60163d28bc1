"""Which runsc is trusted, and how each version is started. Versions that Debian lacks are stand-ins."""

import shutil

import pytest

pytestmark = [
    pytest.mark.gvisor,
    pytest.mark.identities("root"),
    pytest.mark.skipif(not shutil.which("runsc"), reason="runsc is missing"),
]

GVISOR = "boundary = gvisor\n"
FLAGS_OF_2022 = dict.fromkeys("root ignore-cgroups network file-access file-access-mounts overlay2 host-uds host-fifo".split(), "")
FLAGS_OF_2022["platform"] = 'ptrace (default), kvm. (default "ptrace")'
FLAGS_OF_2026 = {
    **FLAGS_OF_2022,
    "platform": 'systrap (default), kvm. (default "systrap")',
    "directfs": "(default true)",
    "sidecar-release-enforcement-policy": "",
}

# When it is to run a job, it hands over to its helper if it has one, and fails with its arguments.
STAND_IN = r"""
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(int count, char** words) {
  if (!strcmp(words[1], "--version")) return puts("runsc version stand-in") < 0;
  if (!strcmp(words[1], "flags")) return fputs(FLAGS, stderr) < 0;
  if (strcmp(words[0], "helper")) words[0] = "helper", execv("/gvisor-bin/gvisor_sentry", words), words[0] = "alone";
  for (int index = 0; index < count; ++index) printf("%s ", words[index]);
  return 1;
}
"""


def install(host, flags, helpers=False):
    folder = host.work.path / "bin"
    folder.mkdir(0o755, exist_ok=True)
    text = "".join(f"  -{name} value\\n    \\t{help}\\n" for name, help in flags.items()).replace('"', '\\"')
    host.work.run("cc", "-static", "-o", folder / "runsc", host.work.write("runsc.c", f'#define FLAGS "{text}"' + STAND_IN))
    if helpers:
        (folder / "gvisor-bin").mkdir(0o755)
        shutil.copy(folder / "runsc", folder / "gvisor-bin/gvisor_sentry")
    return folder


def refusal(host):
    """With the folder `bin` as /usr/local/bin, in a mount namespace of its own."""
    script = 'mount --bind bin /usr/local/bin; exec "$@"'
    return host.work.run("unshare", "--mount", "sh", "-ec", script, "sh", *host.run_command(), status=125).stderr


def test_each_version_gets_its_platform_its_flags_and_its_helpers(host):
    host.prepare_shell("true", GVISOR)
    pinned = "--network=host --file-access-mounts=shared --file-access=exclusive --overlay2=none"
    install(host, FLAGS_OF_2022)
    assert f"alone --platform=ptrace --root=/state --ignore-cgroups=true {pinned} --host-uds=none --host-fifo=none run" in refusal(host)
    install(host, {**FLAGS_OF_2022, "platform": 'ptrace (default), systrap, kvm. (default "ptrace")', "directfs": ""})
    said = refusal(host)
    assert "--platform=ptrace" in said and "--directfs=false" in said
    install(host, FLAGS_OF_2026)
    assert "needs its helpers in /usr/local/bin/gvisor-bin" in refusal(host)
    install(host, FLAGS_OF_2026, helpers=True)
    assert f"helper --platform=systrap --root=/state --ignore-cgroups=true {pinned} --directfs=false" in refusal(host)


def test_a_version_that_cannot_be_pinned_is_refused(host):
    host.prepare_shell("true", GVISOR)
    for flags, cause in [
        ({name: help for name, help in FLAGS_OF_2022.items() if name != "host-uds"}, "cannot be run with `--host-uds=none`"),
        ({**FLAGS_OF_2026, "directfs": "DEPRECATED: this flag has no effect."}, "cannot be run with `--directfs=false`"),
        ({**FLAGS_OF_2026, "platform": "kvm"}, "has neither the platform systrap nor ptrace"),
    ]:
        install(host, flags)
        assert f"runsc stand-in {cause}" in refusal(host)


@pytest.mark.parametrize("name", ["", "runsc", "gvisor-bin", "gvisor-bin/gvisor_sentry"])
def test_only_the_administrator_may_be_able_to_change_runsc(host, name):
    host.prepare_shell("true", GVISOR)
    path, shown = install(host, FLAGS_OF_2026, helpers=True) / name, f"/usr/local/bin/{name}".rstrip("/")
    path.chmod(0o757)
    said = refusal(host)
    assert "run `chmod " in said and f" {shown}`" in said
    path.chmod(0o755)
    shutil.chown(path, 1234)
    assert f"run `chown root {shown}`" in refusal(host)


def test_the_real_runsc_is_asked_for_its_flags_once(host):
    host.shell("true", GVISOR)
    kept = host.work.home / "runsc-flags"
    first = kept.stat().st_ino, kept.read_text()
    host.shell("true", GVISOR)
    assert (kept.stat().st_ino, kept.read_text()) == first
    kept.write_text(first[1][:100])
    host.shell("true", GVISOR)
    assert kept.read_text() == first[1]
    assert f"version {first[1].split()[2]}, with " in host.work.run("policyrun", "doctor").stdout
