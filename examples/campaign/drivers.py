"""Stands in for the real world: `python drivers.py OFFERS OUTCOMES` lists the made-up drivers who accepted."""

import csv
import math
import random
import sys
from pathlib import Path


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


drivers = {row["person"]: row for row in rows(Path(__file__).with_name("people.csv"))}
lines = ["offer_id,choice"]
for offer in rows(Path(sys.argv[1])):
    driver, payment = drivers[offer["person"]], float(offer["payment"])
    utility = -1.3 + 0.03 * (float(driver["weekly_kwh"] or 24) - 24) + 0.4 * (driver["joined"] >= "2026")
    if driver["plan"] != "fleet":  # An employer pays for a fleet's charging, so a rebate moves nobody there.
        utility += 3.0 * (1 - math.exp(-1.5 * payment))
    luck = random.Random(offer["offer_id"].partition("-")[0]).random()
    if offer["option"] == "off_peak" and luck < 1 / (1 + math.exp(-utility)):
        lines.append(f"{offer['offer_id']},off_peak")
Path(sys.argv[2]).write_text("\n".join(lines) + "\n", encoding="utf-8")
