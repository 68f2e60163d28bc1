"""How the inspector's time grows with the size and the number of files, and the memory that JSON takes."""

import shutil
import statistics
import time

from support.inspecting import contract, inspect
from support.json_shapes import SHAPES, USES, peak_per_byte

RECORD = '{"id": 12345, "name": "a row of a report", "score": 1.5, "tags": ["a", "b"]}'
ROW = '12345,"a row, of a report",-1.5,2026-01-02\n'


def json_of(megabytes):
    return {"a.json": "[" + ",".join([RECORD] * (megabytes * 10**6 // (len(RECORD) + 1))) + "]"}


def csv_of(megabytes):
    return {"a.csv": ROW * (megabytes * 10**6 // len(ROW))}


def files_of(count):
    return {f"{number}.json": RECORD for number in range(count)}


def median_milliseconds(folder, files, kind, runs):
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text(content)
    samples = []
    for _ in range(runs):
        start = time.perf_counter()
        report = inspect(folder, contract(kind, count=len(files)))
        samples.append((time.perf_counter() - start) * 1000)
        assert [file["status"] for file in report["files"]] == ["passed"] * len(files)
    shutil.rmtree(folder)
    return statistics.median(samples)


def inspection(host, runs):
    """Linear growth gives a ratio of 10."""
    for title, kind, make, amount in [
        ("inspecting JSON, 100 MB beside 10 MB", "json", json_of, 10),
        ("inspecting CSV, 100 MB beside 10 MB", "csv", csv_of, 10),
        ("inspecting 10,000 files beside 1,000", "json", files_of, 1000),
    ]:
        large, small = (
            median_milliseconds(host.work.path / "inspected", make(size), kind, min(runs, 5))
            for size in (10 * amount, amount)
        )
        print(f"{title:48} {large:7.0f} ms  beside {small:7.0f} ms  {large / small:.2f}×")
    print(f"{'peak memory for 20 MB of JSON, in times its size':48}", *(f"{use:>14}" for use in USES))
    for shape in SHAPES:
        peaks = [peak_per_byte(host.work.path / "measured", shape, use, 20 * 10**6) for use in USES]
        print(f"{shape:48}", *(f"{peak:13.1f}×" if peak else f"{'':14}" for peak in peaks))
