"""JSON is judged exactly, and in little memory."""

import pytest

from support.inspecting import contract, inspect
from support.json_shapes import SHAPES, peak_per_byte

SIZE = 3 * 10**6
REPORT = 'output report { path = "report.json"; type = json; schema = "report.schema.json" }\n'


@pytest.mark.parametrize("shape", SHAPES)
def test_json_takes_at_most_twelve_times_its_size(tmp_path, shape):
    assert peak_per_byte(tmp_path, shape, "schema", SIZE) <= 12


@pytest.mark.parametrize("shape", ["[0,0,…]", "[{},{},…]"])
def test_so_does_json_that_a_postcondition_reads(tmp_path, shape):
    assert peak_per_byte(tmp_path, shape, "postcondition", SIZE) <= 12


def test_so_does_a_mistake_after_much_white_space(tmp_path):
    (tmp_path / "a").write_text("\n" * SIZE + "x")
    (file,) = inspect(tmp_path, contract("json"), memory=12 * SIZE // 1024)["files"]
    assert f"line {SIZE + 1}, column 1: expected a value" in file["findings"][0]


@pytest.mark.parametrize(
    "schema, good, bad, said",
    [
        ('{"maximum": 18446744073709551615}', 2**64 - 1, 2**64, f"at most {2**64 - 1}, found {2**64}"),
        (f'{{"const": {10**30 + 1}}}', 10**30 + 1, 10**30, f"found {10**30}"),
        ('{"format": "date"}', '"2024-02-29"', '"2025-02-29"', 'expected the format "date"'),
    ],
)
def test_a_schema_reaches_the_inspector_unrounded_and_whole(host, schema, good, bad, said):
    host.work.write("report.schema.json", schema)
    assert host.shell(f"echo '{good}' > /out/report.json", REPORT).exported == ["report.json"]
    assert said in host.shell(f"echo '{bad}' > /out/report.json", REPORT, status=123).stderr


def test_a_postcondition_tells_large_numbers_apart(host):
    policy = 'output ids { path = "ids.json"; type = json }\nexpect { output.ids[0] == output.ids[1] }\n'
    assert host.shell(f"echo '[{2**64}, {2**64}.0]' > /out/ids.json", policy).exported == ["ids.json"]
    assert str(2**64 + 1) in host.shell(f"echo '[{2**64}, {2**64 + 1}]' > /out/ids.json", policy, status=123).stderr
