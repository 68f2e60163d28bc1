"""The shapes of JSON that take the most memory for their size, and how much the inspector takes."""

import json
import shutil

from support.inspecting import contract, inspect


def array_of(item):
    return lambda size: "[" + ",".join([item] * (size // (len(item) + 1))) + "]"


SHAPES = {
    "[0,0,…]": array_of("0"),
    "[[],[],…]": array_of("[]"),
    "[{},{},…]": array_of("{}"),
    '["","",…]': array_of('""'),
    "[[[[0]]],…]": array_of("[[[0]]]"),
    '[{"a":0},…]': array_of('{"a":0}'),
    '{"0":0,"1":0,…}': lambda size: "{" + ",".join(f'"{key:x}":0' for key in range(size // 10)) + "}",
    "records": array_of('{"id": 12345, "name": "a row of a report", "score": 1.5, "tags": ["a", "b"]}'),
    "one string": lambda size: '"' + "\\n" * (size // 2) + '"',
    "JSON Lines of 0": lambda size: "0\n" * (size // 2),
    "JSON Lines of one [0,0,…]": lambda size: array_of("0")(size) + "\n",
}
# It visits every value, and sorts the items of the outermost array.
SCHEMA = {
    "anyOf": [{"uniqueItems": True}, True],
    "unevaluatedItems": {"$ref": "#/$defs/all"},
    "unevaluatedProperties": {"$ref": "#/$defs/all"},
    "$defs": {"all": {"items": {"$ref": "#/$defs/all"}, "additionalProperties": {"$ref": "#/$defs/all"}}},
}
LENGTH = {"operation": "length", "operands": [{"operation": "output", "value": "all"}]}
IS_FILLED = {"operation": ">", "operands": [LENGTH, {"operation": "literal", "value": 0}]}
USES = ("alone", "schema", "postcondition")


def peak_per_byte(folder, shape, use, size):
    """The inspector's peak resident memory, in times the file's size. None if the use does not apply."""
    kind = "jsonl" if shape.startswith("JSON Lines") else "json"
    if (kind, use) == ("jsonl", "postcondition"):
        return None
    (folder / "out").mkdir(parents=True)
    written = (folder / "out/a").write_text(SHAPES[shape](size))
    report = inspect(
        folder / "out",
        contract(kind, **({"schema": json.dumps(SCHEMA)} if use == "schema" else {})),
        postconditions=[{"text": "filled", "rule": "test:2", "test": IS_FILLED}] * (use == "postcondition"),
        under=["/usr/bin/time", "--format=%M", f"--output={folder}/peak"],
    )
    assert report["files"][0]["status"] == "passed", report
    assert [result["holds"] for result in report.get("postconditions", [])] == [True] * (use == "postcondition")
    peak = int((folder / "peak").read_text()) * 1024
    shutil.rmtree(folder)
    return peak / written
