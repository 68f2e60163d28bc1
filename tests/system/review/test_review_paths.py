"""What review says of paths holds of the real job, whatever links the host has or makes."""

import subprocess

import pytest

from support.hostile import after_mounting, host  # noqa: F401
from support.images import entry, link, prepare_pinned, small_image
from support.jobs import policy


def everywhere(test):
    return pytest.mark.identities("root", "user")(pytest.mark.boundaries(test))


def files(*rules):
    return "filesystem {\n" + "\n".join(rules) + "\n}\n"


@pytest.fixture
def site(work):
    """A folder with `v1/pay`, `v1/menu` and the link `current`, which leads to `v1`."""
    work.path.chmod(0o755)
    work.write("site/v1/pay", "PAYROLL\n")
    work.write("site/v1/menu", "soup\n")
    (work.path / "site/current").symlink_to("v1")
    return work.path / "site"


def mount(source, place=None, verb="read"):
    return f'{verb} host "{source}"' + (f' as "{place}"' if place else "")


def errors_of(work, body, *options, status=1):
    return work.run("policyc", "check", work.write("job.policy", policy(body)), *options, status=status).stderr


@everywhere
def test_a_link_in_a_system_tree_is_no_way_round_a_hide(host):
    link_to_bin = after_mounting(host.work, "mount -t tmpfs none /usr/local/src; ln -s ../../bin /usr/local/src/X11")
    host.prepare_shell("cat /opt/tar", files('hide "/usr/bin/tar"', 'read "/usr/local/src/X11" as "/opt"'))
    assert "a symbolic link leads to /usr/bin; name that path" in host.run_under(link_to_bin, status=125).stderr

    # Its real name shows the compiler that the file is the hidden one.
    script = "wc -c < /opt/tar; wc -c < /bin/tar; wc -c < /usr/local/src/X11/tar; test -s /opt/cat"
    host.prepare_shell(script, files('hide "/usr/bin/tar"', 'read "/usr/bin" as "/opt"'))
    assert host.run_under(link_to_bin).stdout == "0\n0\n0\n"


def test_a_link_in_an_image_is_no_way_round_a_hide(host):
    small_image(host.work, "one", link("usr/alias", "/usr"), entry("usr/menu", b"soup\n"))
    prepare_pinned(host, "cat /opt/note", files('hide "/usr/note"', 'read "/usr/alias" as "/opt"'))
    assert "a symbolic link leads to /usr; name that path" in host.refusal()
    prepare_pinned(host, "cat /opt/note /opt/menu", files('hide "/usr/note"', 'read "/usr" as "/opt"'))
    assert host.run().stdout == "soup\n"
    prepare_pinned(host, body=files('hide "/usr/alias/note"'))
    assert "a symbolic link leads to /usr/note; name that path" in host.refusal()


@everywhere
def test_a_link_in_its_own_place_is_given_as_a_link(host, site):
    script = f"readlink {site}/current; cat {site}/current/menu {site}/current/pay"
    both = files(mount(site / "current"), mount(site / "v1"), f'hide "{site}/v1/pay"')
    assert host.shell(script, both).stdout == "v1\nsoup\n"
    for optional in ("", " optional"):
        host.prepare_shell(script, files(mount(site / "current") + optional))
        assert f"a symbolic link leads to {site}/v1; name that path" in host.refusal()


def test_a_link_is_given_only_with_each_link_on_its_way(host, site):
    (site / "latest").symlink_to("current/menu")
    rules = [mount(site / "latest"), mount(site / "v1")]
    host.prepare_shell(f"cat {site}/latest", files(*rules))
    assert f"leads to {site}/v1/menu; name that path in the policy, or mount {site}/current/menu" in host.refusal()
    assert host.shell(f"cat {site}/latest", files(*rules, mount(site / "current"))).stdout == "soup\n"


@pytest.mark.parametrize("verb, target", [("execute", "/usr/bin/id"), ("write", "/tmp"), ("write", "../dev")])
def test_an_assertion_about_a_link_in_the_job_holds_of_what_it_leads_to(host, site, verb, target):
    (site / "away").symlink_to(target)
    host.prepare_shell("echo ran", files(mount(site, "/data")) + f'assert never {verb} "/data/away"')
    assert "cannot keep the assertion about /data/away" in host.refusal()
    assert host.shell("echo ran", files(mount(site, "/data")) + f'assert never {verb} "/data/current"').stdout == "ran\n"


@pytest.mark.parametrize("cover", ['device "/b/v1" optional because "a test"', 'read "/a/v1/pay" as "/b/v1/pay" optional'])
def test_an_optional_mount_cannot_stand_in_for_a_hide(work, cover):
    rules = [mount("/a"), mount("/a", "/b"), 'hide "/a/v1/pay"']
    assert errors_of(work, "image = pinned\n" + files(*rules), status=0) == ""
    assert "error[mount-" in errors_of(work, "image = pinned\n" + files(*rules, cover))


def test_a_root_that_is_a_link_is_refused(host, site):
    host.prepare_shell("echo ran", files(mount(site / "current", "/"), 'hide "/etc/shadow" optional'))
    assert f"a symbolic link leads to {site}/v1;" in host.refusal()


@pytest.mark.parametrize("optional", ["", " optional"])
@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_hide_follows_no_link(host, site, optional, is_absolute):
    (site / "latest").symlink_to(site / "v1" if is_absolute else "v1")
    (site / "pay").symlink_to(site / "v1/pay" if is_absolute else "v1/pay")
    data = mount(site, "/data")
    host.prepare_shell("cat /data/v1/pay", files(data, f'hide "/data/latest/pay"{optional}'))
    assert "a symbolic link leads to /data/v1/pay; name that path" in host.refusal()
    host.prepare_shell("cat /data/v1/pay", files(data, f'hide "/data/pay"{optional}'))
    assert "a symbolic link leads to /data/v1/pay; hide that path too" in host.refusal()
    both = files(data, f'hide ["/data/pay", "/data/v1/pay"]{optional}')
    assert host.shell("cat /data/pay /data/v1/pay /data/current/pay /data/current/menu", both).stdout == "soup\n"


@everywhere
def test_a_hide_holds_wherever_its_file_appears(host, site):
    body = files(mount(site, "/a"), mount(site / "v1", "/b"), mount(site), 'hide "/a/v1/pay"')
    assert host.shell(f"cat /a/v1/pay /b/pay {site}/v1/pay /b/menu", body).stdout == "soup\n"


@pytest.mark.parametrize("hidden, source", [("v1/pay", "v1/pay"), ("v1", "v1/pay")])
def test_mounting_what_is_hidden_is_an_error(work, site, hidden, source):
    rules = [mount(site, "/a"), mount(site / source, "/b")]
    assert errors_of(work, files(*rules), status=0) == ""
    assert "error[mount-hidden]" in errors_of(work, files(*rules, f'hide "/a/{hidden}"'))


def test_hiding_a_folder_hides_its_usual_link(host):
    assert host.shell("ls -A /usr/sbin; test ! -e /sbin/ldconfig", files('hide "/usr/sbin"')).stdout == ""


# The host makes each of these while the job runs.
CHANGES = {
    "replaced": "echo NEW > v1/new; mv v1/new v1/pay",
    "made again": "rm v1/pay; echo NEW > v1/pay",
    "folder replaced": "mv v1 v0; mkdir v1; echo NEW > v1/pay",
    "made later": "echo NEW > v1/later; mkdir v2; echo NEW > v2/pay",
    "hidden folder replaced": "rm -r v1/private; mkdir v1/private; echo NEW > v1/private/key",
    "file under a mount replaced": "echo NEW > v1/new; mv v1/new v1/covered",
}
WATCHING = """
cat "$0/v1/menu"
until test -s /flag; do sleep 0.02; done
cd "$0"; cat v1/pay v1/later v2/pay v1/private/key v1/covered 2>/dev/null; echo end
"""


# A system tree as a whole, a disk inside one, and any other folder are each mounted differently.
@everywhere
@pytest.mark.parametrize("folder", ["/usr/local/src", "/etc/alternatives", "/srv"])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES.keys())
def test_a_hide_holds_while_the_host_changes_the_file(host, site, folder, change):
    host.work.write("site/v1/private/key", "KEY\n")
    host.work.write("site/v1/covered", "COVERED\n")
    flag = host.work.write("flag", "")
    body = files(
        'read "/srv"',
        mount(flag, "/flag"),
        mount(host.work.write("empty", ""), f"{folder}/v1/covered"),
        f'hide ["{folder}/v1/pay", "{folder}/v1/private"]',
        f'hide ["{folder}/v1/later", "{folder}/v2/pay"] optional',
    )
    host.build(policy(body))
    host.request("sh", "-c", WATCHING, folder)
    command = host.run_command()
    # The host's own /srv may have mounts beneath it.
    wrapper = after_mounting(host.work, f"mount -t tmpfs none /srv; mount --bind {site} {folder}")
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*wrapper, *command], **streams, **host.work.process_options(), text=True) as job:
        first = job.stdout.readline()
        host.work.run("sh", "-ec", change, cwd=site)
        flag.write_text("changed")
        rest, errors = job.communicate(timeout=300)
    assert (first, rest) == ("soup\n", "end\n"), errors
    assert host.outcome(command, job.returncode).degraded == []


@everywhere
def test_a_folder_that_is_rebuilt_round_a_hide_is_as_it_was(host, site):
    host.work.write("site/tool", "#!/bin/sh\necho ran\n").chmod(0o755)
    (site / "disk").mkdir()
    disk = after_mounting(host.work, "mount -t tmpfs none site/disk; echo key > site/disk/key; echo a > site/disk/a")
    script = "cd /data; ls; ./tool; cat current/menu disk/*; touch new v1/new disk/new tool 2>&1 | wc -l"
    host.prepare_shell(script, files(mount(site, "/data", "execute"), 'hide "/data/disk/key"'))
    assert host.run_under(disk).stdout.split() == "current disk tool v1 ran soup a 4".split()
    host.prepare_shell("/data/tool", files(mount(site, "/data"), 'hide "/data/disk/key"'))
    assert "Permission denied" in host.run_under(disk, status=126).stderr


@pytest.mark.parametrize("asserted", ["current/pay", "current", "current/p*"])
def test_an_assertion_about_a_link_holds_of_what_it_leads_to(host, site, asserted):
    as_srv = after_mounting(host.work, f"mount --bind {site} /srv")
    assertion = f'assert never read "/srv/{asserted}"\n'
    host.prepare_shell("cat /data/pay", assertion + files(mount("/srv/v1", "/data")))
    assert "a symbolic link leads to /srv/v1" in host.run_under(as_srv, status=125).stderr

    host.prepare_shell("echo ran", assertion)
    assert host.run_under(as_srv).stdout == "ran\n"
    host.prepare_shell("cat /data/pay", assertion.replace("read", "execute") + files(mount("/srv/v1", "/data")))
    assert host.run_under(as_srv).stdout == "PAYROLL\n"


@pytest.mark.parametrize("rule", ['filesystem { hide "/data/current/pay" }', 'assert never read "/srv/current/pay"'])
def test_a_ceiling_that_names_a_link_is_refused(work, site, rule):
    work.write("job.policy", policy(files(mount("/srv/v1", "/data/v1"))))
    check = [*after_mounting(work, f"mount --bind {site} /srv"), "policyc", "check", "job.policy", "--within", "ceiling.policy"]
    granted = files(mount("/srv" if "hide" in rule else "/srv/v1", "/data" if "hide" in rule else "/data/v1"))
    work.write("ceiling.policy", policy(granted + rule))
    assert "a symbolic link leads from there to /srv/v1/pay" in work.run(*check, status=2).stderr
    work.write("ceiling.policy", policy(granted + rule + '\nfilesystem { hide "/data/v1/pay" }'))
    assert "error[" in work.run(*check, status=1).stderr
    work.write("job.policy", policy(files(mount("/srv/v1", "/data/v1"), 'hide "/data/v1/pay"')))
    work.run(*check)


@pytest.mark.parametrize("verb", ["read", "execute"])
@pytest.mark.parametrize("folder", ["/srv/hr/", "/srv/hr", "/srv/h*", "/srv", "/data", "/data/"])
def test_an_assertion_on_a_folder_covers_what_is_beneath_it(work, verb, folder):
    assertion = f'assert never {verb} "{folder}"\n'
    granted = files(mount("/srv/hr/payroll", "/data/sets/one", verb))
    assert "error[path-assertion-false]" in errors_of(work, assertion + granted)
    assert errors_of(work, assertion + files(mount("/opt/hr/payroll", "/database", verb)), status=0) == ""


@pytest.mark.parametrize("verb", ["read", "write", "execute"])
@pytest.mark.parametrize("nothing", ["[]", "[[], []]"])
def test_an_assertion_of_nothing_is_an_error(work, verb, nothing):
    assert "error[empty-assertion]" in errors_of(work, f"assert never {verb} {nothing}")


RUN_FROM_MEMORY = """
import os
program = os.memfd_create("program", 0)
os.write(program, open("/usr/bin/echo", "rb").read())
os.execv(f"/proc/self/fd/{program}", ["echo", "ran"])
"""


@pytest.mark.boundaries
def test_never_execute_fails_where_a_memory_file_can_run(host):
    allowed = "syscalls { allow memfd_create }\n"
    assertion = 'assert never execute ["/proc/**", "/tmp/**", "/dev/**"]\n'
    assert host.python(RUN_FROM_MEMORY, allowed).stdout == "ran\n"
    assert host.python(RUN_FROM_MEMORY, assertion, status=1).denial("memfd_create")
    for grant in (allowed, 'syscalls { default = allow because "a test" }\n'):
        assert "memory file" in errors_of(host.work, grant + assertion)
    ceiling = host.work.write("ceiling.policy", policy(assertion))
    assert "error[ceiling-assertion-false]" in errors_of(host.work, allowed, "--within", ceiling)


def test_a_link_cannot_step_back_over_a_name(work):
    assert "`..` only at its start" in errors_of(work, files('link "/opt/a" to "/usr/bin/X11/../../srv"'))
    assert errors_of(work, files('link "/opt/a" to "../usr/bin"'), status=0) == ""


# What a shell does to find out. A hidden file reads as empty.
PROBES = {
    "read": 'if test -d "$p"; then ls "$p"; else test -n "$(head -c 1 "$p")"; fi',
    "write": 'printf "" >> "$p"',
    "execute": '"$p" --version',
}
QUESTIONS = [
    *[("read", path) for path in ("/", "/etc", "/in", "/srv", "/etc/shadow", "/etc/passwd", "/usr/bin/tar", "/bin/tar")],
    *[("read", f"/data/{path}") for path in ("current/menu", "current/pay", "shadow", "up/id", "up/tar", "up/../../etc/group")],
    *[("read", f"/proc/{path}") for path in ("cmdline", "keys", "version", "self/root/usr/bin/id", "self/root/etc/shadow")],
    *[("write", path) for path in ("/x", "/etc/x", "/usr/x", "/tmp/x", "/dev/null", "/dev/stdout", "/dev/stdin", "/data/tmp/x")],
    *[("write", f"/proc/{path}") for path in ("sys/kernel/hostname", "self/root/usr/x", "self/root/tmp/x", "self/cwd/x", "self/comm")],
    *[("execute", path) for path in ("/usr/bin/id", "/data/up/id", "/data/tool", "/proc/self/root/usr/bin/id", "/usr/bin/tar")],
]  # fmt: skip


def test_query_agrees_with_the_job(host, site):
    for name, target in {"shadow": "/etc/shadow", "up": "/usr/bin", "tmp": "/tmp"}.items():
        (site / name).symlink_to(target)
    host.work.write("site/tool", "#!/bin/sh\n").chmod(0o755)
    script = "".join(f"p={path}; ({PROBES[verb]}) >/dev/null 2>&1 && echo 0 || echo 1\n" for verb, path in QUESTIONS)
    found = host.shell(script, files(mount(site, "/data"), 'hide ["/usr/bin/tar", "/data/v1/pay"]')).stdout.split()
    answers = [host.work.run("policyc", "query", "job.policy", *words, status=None) for words in QUESTIONS]
    assert dict(zip(QUESTIONS, map(int, found))) == {words: it.returncode for words, it in zip(QUESTIONS, answers)}
    assert {"0", "1"} == set(found)


@pytest.mark.parametrize(
    "body, question, said",
    [
        ('filesystem { read host "SITE" as "/d" }', "read /d/current/pay", "on the host: here SITE/current is a link to v1"),
        ('filesystem { read host "SITE/current" as "/d" }', "read /d/pay", "so a job is refused"),
        ('filesystem { read host "SITE/none" as "/d" optional }', "read /d/a", "SITE/none is optional, and missing here"),
        ('filesystem { read host "SITE" as "/usr/games" optional }', "execute /usr/games/a", "it must lack SITE"),
        ("image = pinned", "read /usr/bin/awk", "depends on the image"),
        ("", "execute /dev/fd/5", "depends on the job"),
        ("boundary = gvisor", "read /proc/cmdline", "depends on gVisor"),
    ],
)
def test_query_says_what_the_policy_does_not_settle(work, site, body, question, said):
    work.write("job.policy", policy(body.replace("SITE", str(site))))
    assert said.replace("SITE", str(site)) in work.run("policyc", "query", "job.policy", *question.split(), status=None).stdout
    assert "depends" not in work.run("policyc", "query", "job.policy", "write", "/tmp/a").stdout


def test_a_mount_of_the_root_gives_no_devices(host):
    root = files('read "/" because "a test"', 'hide ["/sys", "/etc/shadow"]') + "limits { terminals = 0 }\n"
    terminals = 'read "/dev/pts" because "a test"'
    host.work.write("old.policy", policy(root))
    host.work.write("new.policy", policy(root + files(terminals)))
    host.work.run("policyc", "query", "old.policy", "read", "/dev/pts/ptmx", status=1)
    assert "widens paths: /dev/pts" in host.work.run("policyc", "diff", "old.policy", "new.policy", status=1).stdout
    host.prepare_shell("test ! -e /dev/pts", root)
    host.run("--allow-degraded")
