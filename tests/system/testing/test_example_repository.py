"""Plays the history of docs/examples/policy-repository through the steps of its own workflow."""

import base64
import json
import shutil

import pytest

from support.example_repository import NETWORK, WORKFLOW, Repository
from support.harness import BUILD, PROJECT
from support.manual import blocks

SALES, PAYROLL, TICKETS = (f"policies/{name}.policy" for name in ("sales", "payroll", "tickets"))
LIBRARY, COMPANY, ANALYTICS = "lib/company.policy", "ceilings/company.policy", "ceilings/analytics.policy"


@pytest.fixture
def repository(work):
    return Repository(work)


def widen(repository, memory="512MiB"):
    return repository.edit(SALES, "memory = 256MiB", f"memory = {memory}")


def test_actionlint_accepts_the_workflow(work):
    actionlint = BUILD / "tools/bin/actionlint"
    if not actionlint.exists():
        pytest.skip("actionlint is missing")
    assert work.run(actionlint, WORKFLOW).stdout == ""
    broken = work.write("broken.yml", WORKFLOW.read_text().replace("base.sha", "base.sha }"))
    work.run(actionlint, broken, status=1)


def test_the_example_passes_its_workflow(repository):
    assert repository.step("check").stdout == ""
    assert repository.step("test").stdout == "5 passed, 0 failed\n"
    repository.policyc("fmt", "--check", ".")


def test_the_manuals_commands_are_those_of_the_workflow(repository):
    review, accept = blocks(PROJECT / "docs/ci.md", "sh")
    assert all(" ".join(line.split()) in " ".join(WORKFLOW.read_text().split()) for line in review.replace("\\\n", "").splitlines())
    repository.work.environment["BASE"] = repository.base
    repository.edit(TICKETS, "requests = 50", "requests = 60")
    repository.policyc("test", ".", "--update")
    for script, status in ((review, 1), (accept, 0), (review, 0)):
        repository.work.run("sh", "-e", "-c", script, cwd=repository.path, status=status)


def test_a_refactoring_passes(repository):
    repository.edit(LIBRARY, "profile job() {", "const usual_time = 120s\n\nprofile small() {\n  limits { memory = 256MiB }\n}\n\nprofile job() {")
    repository.edit(LIBRARY, "time = 2min", "time = usual_time")
    repository.edit(SALES, "  limits {\n    memory = 256MiB\n  }", "  # A comment.\n  use company.small")
    repository.edit(TICKETS, "[POST, PUT, DELETE]", '[DELETE, POST] "https://*/**"\n  assert never request PUT')
    repository.git("mv", "tests/payroll.policy", "tests/pay.policy")
    repository.edit("tests/pay.policy", "pay_stays_inside", "another_name")
    repository.commit()
    assert repository.step("check").stdout == ""
    assert repository.step("test").stdout == "5 passed, 0 failed\n"


def test_a_widening_fails(repository):
    place = widen(repository)
    assert f"{place}:5: error[widening]" in repository.refusal()
    file, line = place.split(":")
    assert f"::error file={file},line={line}," in repository.step("check", status=1).stdout
    assert "widens limits: memory" in repository.step("test", "--format", "text", status=1).stdout


@pytest.mark.parametrize(
    "file, old, new, said",
    [
        (ANALYTICS, "memory = 1GiB", "memory = 2GiB", "memory"),
        (COMPANY, '"/srv/hr" as', '"/srv" as', "/srv"),
        (COMPANY, "    requests = 1000\n", "", "requests"),
        (COMPANY, "    requests = 1000\n  }", "  }\n  assert network.requests <= 999_999_999", "requests"),
        (COMPANY, '  assert never network if read "/srv/hr/**"\n', "", "never network"),
        (COMPANY, 'read "/srv/hr/**"', 'read "/srv/hr/reviews/**"', "never network"),
        (ANALYTICS, "[csv, json]", "[csv, json, binary]", "output.type"),
    ],
)
def test_a_lifted_ceiling_fails(repository, file, old, new, said):
    repository.edit(file, old, new)
    findings = [line for line in repository.refusal().splitlines() if "error[ceiling-lifted]" in line]
    assert any(said in finding and f"({file.split('/')[1]}:" in finding for finding in findings)


def test_a_ceiling_that_is_lifted_or_removed_still_binds_the_same_change(repository):
    place = widen(repository, "2GiB")
    repository.edit(ANALYTICS, "memory = 1GiB", "memory = 2GiB")
    assert f"{place}:5: error[beyond-ceiling]" in repository.refusal()
    repository.git("rm", "-q", ANALYTICS)
    said = repository.refusal()
    assert f"{place}:5: error[beyond-ceiling]" in said and "the ceiling `analytics` is gone" in said


def test_a_deleted_assertion_fails(repository):
    place = repository.edit(PAYROLL, "  assert never secret\n", "")
    said = repository.refusal()
    assert said.startswith(f"{PAYROLL}:") and "assert never secret" in said and place.split("/")[1] in said


@pytest.mark.parametrize(
    "old, new",
    [
        ('  denied read host "/srv/hr"\n', ""),
        ('  snapshot = "snapshots/sales.snapshot"\n', ""),
        ('  golden = "expected/two-months"\n', ""),
        (' because "output.totals.orders >= 1"', ""),
        ('denied run ["python3", "-c", "print(1)"]', 'denied run ["python3", "-V"]'),
    ],
)
def test_a_deleted_or_weakened_test_fails(repository, old, new):
    repository.edit("tests/sales.policy", old, new)
    said = repository.refusal()
    assert "error[test-removed]: policies/sales.policy is no longer tested for" in said and "(sales.policy:" in said


def test_a_deleted_file_of_tests_fails_unless_its_policy_goes_too(repository):
    place = repository.place_of("tests/tickets.policy", "allowed request")
    repository.git("rm", "-q", "tests/tickets.policy")
    said = repository.refusal()
    assert f"{TICKETS} is no longer tested for" in said and place.split("/")[1] in said
    repository.git("rm", "-q", TICKETS)
    repository.step("check")


def test_hr_data_beside_a_network_fails_and_cannot_be_accepted(repository):
    place = repository.edit(PAYROLL, "  output summary", NETWORK + "  output summary")
    said = repository.refusal()
    assert f"{place}:3: error[" in said and 'if read "/srv/hr/**"' in said
    assert repository.place_of(COMPANY, "assert never network").split("/")[1] in said
    repository.step("test", status=1)
    repository.accept()
    assert 'if read "/srv/hr/**"' in repository.refusal()


def test_a_signed_acceptance_passes(repository):
    place = widen(repository)
    assert place in repository.accept()
    repository.commit()
    (acceptance,) = repository.acceptances()
    assert f"{SALES}: 1 finding accepted by acceptances/{acceptance.name}" in repository.step("check").stderr
    assert "512MiB" in repository.policyc("show", acceptance).stdout
    repository.edit(SALES, "  input orders", "  # A later comment changes no meaning.\n  input orders")
    repository.step("check")
    repository.policyc("check", ".", "--base", repository.base, status=1)


def test_an_acceptance_covers_a_lifted_ceiling_a_removed_test_and_a_new_policy(repository):
    repository.edit(ANALYTICS, "memory = 1GiB", "memory = 2GiB")
    repository.edit("tests/sales.policy", '  denied read host "/srv/hr"\n', "")
    shutil.copy(repository.path / PAYROLL, repository.path / "policies/bonus.policy")
    said = repository.refusal()
    assert all(f"[{code}]" in said for code in ("ceiling-lifted", "test-removed", "no-base-to-compare"))
    shown = repository.accept()
    assert "| policy payroll {" in shown and f"--- {LIBRARY}\n" in shown
    repository.step("check")


def rewrite(acceptance, change):
    envelope = json.loads(acceptance.read_text())
    change(envelope)
    acceptance.write_text(json.dumps(envelope))


def test_an_unsigned_acceptance_fails(repository):
    place = widen(repository)
    repository.accept()
    rewrite(repository.acceptances()[0], lambda envelope: envelope["signatures"].clear())
    said = repository.refusal()
    assert place in said and f"names {SALES}, but is not signed" in said


def test_a_damaged_acceptance_is_named(repository):
    widen(repository)
    repository.accept()
    (acceptance,) = repository.acceptances()
    acceptance.write_text(acceptance.read_text()[:-9])
    assert f"{acceptance.name} is damaged" in repository.refusal()


def test_an_altered_acceptance_fails(repository):
    widen(repository)
    repository.accept()
    (signed,) = repository.acceptances()
    signatures = json.loads(signed.read_text())["signatures"]
    signed.unlink()
    place = repository.edit(SALES, "512MiB", "768MiB")
    repository.work.run("policyc", "keygen", "other")
    repository.accept("other")
    rewrite(repository.acceptances()[0], lambda envelope: envelope.update(signatures=signatures))
    assert place in repository.refusal()


def test_an_acceptance_by_another_key_fails_even_if_the_change_brings_that_key(repository):
    place = widen(repository)
    repository.work.run("policyc", "keygen", "other")
    repository.accept("other")
    shutil.copy(repository.work.path / "other.pub", repository.path / "security.pub")
    said = repository.refusal()
    assert place in said and "is signed by no key of `--accepted-by`" in said
    repository.policyc("check", ".", "--base", repository.base, "--accepted-by", "security.pub", status=1)
    repository.policyc("check", ".", "--base", repository.base, "--accepted-by", "../other.pub")


def test_an_acceptance_for_another_change_fails(repository):
    widen(repository)
    repository.accept()
    place = repository.edit(SALES, "512MiB", "768MiB")
    said = repository.refusal()
    assert place in said and "is for another change" in said


def test_an_acceptance_covers_no_other_policy_and_no_other_code(repository):
    widen(repository)
    repository.accept()
    place = repository.edit(TICKETS, "requests = 50", "requests = 51")
    said = repository.refusal()
    assert place in said and f"{SALES}: 1 finding accepted" in said
    repository.edit(TICKETS, "requests = 51", "requests = 50")
    repository.edit("policies/sales.py", "import csv", "import csv, os")
    assert "is for another change" in repository.refusal()


def test_an_acceptance_outlives_other_merges_and_cannot_be_used_twice(repository):
    widen(repository)
    repository.accept()
    repository.git("stash", "-u")
    repository.edit(TICKETS, "requests = 50", "requests = 40")
    repository.merge()
    repository.git("stash", "pop")
    repository.step("check")
    repository.merge()
    repository.edit(SALES, "512MiB", "256MiB")
    repository.merge()
    widen(repository)
    assert "the file has changed in the base since" in repository.refusal()


def test_an_acceptance_cannot_be_used_twice_through_a_link(repository):
    repository.git("mv", "lib", "shared")
    (repository.path / "lib").symlink_to("shared")
    repository.merge()
    repository.edit(LIBRARY, "2min", "3min")
    repository.accept()
    repository.merge()
    repository.edit(LIBRARY, "3min", "2min")
    repository.merge()
    repository.edit(LIBRARY, "2min", "3min")
    assert "the file has changed in the base since" in repository.refusal()


@pytest.mark.parametrize("line", ["*.policy ident", "lib/* filter=other", "*.py working-tree-encoding=ISO-8859-1", "ceilings/* ident"])
def test_a_file_that_git_rewrites_on_checkout_is_refused(repository, line):
    repository.work.write("repository/.gitattributes", line + "\n")
    assert "git may rewrite" in repository.step("check", status=2).stderr
    repository.work.write("repository/.gitattributes", "* text eol=crlf\n*.bin filter=lfs\n")
    repository.step("check")


def test_an_acceptance_reads_the_same_however_it_was_saved(repository):
    widen(repository)
    repository.accept()
    (acceptance,) = repository.acceptances()
    text = json.dumps(json.loads(acceptance.read_text()), indent=2).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        acceptance.write_bytes(text.encode(encoding))
        repository.step("check")
    assert json.loads(base64.b64decode(json.loads(text)["payload"]))["base"] == repository.base


def test_accept_signs_nothing_while_there_are_other_errors_or_no_findings(repository):
    assert repository.accept() == "there is nothing to accept\n"
    widen(repository)
    repository.edit(TICKETS, "requests = 50", "requests = many")
    assert "not accepted" in repository.accept(status=1)
    assert repository.acceptances() == []


@pytest.mark.parametrize(
    "old, new",
    [("time = 2min", "time = 3min"), ('    hide "/usr/share/doc"\n', ""), ("final processes", "processes")],
)
def test_an_edit_to_the_library_is_reported_once_with_its_policies(repository, old, new):
    repository.edit(LIBRARY, old, new)
    report = json.loads(repository.step("check", "--format", "json", status=1).stdout)
    (finding, *others) = report["diagnostics"]
    assert (finding["file"], finding["policies"]) == (LIBRARY, [PAYROLL, SALES, TICKETS])
    assert all(other["message"] != finding["message"] for other in others)
    assert f"this widens {PAYROLL}, {SALES}, {TICKETS}" in repository.refusal()
    (change, *_) = json.loads(repository.policyc("diff", repository.base, "HEAD", "--format", "json", status=1).stdout)["widenings"]
    assert change["policies"] == [PAYROLL, SALES, TICKETS]


def test_base_has_markdown(repository):
    place = repository.edit(SALES, '"*.csv"', '["*.csv", "<b>@all</b>"]')
    text = repository.step("check", "--format", "markdown", status=1).stdout
    assert place in text
    assert all("@all" not in outside for line in text.splitlines() for outside in line.split("`")[::2])


def test_diff_takes_folders_revisions_and_files_in_revisions(repository):
    shutil.copytree(repository.path, repository.work.path / "old")
    place = widen(repository)
    for sides in (["main", "."], ["../old", "."], ["main:policies", "policies"], [f"main:{SALES}", SALES], ["main", SALES]):
        text = repository.policyc("diff", *sides, status=1).stdout
        assert "widens limits: memory" in text and place.split("/")[1] in text and "1 widening" in text, sides
    assert "narrows limits: memory" in repository.policyc("diff", ".", "main").stdout
    assert "no file, folder or git revision" in repository.policyc("diff", "mian", ".", status=2).stderr
    repository.edit(TICKETS, "requests = 50", "requests = many")
    assert "does not compile" in repository.policyc("diff", "main", ".", status=2).stderr


def test_query_asks_a_whole_folder(repository):
    def allowing(*question, status=0):
        report = json.loads(repository.policyc("query", "policies", *question, "--format", "json", status=status).stdout)
        return [(answer["policy"], answer["location"]) for answer in report["allowing"]]

    granting = repository.place_of(PAYROLL, "read host").split("/")[1]
    for path in ("/srv/hr/payroll/pay.csv", "/hr/payroll/pay.csv", "/srv/hr"):
        assert allowing("read", path) == [(PAYROLL, granting)]
    assert allowing("read", "/srv/hr/reviews/a.txt", status=1) == []
    assert [policy for policy, _ in allowing("request", "GET", "https://tickets.example.com/api/tickets/1")] == [TICKETS]
    repository.edit(SALES, "256MiB", "much")
    assert f"{SALES} was not asked" in repository.policyc("query", "policies", "read", "/srv/hr", status=2).stderr
