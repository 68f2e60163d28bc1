"""Counts the rows below the header of each CSV file in /in/data."""

import csv
import json
import os

rows: dict[str, int] = {}
for name in sorted(os.listdir("/in/data")):
    with open(f"/in/data/{name}", newline="", encoding="utf-8-sig") as table:
        rows[name] = sum(1 for _ in csv.DictReader(table))

with open("/out/report.json", "w", encoding="utf-8") as report:
    json.dump({"total_rows": sum(rows.values()), "rows": rows}, report, indent=2)
