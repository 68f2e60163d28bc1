"""What a layer adds to a job, and what an install costs beside a direct one."""

import itertools
import statistics

from job_costs import approved
from pairs import alternate, first_output_and_exit, milliseconds, print_pair
from support.harness import Workspace
from support.jobs import Host, policy
from support.layers import digest_made, make_layer, mounting
from support.network import private_network
from support.registries import Npm, Pypi, advisory, import_advisories

TEN_THOUSAND_FILES = "mkdir /out/tools; cd /out/tools; for n in $(seq 500); do mkdir $n; seq 20 | split -l 1 - $n/; done"
PACKAGES = 50


def layers(host, runs):
    options = ["--layer", f"tools={digest_made(make_layer(host, TEN_THOUSAND_FILES))}"]
    for kind, settings in [("a layer", ""), ("a writable one", "writable = true")]:
        with Workspace() as work:
            plain = Host(work)
            host.build(mounting(settings))
            plain.build(policy())
            ours, theirs = iter(approved(host, runs, "sh", "-c", "echo", options=options)), iter(approved(plain, runs, "sh", "-c", "echo"))
            samples = alternate(*(lambda it=it: first_output_and_exit(next(it), work.environment) for it in (ours, theirs)), runs, 0.1)
        for column, until in enumerate(["first output", "exit"]):
            with_layer, without = ([pair[column] for pair in taken] for taken in samples)
            added = statistics.median(with_layer) - statistics.median(without)
            print_pair(f"{kind} beside none, to {until}: {added:+.1f} ms", with_layer, without)


def install_from(host, registry, runs):
    """Both sides start with an empty cache, and write to memory. Ours also checks ages and advisories."""
    names = [f"p{number}" for number in range(PACKAGES)]
    for name in names:
        registry.publish(name, files={f"{name}_parts/{number}.txt": f"{name} {number}\n" * 400 for number in range(20)})
    import_advisories(host.work, registry, [advisory(f"GHSA-{name}", registry, name, versions=["0.1.0"]) for name in names])
    host.build(registry.policy("min_age = 3d; severity = low", "limits { cpu = 2 }"))
    script = registry.install(" ".join(names))
    ours = iter(approved(host, runs, "sh", "-ec", script))
    trust = str(host.work.home / "ca.pem")
    direct = {
        **host.work.environment,
        **{"npm_config_registry": f"https://{registry.host}/", "npm_config_cafile": trust, "npm_config_ignore_scripts": "true"},
        **dict.fromkeys(["npm_config_audit", "npm_config_fund", "npm_config_update_notifier"], "false"),
        **{"PIP_INDEX_URL": f"https://{registry.host}/simple", "PIP_CERT": trust, "PIP_TARGET": "site", "PIP_ROOT_USER_ACTION": "ignore"},
        **dict.fromkeys(["npm_config_globalconfig", "PIP_CONFIG_FILE"], "/dev/null"),
        "npm_config_fetch_retries": "0",
        **dict.fromkeys(["PIP_NO_CACHE_DIR", "PIP_DISABLE_PIP_VERSION_CHECK"], "1"),
    }
    memory = host.work.path / "memory"
    memory.mkdir(exist_ok=True)
    host.work.run("mount", "-t", "tmpfs", "none", memory)
    folders = (memory / str(number) for number in itertools.count())

    def directly():
        folder = next(folders)
        folder.mkdir()
        return milliseconds(["/bin/sh", "-ec", f"cd {folder}; {script}"], {**direct, "HOME": str(folder), "TMPDIR": str(folder)})

    samples = alternate(lambda: milliseconds(next(ours), host.work.environment), directly, runs)
    host.work.run("umount", memory)
    print_pair(f"{registry.ecosystem}: {PACKAGES} packages, beside a direct install", *samples)


def installs(host, runs):
    for kind in (Npm, Pypi):
        with private_network() as network:
            network.configure(host)
            install_from(host, kind(network), min(runs, 9))
