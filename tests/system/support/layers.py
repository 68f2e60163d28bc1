"""A policy that makes a layer, and one that mounts it."""

from support.jobs import policy

TOOL = "cd /out; mkdir -p tools/bin tools/empty; echo 'echo hello' >tools/hello; chmod +x tools/hello; ln -s ../hello tools/bin/hello"
TOOL += "; touch -d @1000 tools/hello"  # a layer's digest covers its times


def making(settings="", body=""):
    return policy(f'output tools {{ path = "tools"; type = layer; {settings} }}\n{body}')


def mounting(settings="", body="", path="/tools", maker="maker"):
    return policy(f'layer tools {{ from = "./{maker}.policy"; path = "{path}"; {settings} }}\n{body}')


def make_layer(host, script=TOOL, text=None, name="maker", status=0):
    host.build(text or making(), name)
    host.request("sh", "-ec", script, name=name, bundle=name)
    return host.run(name=name, bundle=name, status=status)


def digest_made(outcome):
    (layer,) = outcome.receipt["made_layers"]
    return layer["digest"]


def propose_on(host, layer, script="cat /tools/hello", text=None, options=()):
    host.build(text or mounting())
    host.request("sh", "-ec", script, options=["--layer", f"tools={layer}", *options])


def stored_root(host, digest):
    return host.work.home / "layers" / digest.removeprefix("sha256:") / "root"
