"""`policyc test`: its questions, jobs, golden folders, coverage and formats."""

import json
import re
from xml.etree import ElementTree

import pytest

from support.harness import git
from support.jobs import policy

OUTPUT = 'output notes { path = "**"; type = text; count = 0..5 }'


def write(work, test, body=""):
    work.write("job.policy", policy(body) + f"test t {{\n{test}\n}}\n")


def run(work, *options, status=0):
    result = work.run("policyc", "test", "job.policy", *options, status=status)
    return result.stdout + result.stderr


def shell(script):
    return f'command = ["sh", "-c", {json.dumps(script)}]\n'


GRANTS = """filesystem { read host "/srv/models" as "/models" }
  network api { purpose = "p"; host = "api.example.com"; allow GET "/items/**" }
  network db { purpose = "p"; host = "db.example.com"; protocol = tcp because "SQL"; port = 5432 }"""


@pytest.mark.parametrize(
    "question, is_allowed",
    [
        ('read "/models/a"', True), ('read "/srv/models/a"', False), ('read host "/srv/models/a"', True),
        ('read host "/srv/other"', False), ('write "/tmp/a"', True), ('write "/models/a"', False),
        ('execute "/usr/bin/env"', True), ('execute "/tmp/a"', False), ("syscall openat", True), ("syscall ptrace", False),
        ("syscall socket(domain = AF_UNIX)", True), ("syscall socket(domain = AF_PACKET)", False),
        ("syscall open on x86_64", True), ('request GET "https://api.example.com/items/1"', True),
        ('request POST "https://api.example.com/items/1"', False), ('request GET "https://api.example.com/items/1" at "10.0.0.1"', False),
        ('tcp "db.example.com:5432"', True), ('tcp "db.example.com:22"', False), ('run ["sh", "-c", "x"]', True), ('run ["python3"]', False),
    ],
)  # fmt: skip
def test_a_question_passes_and_its_opposite_fails(work, question, is_allowed):
    right, wrong = ("allowed", "denied") if is_allowed else ("denied", "allowed")
    write(work, f"{right} {question}", GRANTS)
    assert run(work).endswith("1 passed, 0 failed\n")
    write(work, f"{wrong} {question}", GRANTS)
    assert f"job.policy:12: `{wrong} " in run(work, status=1)


def test_a_failure_shows_the_line_that_decides(work):
    write(work, 'denied read ["/etc/shadow", "/models/a"]', GRANTS)
    assert 'job.policy:7: filesystem { read host "/srv/models"' in run(work, status=1)


def test_denied_covers_every_value_of_the_arguments_that_are_left_out(work):
    for question in ("socket", "socket(domain = AF_INET)", "ioctl"):
        write(work, f"denied syscall {question}")
        run(work, status=1)


def test_denied_on_the_host_covers_what_is_beneath(work):
    write(work, 'denied read host "/srv"', GRANTS)
    run(work, status=1)


def test_denied_on_the_host_follows_links_and_counts_verifiers(work):
    work.write("real/a", "")
    (work.path / "link").symlink_to("real")
    write(work, f'denied read host "{work.path}/link/future"', f'filesystem {{ read host "{work.path}/real" as "/real" }}')
    run(work, status=1)
    work.write("checker.policy", policy('filesystem { read host "/srv/hr" }'))
    for answer in ("denied", "allowed"):
        write(work, f'{answer} read host "/srv/hr"', 'verify v { policy = "checker.policy"; command = ["sh"] }')
        assert "to the verifier v" in run(work, status=1)


@pytest.mark.parametrize(
    "question",
    [
        'write "/proc/3/root/tmp/a"', 'write "/proc/self/fd/3"', 'request GET "httpss://api.example.com/items/1"',
        'request GET "https://api.example.com/items/1 "', 'request GET "https://api.example.com/items/café"',
    ],
)  # fmt: skip
def test_a_question_that_only_seems_to_be_denied_fails(work, question):
    write(work, f"denied {question}", GRANTS)
    run(work, status=1)


def test_a_folder_query_finds_a_grant_beneath_the_path_in_its_own_place(work):
    work.write("all/job.policy", policy('filesystem { execute host "/srv/hr/tools" }'))
    assert "allowed by 1 of 1" in work.run("policyc", "query", "all", "execute", "/srv/hr").stdout


def test_tests_are_no_part_of_a_bundle(work):
    work.write("job.policy", policy())
    plain = work.run("policyc", "emit", "job.policy", "--target", "bundle").stdout
    write(work, 'denied read "/marker"')
    assert "marker" not in (tested := work.run("policyc", "emit", "job.policy", "--target", "bundle").stdout)
    assert json.loads(tested)["mounts"] == json.loads(plain)["mounts"]


def test_no_test_and_no_match_exit_2(work):
    work.write("job.policy", policy())
    assert "there is no test" in run(work, status=2)
    write(work, 'allowed read "/usr"')
    assert "no test or file has `other`" in run(work, "--filter", "other", status=2)
    assert "missing.policy" in run(work, "missing.policy", status=2)


def test_filter_chooses_by_name(work):
    work.write("job.policy", policy() + 'test good { allowed read "/usr" }\ntest bad { denied read "/usr" }\n')
    assert run(work, "--filter", "good").endswith("1 passed, 0 failed\n")
    assert run(work, status=1).endswith("1 passed, 1 failed\n")


def test_a_policy_that_does_not_compile_fails_even_without_tests(work):
    write(work, 'allowed read "/usr"')
    work.write("other.policy", policy("limits { time = soon }"))
    assert "other.policy does not pass `policyc check`" in work.run("policyc", "test", ".", status=1).stdout


@pytest.mark.parametrize(
    "script, body, outcome, because",
    [
        ("true", "", "accepted", ""),
        ("exit 3", "", "rejected", "exit"),
        ("echo > /out/a", "", "rejected", "no output"),
        ("sleep 60", "limits { time = 200ms; grace = 10ms }", "stopped", "time"),
        ("true", "input rows { count = 1 }", "refused", "rows"),
    ],
)
def test_a_job_has_exactly_one_outcome(work, script, body, outcome, because):
    for wanted in ("accepted", "rejected", "stopped", "refused"):
        write(work, shell(script) + f"outcome = {wanted}", body)
        said = run(work, status=int(wanted != outcome))
        assert wanted == outcome or f"to be {wanted}, but it was {outcome}" in said
    if because:
        write(work, shell(script) + f'outcome = {outcome} because "{because}"', body)
        run(work)
        write(work, shell(script) + f'outcome = {outcome} because "another cause"', body)
        assert "none of the reasons" in run(work, status=1)


def test_a_job_that_this_host_cannot_run_is_not_the_refusal_that_a_test_expects(work):
    write(work, shell("true") + "outcome = refused", 'filesystem { read host "/no/such/folder" }')
    assert "this host refused the job" in run(work, status=1)
    write(work, 'command = ["no-such-program"]; outcome = refused', 'process { run "/usr/bin/*" }')
    assert "could not start" in run(work, status=1)
    work.write("folder/a", "")
    write(work, shell("true") + 'stdin = "folder"; outcome = refused')
    assert "is a folder" in run(work, status=1)


@pytest.mark.boundaries
def test_a_job_gets_its_code_inputs_and_standard_input(work):
    for name in ("code/main.sh", "rows/a", "b", "typed"):
        work.write(name, "cat /in/rows/a /in/rows/b - > /out/all\n" if "code" in name else f"{name}\n")
    work.write("expected/all", "rows/a\nb\ntyped\n")
    test = 'command = ["sh", "/code/main.sh"]; code = "code"; input rows = ["rows", "b"]; stdin = "typed"; golden = "expected"'
    write(work, test, f"boundary = {work.boundary.name}; input rows {{}}; process {{ stdin = 1KiB }}; {OUTPUT}")
    run(work)


def test_a_golden_folder_must_hold_exactly_the_exports(work):
    write(work, shell("cd /out; printf 'one\\ntwo\\n' > a; echo b > b; echo c > c") + 'golden = "expected"', OUTPUT)
    work.write("expected/a", "one\n2\n")
    work.write("expected/b", "b\r\n")
    work.write("expected/d", "kept")
    said = run(work, status=1)
    for text in ("a differs at line 2: expected `2`, got `two`", "b differs only in line ends", "c is exported, and not", "d is not exported"):
        assert text in said
    work.environment["TMPDIR"] = str(work.path)
    (moved,) = re.findall(r"moved 3 earlier files to (.*)", run(work, "--update"))
    assert [(work.path / moved / name).read_text() for name in "ad"] == ["one\n2\n", "kept"]
    assert sorted(path.name for path in work.path.glob("expected/*")) == ["a", "b", "c"]
    run(work)


def test_update_writes_no_golden_folder_inside_another(work):
    tests = [f'test t{n} {{\n{shell("echo a > /out/a")}golden = "{folder}" }}\n' for n, folder in enumerate(["all/one", "all"])]
    work.write("job.policy", policy(OUTPUT) + "".join(tests))
    assert "holds another snapshot or golden folder" in run(work, "--update", status=1)
    assert [path.name for path in work.path.glob("all/**/*")] == ["one", "a"]


def test_a_test_in_a_dot_folder_has_no_files(work):
    git(work, "init", "-q")
    workflow = work.write(".github/workflows/ci", "kept")
    work.write(".github/job.policy", policy(OUTPUT) + "test t {\n" + shell("echo a > /out/ci") + 'golden = "workflows" }')
    assert "dot-folder" in work.run("policyc", "test", ".", "--update", status=1).stdout
    assert workflow.read_text() == "kept"


def test_a_job_is_given_no_dot_file_even_if_its_input_names_it(work):
    work.write("deploy/.gitignore", "")
    write(work, shell("cat /in/rows/sub/.env >&2; true") + 'input rows = "deploy"', 'input rows { files = ["**/.env", ".gitignore"] }')
    run(work)
    work.write("deploy/sub/.env", "private text")
    assert "deploy holds sub/.env" in run(work, status=1)


def test_update_does_not_hide_a_wrong_outcome_or_answer(work):
    write(work, shell("echo a > /out/a; exit 1") + 'golden = "expected"', OUTPUT)
    run(work, "--update", status=1)
    assert not (work.path / "expected").exists()
    write(work, 'denied read "/usr"; snapshot = "job.snapshot"')
    run(work, "--update", status=1)


@pytest.mark.parametrize(
    "test",
    [
        'snapshot = "../outside/notes"', 'snapshot = "link/notes"', 'snapshot = "job.policy"', 'snapshot = "notes"',
        'snapshot = ".git/hooks/pre-commit"', 'snapshot = ".github/workflows/new.yml"', 'snapshot = "/tmp/absolute"',
        *(shell("echo x > /out/notes") + f'golden = "{folder}"' for folder in ("../outside", "link", ".", ".git/hooks", "linking")),
        shell("echo x > /out/other.policy") + 'golden = "new"',
        shell("cat /in/rows/*; exit 1") + 'input rows = "../outside"', shell("cat /in/rows/*; exit 1") + 'input rows = "link"',
        shell("cat /in/rows/*; exit 1") + 'input rows = "linking"', shell("cat /code/.git/config; exit 1") + 'code = "."',
        shell("cat; exit 1") + 'stdin = ".git/config"', shell("cat /code/.env; exit 1") + 'code = ".env"',
        'policy = "../outside/job.policy"; allowed read "/usr"',
    ],
)  # fmt: skip
def test_a_test_reads_and_writes_only_its_own_files(work, test):
    work.write("outside/notes", "private text")
    work.write("outside/job.policy", policy())
    work.write("repository/notes", "private text")
    work.write("repository/.env", "private text")
    work.write("repository/job.policy", policy(f"input rows {{ count = 0..9 }}; process {{ stdin = 1MiB }}; {OUTPUT}") + f"test t {{\n{test}\n}}\n")
    git(work, "init", "-q", "repository")
    git(work, "-C", "repository", "config", "private.text", "private text")
    (work.path / "repository/link").symlink_to("../outside")
    (work.path / "repository/linking").mkdir()
    (work.path / "repository/linking/notes").symlink_to(work.path / "outside/notes")

    def files():
        return {path: path.read_bytes() for folder in ("outside", "repository") for path in (work.path / folder).rglob("*") if path.is_file()}

    before = files()
    result = work.run("policyc", "test", "repository/job.policy", "--update", status=None)
    assert result.returncode in (1, 2) and "private text" not in result.stdout + result.stderr
    assert files() == before


def test_within_is_checked_before_any_job_runs(work):
    work.write("private/notes", "private text")
    work.path.chmod(0o755)
    work.write("ceiling.policy", policy())
    write(work, shell("cat /private/notes >&2; exit 1"), f'filesystem {{ read host "{work.path}/private" as "/private" }}')
    assert "| private text" in run(work, status=1)
    work.write("apart.policy", 'test t {\npolicy = "job.policy"\n' + shell("cat /private/notes >&2; exit 1") + "}")
    for file in ("job.policy", "apart.policy"):
        said = work.run("policyc", "test", file, "--within", "ceiling.policy", "--live", "--coverage", status=1).stdout
        assert "beyond-ceiling" in said and "private text" not in said and "Every rule" not in said


def test_coverage_lists_the_rules_that_no_test_needs(work):
    body = """filesystem {
      read host "/srv/asked" optional
      read host "/srv/unasked" optional
      scratch "/used"
      scratch "/unused"
      hide "/usr/share/doc"
    }
    syscalls { deny chmod }
    syscalls { deny fchmod }"""
    write(work, 'allowed read "/srv/asked"; denied syscall chmod; snapshot = "job.snapshot"\n' + shell("echo > /used/a"), body)
    report = json.loads(run(work, "--coverage", "--update", "--format", "json"))
    assert [(rule["line"], rule["rule"], rule["jobs_left_out"]) for rule in report["uncovered"]] == [
        (9, 'read host "/srv/unasked" optional', False),
        (11, 'scratch "/unused"', False),
        (12, 'hide "/usr/share/doc"', True),
        (15, "deny fchmod", True),
    ]


def test_coverage_runs_no_command_that_the_policy_forbids(work):
    write(work, shell("echo forbidden") + "outcome = refused", 'process { run "/usr/bin/sh" { arguments = ["-c", "true"] } }')
    assert "no job was run without it" in run(work, "--coverage")
    assert not (work.home / "evidence/log.jsonl").exists()


def test_coverage_is_not_claimed_while_a_test_fails(work):
    write(work, 'denied read "/usr"', 'filesystem { read host "/srv/a" }')
    assert "not measured" in run(work, "--coverage", status=1)


def test_each_format_keeps_a_jobs_text_as_text(work):
    script = r"printf '::error::forged\n\033[2J]]></failure><a>&\357\277\277\377' >&2; exit 1"
    work.write("job.policy", policy() + 'test good { allowed read "/usr" }\ntest bad {\n' + shell(script) + "}\n")
    text = run(work, status=1)
    assert "| ::error::forged" in text and "\033" not in text

    report = json.loads(run(work, "--format", "json", status=1))
    assert [(test["name"], test["line"], test["passed"]) for test in report["tests"]] == [("good", 9, True), ("bad", 10, False)]

    suites = ElementTree.fromstring(run(work, "--format", "junit", status=1))
    assert (suites.get("tests"), suites.get("failures")) == ("2", "1")
    assert "]]></failure><a>&" in suites.find("testsuite/testcase[@name='bad']/failure").text

    annotation, totals = run(work, "--format", "github", status=1).splitlines()
    assert annotation.startswith("::error file=job.policy,line=11,title=test bad::") and totals == "1 passed, 1 failed"
