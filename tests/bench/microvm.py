"""A job in a microVM, beside a cold boot of the same guest to the same command."""

import shutil
import sys

from job_costs import approved
from pairs import alternate, first_output_and_exit, milliseconds, print_pair
from support.boundaries import MICROVM
from support.guest import KERNEL_PACKAGE
from support.jobs import policy


def microvm(host, runs):
    """Both sides run the static `busybox echo`."""
    if not KERNEL_PACKAGE.exists():
        print(f"microvm: {KERNEL_PACKAGE} is missing; ./dev test downloads it", file=sys.stderr)
        return
    runs, work = min(runs, 9), host.work
    digest = work.run("policyrun", "guest", "build", KERNEL_PACKAGE).stdout.strip()
    work.write("home/host.json", '{"allow_degraded": true}')
    host.build(policy('boundary = microvm\nlimits { cpu = 1; memory = 256MiB }\nprocess { run "/usr/bin/busybox" }', "base.system"))
    first, *commands = approved(host, runs + 1, "/usr/bin/busybox", "echo")
    print(f"{'the first job, which makes the snapshot':48} {milliseconds(first, work.environment):7.0f} ms")

    # The least that a cold boot can be: the same kernel and machine, with that program as all its files, and no agent.
    work.write("initrd/init", "#!/busybox sh\n/busybox echo >/dev/console; /busybox reboot -f\n").chmod(0o755)
    shutil.copy("/bin/busybox", work.path / "initrd")
    work.run("sh", "-c", "cd initrd; ls | busybox cpio -o -H newc >../initrd.cpio")
    megahertz = next(line for line in open("/proc/cpuinfo") if "MHz" in line).split()[-1]
    boot = [
        shutil.which(MICROVM.program),
        *"-M microvm,pit=on,pic=on,rtc=on -accel tcg,thread=single,tb-size=96 -cpu Nehalem-v1 -m 384 -nic none".split(),
        *"-nodefaults -no-user-config -display none -no-reboot -serial stdio".split(),
        *["-kernel", work.home / "images" / digest.removeprefix("sha256:") / "root/vmlinux", "-initrd", work.path / "initrd.cpio"],
        *["-append", f"console=ttyS0 loglevel=0 reboot=t pci=off cryptomgr.notests mitigations=off tsc=reliable tsc_early_khz={float(megahertz) * 1000:.0f}"],
    ]
    left = iter(commands)
    samples = alternate(*(lambda it=it: first_output_and_exit(it(), work.environment) for it in (left.__next__, lambda: boot)), runs, 0.1)
    for column, until in enumerate(["first output", "exit"]):
        print_pair(f"a microVM beside a cold boot, to {until}", *([pair[column] for pair in taken] for taken in samples))
