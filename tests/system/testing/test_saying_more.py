"""Arguments, frozen code and grants that end, from the policy to the running job."""

import datetime
import json

import pytest


from support.gateway import Gate, proposal, python_policy
from support.gateway_agent import agent_of, stdout_of
from support.harness import git
from support.jobs import payload_of, policy

ONE_SCRIPT = 'process { run "/usr/bin/python3" { arguments = ["/code/*.py", "--day=*", rest] } }'


def day(offset):
    return (datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(days=offset)).strftime("%Y-%m-%d")


def check(work, body, *options, status=0):
    work.write("job.policy", policy(body))
    return work.run("policyc", "check", "job.policy", *options, status=status).stderr


@pytest.mark.parametrize(
    "words, is_allowed",
    [
        (["/code/main.py", "--day=1"], True), (["/code/main.py", "--day=1", "-x", ".."], True), (["/code/main.py"], False),
        (["-c", "--day=1"], False), (["/code/../tmp/a.py", "--day=1"], False), (["/code/a/b.py", "--day=1"], False),
        (["/code/main.py", "--day=1\n"], False), (["/code/main.pyc", "--day=1"], False), ([], False),
    ],
)  # fmt: skip
def test_query_request_and_the_runtime_agree_on_arguments(host, words, is_allowed):
    work = host.work
    host.build(policy(ONE_SCRIPT, "python.script"))
    work.write("main.py", "print('ran')")
    work.run("policyc", "query", "job.policy", "run", "--", "python3", *words, status=int(not is_allowed))
    work.run("policyc", "request", "job.bundle", "--code", "main.py", "-o", "x", "--", "python3", *words, status=int(not is_allowed))
    host.request("python3", "/code/main.py", "--day=0", options=["--code", "main.py"])
    request = payload_of(work.path / "job.request")
    host.sign_without_policyc({**request, "command": ["python3", *words]})
    if is_allowed:
        assert host.run("--code", "main.py").stdout == "ran\n"
    else:
        assert "arguments" in host.refusal("--code", "main.py")


@pytest.mark.parametrize("word", ["-/../../usr/bin/sh", "/code/link/../../usr/bin/sh", "../usr/bin/sh"])
def test_the_programs_own_name_is_no_way_round_its_arguments(host, word):
    work = host.work
    host.build(policy('process { run "/usr/bin/sh" { arguments = ["-c", "true"] } }'))
    work.run("policyc", "query", "job.policy", "run", "--", word, "-c", "true", status=1)
    host.request("/usr/bin/sh", "-c", "true")
    host.sign_without_policyc({**payload_of(work.path / "job.request"), "command": [word, "-c", "true"]})
    assert "no `..` or leading `-`" in host.refusal()


@pytest.mark.parametrize("pattern, word", [("*", "-c"), ("*", "+x"), ("*", "@file"), ("*", ".."), ("*", ""), ("**", "a/../b"), ("**", "-/a"), ("[*]", "a")])
def test_a_wildcard_is_never_an_option_or_a_way_up(work, pattern, word):
    work.write("job.policy", policy(f'process {{ run "/usr/bin/python3" {{ arguments = ["{pattern}"] }} }}', "python.script"))
    work.run("policyc", "query", "job.policy", "run", "--", "python3", word, status=1)
    work.run("policyc", "query", "job.policy", "run", "--", "python3", "*")


def test_a_rule_with_arguments_sets_aside_the_programs_of_profiles(work):
    work.write("job.policy", policy(ONE_SCRIPT + "\nuse shell.script", "python.script"))
    work.run("policyc", "query", "job.policy", "run", "--", "sh", "-c", "python3 -c 1", status=1)


@pytest.mark.boundaries
def test_frozen_code_runs_from_the_bundle_and_a_request_brings_none(host):
    work = host.work
    work.write("main.py", "import os; print('frozen', os.listdir('/code'))")
    host.build(policy('process { code = "main.py" }', "python.script"))
    work.write("main.py", "print('changed')")
    assert "frozen" in work.run("policyc", "request", "job.bundle", "--code", "main.py", "-o", "x", "--", "python3", status=1).stderr
    host.request("python3", "/code/main.py", approvers=[])
    assert "print('frozen'" in work.run("policyc", "approve", "job.request", "--bundle", "job.bundle", "--key", "approver.key", "--yes").stdout
    assert host.run().stdout == "frozen ['main.py']\n"


def test_the_runtime_refuses_a_request_with_other_code(host):
    work = host.work
    work.write("main.py", "print('frozen')")
    host.build(policy('process { code = "main.py" }', "python.script"))
    host.request("python3", "/code/main.py")
    frozen = payload_of(work.path / "job.request")
    work.write("main.py", "print('changed')")
    host.build(policy("", "python.script"), name="open")
    host.request("python3", "/code/main.py", options=["--code", "main.py"], name="open", bundle="open")
    host.sign_without_policyc({**frozen, "code": payload_of(work.path / "open.request")["code"]})
    assert "frozen" in host.refusal("--code", "main.py")


def test_the_gateway_offers_and_keeps_to_arguments_and_frozen_code(work):
    gate = Gate(work)
    work.write("main.py", "print('frozen')")
    body = f'process {{ code = "main.py"; run "/usr/bin/python3" {{ arguments = ["/code/main.py"] }} }}\nlimits {{ time = 2min because "a trial" until {day(90)} }}'
    gate.offer("fixed", python_policy(body=body))
    with agent_of(gate) as agent:
        (offer,) = [one for one in agent.call("GET", "/v1/policies")["policies"] if one["name"] == "fixed"]
        assert "/code/main.py" in json.dumps(offer["commands"]) and "main.py" in json.dumps(offer["code"])
        assert offer["expires"].startswith(day(91))
        assert stdout_of(agent.send(proposal("", "fixed", code=[]))) == "frozen\n"
        for other in (proposal("print(1)", "fixed"), proposal("", "fixed", code=[], command=["python3", "-V"])):
            assert "error" in agent.send(other)


def test_a_grant_warns_in_its_last_30_days_and_is_then_an_error(work):
    def said(offset, status=0):
        return check(work, f'filesystem {{ read host "/srv/a" because "a trial" until {day(offset)} }}', status=status)

    assert said(31) == ""
    assert "warning[grant-ends-soon]" in said(28) and "warning[grant-ends-soon]" in said(0)
    assert "error[grant-ended]" in said(-1, status=1)
    work.run("policyc", "keygen", "key")
    work.run("policyc", "build", "job.policy", "--key", "key.key", "-o", "job.bundle", status=1)


def test_a_bundle_expires_with_its_first_grant(host):
    body = f"""filesystem {{ read host "/srv/a" optional because "a trial" until {day(400)} }}
      limits {{ time = 48h because "a trial" until {day(50)} }}"""
    assert host.shell("true", body).status == 0
    assert payload_of(host.work.path / "job.bundle")["expires"] == f"{day(51)}T00:00:00.000Z"


def test_a_job_that_could_outlast_its_grant_is_refused(host):
    host.prepare_shell("true", 'limits { time = 48h }\nfilesystem { scratch "/a" }')
    request = payload_of(host.work.path / "job.request")
    host.build(policy(f'limits {{ time = 48h }}\nfilesystem {{ scratch "/a" because "a trial" until {day(0)} }}'))
    digest = json.loads(host.work.run("policyc", "show", "job.bundle", "--json").stdout)["digest"]
    assert "expires" in host.work.run("policyc", "request", "job.bundle", "-o", "x", "--", "sh", status=1).stderr
    host.sign_without_policyc({**request, "bundle_digest": digest})
    assert "expires" in host.refusal()


def test_a_later_date_or_none_is_a_widening(work):
    def grant(ending):
        return policy(f'filesystem {{ read host "/srv/a" because "a trial" {ending} }}')

    work.write("old.policy", grant(f"until {day(60)}"))
    for ending, status in ((f"until {day(59)}", 0), (f"until {day(60)}", 0), (f"until {day(61)}", 1), ("", 1)):
        work.write("new.policy", grant(ending))
        text = work.run("policyc", "diff", "old.policy", "new.policy", status=status).stdout
        assert status == 0 or f"after {day(60)}" in text
        work.run("policyc", "check", "new.policy", "--within", "old.policy", status=status)


def test_removing_a_grant_that_has_ended_is_no_widening(work):
    git(work, "init", "-q")
    work.write("job.policy", policy(f'filesystem {{ read host "/srv/a" because "a trial" until {day(-3)} }}'))
    git(work, "add", "job.policy")
    git(work, "commit", "-q", "-m", "first")
    check(work, "", "--base", "HEAD")
    check(work, f'filesystem {{ read host "/srv/a" because "a trial" until {day(90)} }}', "--base", "HEAD", status=1)


CAPPED = "profile capped { use shell.script; limits { final memory = 1GiB }; approval { final require 2 reviewer } }\n"


@pytest.mark.parametrize(
    "body, status",
    [
        ("", 0), ("limits { memory = 256MiB }", 0), ("approval { require 3 reviewer }", 0), ("limits { memory = 2GiB }", 1),
        ("limits { final memory = 2GiB }", 1), ("approval { require 1 reviewer }", 1), ("use raising", 1),
    ],
)  # fmt: skip
def test_a_final_setting_can_only_be_made_stricter(work, body, status):
    raising = "profile raising { use capped; limits { memory = 2GiB } }\n" if "raising" in body else ""
    work.write("job.policy", policy(body, "capped") + CAPPED + raising)
    assert ("final-setting" in work.run("policyc", "check", "job.policy", status=status).stderr) == bool(status)


NETWORK = 'network api { purpose = "p"; host = "api.example.com"; allow GET "/" }\n'
FETCH = 'fetch list { url = "https://api.example.com/list" because "a test" }\n'


@pytest.mark.parametrize(
    "grants, status",
    [
        ('read host "/srv/hr"', 1), ('read host "/srv/hr/a/b" as "/data"', 1), ('read host "/srv" as "/all"', 1),
        ('execute host "/srv/hr/tool" as "/tool" optional', 1), ('read host "/srv"; hide "/srv/hr"', 0), ('read host "/srv/hrx"', 0),
    ],
)  # fmt: skip
@pytest.mark.parametrize("way_out", [NETWORK, FETCH])
def test_a_condition_is_true_if_the_policy_grants_any_of_what_it_names(work, grants, way_out, status):
    rule = f'filesystem {{ {grants} }}\nassert never network if read "/srv/hr/**"\n'
    check(work, rule)
    check(work, rule + way_out, status=status)


def test_a_condition_counts_what_a_verifier_may_read(work):
    work.write("checker.policy", policy('filesystem { read host "/srv/hr" }'))
    body = 'verify v { policy = "checker.policy"; command = ["sh"] }\nassert never network if read "/srv/hr/**"\n'
    check(work, body)
    check(work, body + NETWORK, status=1)


def test_each_of_several_ceilings_binds_and_is_named(work):
    work.write("company.policy", policy("limits { memory = 1GiB }"))
    work.write("team.policy", policy("limits { time = 1min }"))
    both = ["--within", "company.policy", "--within", "team.policy"]
    check(work, "", *both)
    assert "company.policy:7" in check(work, "limits { memory = 2GiB }", *both, status=1)
    assert "team.policy:7" in check(work, "limits { time = 2min }", *both, status=1)
    work.run("policyc", "keygen", "key")
    work.run("policyc", "build", "job.policy", "--key", "key.key", "-o", "job.bundle")
    work.run("policyc", "sign", "job.bundle", "--source", "job.policy", "--key", "key.key", *both, status=1)


def test_a_ceiling_from_a_revision_has_the_imports_of_that_revision(work):
    git(work, "init", "-q")
    work.write("rules/sizes.policy", "const most = 1GiB\n")
    work.write("rules/ceiling.policy", 'import "./sizes.policy"\n' + policy("limits { memory = sizes.most }"))
    git(work, "add", "rules")
    git(work, "commit", "-q", "-m", "first")
    work.write("rules/sizes.policy", "const most = 4GiB\n")
    check(work, "limits { memory = 2GiB }", "--within", "rules/ceiling.policy")
    check(work, "limits { memory = 2GiB }", "--within", "HEAD:rules/ceiling.policy", status=1)
    for name in ("HEAD:rules/none.policy", "none:rules/ceiling.policy", "HEAD:rules", "HEAD:", ":rules/ceiling.policy"):
        check(work, "", "--within", name, status=2)
    # A change cannot stand in for the revision with a file of that name.
    work.write("HEAD:rules/ceiling.policy", policy())
    check(work, "limits { memory = 2GiB }", "--within", "HEAD:rules/ceiling.policy", status=1)
    check(work, "limits { memory = 2GiB }", "--within", "./HEAD:rules/ceiling.policy")


@pytest.mark.parametrize(
    "body",
    [
        'process { env LD_PRELOAD = "/in/a" }', 'process { env HOME = "/out" }', 'process { workdir = "/out" }', "limits { memory = 1GiB }",
        "input a {}", 'output a { path = "a"; type = text }', 'filesystem { read "/usr/share" as "/usr/lib/other" }',
        "expect { exit == 1 }", "approval { require 1 gateway }", "undeclared_outputs = discard", 'process { code = "a.sh" }',
    ],
)  # fmt: skip
def test_a_strict_ceiling_leaves_nothing_free(work, body):
    work.write("a.sh", "true")
    work.write("loose.policy", policy())
    work.write("strict.policy", "import std.ceiling\n" + policy("use ceiling.strict"))
    check(work, "", "--within", "strict.policy")
    assert "beyond-ceiling" in check(work, body, "--within", "strict.policy", status=1)
    if " as " not in body:
        check(work, body, "--within", "loose.policy")


def test_unbound_lists_what_a_ceiling_leaves_free(work):
    def free(body):
        work.write("ceiling.policy", "import std.ceiling\n" + policy(body))
        return json.loads(work.run("policyc", "check", "ceiling.policy", "--unbound", "--format", "json").stdout)

    assert "limits.memory" in json.dumps(free("")) and "process.env" in json.dumps(free(""))
    assert "limits.memory" not in json.dumps(free("limits { memory = 1GiB }"))
    assert "limits" not in json.dumps(free("use ceiling.strict")) and "env" not in json.dumps(free("use ceiling.strict"))


def test_a_ceiling_can_demand_a_verifier_and_an_expect_line(work):
    work.write("checker.policy", policy())
    verifier, expectation = 'verify v { policy = "checker.policy"; command = ["sh"] }\n', "expect { denials == 0 }\n"
    work.write("ceiling.policy", policy(verifier + expectation))
    for body, status in ((verifier + expectation, 0), (verifier, 1), (expectation, 1)):
        check(work, body, "--within", "ceiling.policy", status=status)


def test_a_verifier_is_no_way_round_a_ceilings_code_or_variables(work):
    for name in ("main.sh", "other/main.sh"):
        work.write(name, f"echo {name}")
    frozen = 'process { code = "main.sh" }\n'
    work.write("ceiling.policy", policy(frozen + "assert process.env.LD_PRELOAD == none"))
    for code, body, status in (("main.sh", "", 0), ("other/main.sh", "", 1), ("main.sh", 'process { env LD_PRELOAD = "/a" }', 1)):
        work.write("checker.policy", policy(body))
        verifier = f'verify v {{ policy = "checker.policy"; code = "{code}"; command = ["sh", "/code/main.sh"] }}'
        check(work, frozen + verifier, "--within", "ceiling.policy", status=status)


@pytest.mark.parametrize("claim", ['query != "token"', 'query != ["token"]', 'addresses != "10.0.0.0/8"', 'host != "a.example.com"'])
def test_not_equal_is_refused_where_another_value_could_include_this_one(work, claim):
    assert "could differ from this value and still include it" in check(work, f"{NETWORK}assert network.{claim}", status=1)
    check(work, f"{NETWORK}assert network.query != any")


def test_renaming_a_block_does_not_drop_its_final_settings(work):
    output = 'output %s { path = "a"; type = text; %s size = 1MiB }'
    work.write("old.policy", policy(output % ("a", "final")))
    for mark, status in (("final", 0), ("", 1)):
        work.write("new.policy", policy(output % ("b", mark)))
        work.run("policyc", "diff", "old.policy", "new.policy", status=status)
