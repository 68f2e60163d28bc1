"""What a model might write for "chart my sales": a table, and a chart of it."""

import csv
from pathlib import Path

sales = {"north": 3, "south": 5}
for upload in Path("/in/upload").iterdir():
    with upload.open(newline="", encoding="utf-8-sig") as file:
        sales = {row["region"]: int(row["sales"]) for row in csv.DictReader(file)}

with open("/out/shares.csv", "w", newline="", encoding="utf-8") as file:
    total = sum(sales.values())
    csv.writer(file).writerows([("region", "share"), *((name, value / total) for name, value in sales.items())])

bars = "".join(
    f'<rect y="{20 * row}" width="{10 * value}" height="15" fill="teal"/>' for row, value in enumerate(sales.values())
)
Path("/out/chart.svg").write_text(f'<svg xmlns="http://www.w3.org/2000/svg" width="200" height="100">{bars}</svg>')
