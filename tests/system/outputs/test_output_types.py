"""Files made by common tools leave a real job, and their hostile twins do not."""

import io
import os
import re
import subprocess

import pytest

from support.harness import PROJECT

DOCS = PROJECT / "docs/output-types.md"
SCRIPT = b"<script>alert(1)</script>"
# No name has an extension, since content decides.
COPY = "cp /in/files/* /out/"


def run_job(host, kind, files, status=0, permit=None):
    for name, content in files.items():
        host.work.write(f"files/{name}", content)
    setting = f'; permit = [{permit}] because "A test"' if permit else ""
    body = f'input files {{ }}\noutput result {{ path = "*"; type = {kind}; count = 1..20{setting} }}'
    return host.shell(COPY, body, options=["--input", "files=files"], status=status)


def assert_accepted(host, kind, files, **keywords):
    outcome = run_job(host, kind, files, **keywords)
    assert {name: (outcome.out / name).read_bytes() for name in outcome.exported} == files


def assert_rejected(host, kind, content, cause):
    outcome = run_job(host, kind, {"hostile": content}, status=123)
    assert (outcome.verdicts, outcome.exported) == ("pass pass fail skipped", [])
    assert cause in outcome.stderr


@pytest.fixture(scope="module")
def charts():
    figure = pytest.importorskip("matplotlib.figure").Figure(figsize=(3, 2))
    axes = figure.subplots()
    axes.imshow([[1, 2], [3, 4]])
    axes.plot([0, 1], [0, 1], "o-")
    axes.set_title("R&D <é>", url="https://example.org/?a=1&b=2")
    made = {}
    for kind in ("png", "jpeg", "svg", "pdf"):
        figure.savefig(file := io.BytesIO(), format=kind)
        made[kind] = file.getvalue()
    return made


def qpdf(folder, content, *options):
    (folder / "in.pdf").write_bytes(content)
    command = ["qpdf", "--no-warn", "--warning-exit-0", *options, folder / "in.pdf", "-"]
    return subprocess.run(command, check=True, capture_output=True).stdout


def test_charts_pass(host, charts):
    assert_accepted(host, "[png, jpeg, svg, pdf]", charts)


def test_pictures_pass(host):
    picture = pytest.importorskip("PIL.Image").effect_noise((67, 35), 60)
    forms = [("png", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I")]
    forms += [("jpeg", mode, {}) for mode in ("L", "RGB", "CMYK")]
    forms += [("jpeg", "RGB", {"progressive": True}), ("pdf", "RGB", {})]
    forms += [("png", "RGB", {"save_all": True, "append_images": [picture.rotate(90).convert("RGB")]})]
    files = {}
    for kind, mode, options in forms:
        picture.convert(mode).save(file := io.BytesIO(), kind, **options)
        files[f"picture-{len(files)}"] = file.getvalue()
    assert_accepted(host, "[png, jpeg, pdf]", files)


def test_rewritten_pdfs_pass(host, charts, tmp_path):
    forms = {"packed": "--object-streams=generate", "linear": "--linearize", "plain": "--qdf"}
    files = {name: qpdf(tmp_path, charts["pdf"], option) for name, option in forms.items()}
    assert b"/ObjStm" in files["packed"]
    assert_accepted(host, "pdf", files)


def test_a_script_in_an_object_stream_is_found(host, charts, tmp_path):
    action = b"/Type /Catalog /OpenAction << /S /JavaScript /JS (1) >>"
    packed = qpdf(tmp_path, charts["pdf"].replace(b"/Type /Catalog", action), "--object-streams=generate")
    assert b"JavaScript" not in packed
    assert_rejected(host, "pdf", packed, "JavaScript")


def test_an_encrypted_pdf_is_rejected(host, charts, tmp_path):
    options = ["--object-streams=generate", "--encrypt", "", "owner", "256", "--"]
    assert_rejected(host, "pdf", qpdf(tmp_path, charts["pdf"], *options), "encryption")


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_nothing_may_follow_a_picture(host, charts, kind):
    assert_rejected(host, kind, charts[kind] + SCRIPT, "after the end of the image")


@pytest.mark.parametrize("kind, cause", [("svg", "'script'"), ("xml", "is svg"), ("text", "is svg")])
def test_a_chart_with_a_script_is_rejected_under_any_type(host, charts, kind, cause):
    assert_rejected(host, kind, charts["svg"].replace(b"</svg>", SCRIPT + b"</svg>"), cause)


def test_active_content_can_be_permitted(host):
    assert_accepted(host, "html", {"page": SCRIPT}, permit="active_content")


def test_a_table_passes_as_html(host):
    table = (
        '<style type="text/css">\n#T_1 td { color: #f1f1f1; }\n</style>\n'
        '<table border="1" class="dataframe">\n<thead><tr style="text-align: right;"><th></th><th>a</th></tr></thead>\n'
        "<tbody>" + "<tr><th>0</th><td>&lt;é&gt;</td></tr>\n" * 500 + "</tbody></table>"
    )
    assert_accepted(host, "html", {"table": table.encode()})


def test_a_junit_report_passes(host, tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it():\n    assert '<script>' == 'é'\n")
    subprocess.run(["/usr/bin/python3", "-m", "pytest", "--junitxml=junit"], cwd=tmp_path, capture_output=True)
    assert_accepted(host, "xml", {"junit": (tmp_path / "junit").read_bytes()})


def test_tables_pass_as_people_save_them(host):
    files = {
        "excel": '\ufeffname;change;phone\r\n"Zoë\r\nSmith";-1,5;+44 (0)20 7946-0958\r\n',
        "plain": "change,name\n-5,Smith (Jr)\n+1.5e3,-\n-3%,a@example.org\n",
        "tabs": "a\tb\n-5\t-6\n",
    }
    assert_accepted(host, "csv", {name: text.encode() for name, text in files.items()})


def test_the_documented_example(host):
    body, table, message = re.findall(r"```\w*\n(.*?)```", DOCS.read_text(), re.DOTALL)
    outcome = host.shell(f"cat > /out/table.csv <<'END'\n{table}END", body, status=123)
    assert message.strip() in outcome.stderr


@pytest.fixture
def git(tmp_path):
    """Runs git in a repository that has one commit."""

    def run(*arguments):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True).stdout

    for name in ("edited", "moved", "deleted"):
        (tmp_path / name).write_text(f"{name}\n-- ../x\n" * 3)
    run("init")
    run("add", ".")
    run("commit", "-m", "Start")
    return run


def test_patches_from_git_pass(host, git, tmp_path):
    (tmp_path / "edited").write_text("++ /etc/passwd\n1a\nno newline")
    (tmp_path / "moved").rename(tmp_path / "with space")
    (tmp_path / "deleted").unlink()
    (tmp_path / 'café "1"').write_bytes(b"caf\xe9\r\n")
    (tmp_path / "binary").write_bytes(bytes(range(256)) * 4)
    (tmp_path / ".gitignore").touch()
    git("add", "-A")
    git("commit", "-m", "Change the café")
    files = {
        "diff": git("diff", "HEAD~"),
        "binary": git("diff", "--binary", "HEAD~"),
        "bare": git("diff", "--no-prefix", "-U0", "HEAD~"),
        "mail": git("format-patch", "--stdout", "-1"),
        "empty": git("diff"),
    }
    assert_accepted(host, "patch", files)


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda folder: (folder / "link").symlink_to("edited"), "a symbolic link"),
        (lambda folder: (folder / "edited").chmod(0o755), "a new execute bit"),
    ],
)
def test_a_patch_makes_only_plain_files(host, git, tmp_path, change, cause):
    change(tmp_path)
    git("add", "-A")
    assert_rejected(host, "patch", git("diff", "--cached"), cause)
