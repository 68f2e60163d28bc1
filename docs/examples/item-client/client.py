"""The job. It knows nothing of the broker or the token."""

import csv
import json
from urllib.error import HTTPError
from urllib.request import urlopen

ITEMS = "https://api.example.test:8443/v1/items"

with open("/out/items.csv", "w", newline="") as file:
    table = csv.DictWriter(file, ["name", "price"])
    table.writeheader()
    for page in (1, 2):
        table.writerows(json.load(urlopen(f"{ITEMS}?page={page}")))

try:
    urlopen(f"{ITEMS}/private/costs")
except HTTPError as error:
    print(error.code, error.read().decode())
