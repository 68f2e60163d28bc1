"""`policygate provision` makes a home say what its files say."""

import json

import pytest


@pytest.fixture
def provision(work):
    for name in ("ann", "bea"):
        work.run("policyc", "keygen", name)

    def run(*options, status=0, encode=str.encode, **keys):
        listed = {name: {"public_key": (work.path / f"{name[:3]}.pub").read_text(), **key} for name, key in keys.items()}
        work.write("keys.json", encode(json.dumps({"keys": listed}, indent=2)))
        return work.run("policygate", "provision", "--home", work.home, "--trust", "keys.json", *options, status=status)

    return run


def trusted(work):
    return {key["name"]: "revoked" if "revoked" in key else key["roles"] for key in json.loads((work.home / "trust.json").read_text())["keys"].values()}


def test_roles_come_and_go_with_the_file_and_a_revocation_stays(work, provision):
    provision(ann={"roles": ["publisher", "approver"]}, bea={"roles": ["approver"]})
    assert trusted(work) == {"ann": ["publisher", "approver"], "bea": ["approver"], "gateway": ["gateway"]}
    before = {path: path.read_bytes() for path in work.home.rglob("*") if path.is_file()}
    provision(ann={"roles": ["publisher", "approver"]}, bea={"roles": ["approver"]}, encode=lambda text: text.replace("\n", "\r\n").encode("utf-16"))
    assert {path: path.read_bytes() for path in before} == before
    provision(ann={"roles": ["publisher"]})
    assert trusted(work) == {"ann": ["publisher"], "bea": [], "gateway": ["gateway"]}
    provision(ann={"roles": ["publisher"], "revoked": True}, bea={"roles": ["approver"]})
    assert "stays so" in provision(ann={"roles": ["publisher"]}, bea={"roles": ["approver"]}).stderr
    assert trusted(work) == {"ann": "revoked", "bea": ["approver"], "gateway": ["gateway"]}
    work.run("policyrun", "audit")


def test_a_mistake_changes_nothing(work, provision):
    provision("--host-settings", work.write("settings.json", '{"self_approval": false}'), ann={"roles": ["publisher"]})
    work.write("wrong.json", '{"self_aproval": true}')
    assert "wrong.json" in provision("--host-settings", "wrong.json", status=2).stderr
    assert "cannot name a role" in provision(bea={"roles": ["a role"]}, status=2).stderr
    assert "is the same key" in provision(ann={"roles": ["publisher"]}, anne={"roles": ["approver"]}, status=2).stderr
    assert trusted(work) == {"ann": ["publisher"], "gateway": ["gateway"]}
    assert json.loads((work.home / "host.json").read_text()) == {"self_approval": False}
