import csv
import json
from collections import Counter
from pathlib import Path

orders = [row for file in sorted(Path("/in/orders").iterdir()) for row in csv.DictReader(file.read_text().splitlines())]
regions = Counter()
for order in orders:
    regions[order["region"]] += int(order["amount"])
Path("/out/totals.json").write_text(json.dumps({"orders": len(orders), "regions": regions}, indent=2, sort_keys=True) + "\n")
