"""`incentiva campaign audit`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from incentiva.cli.fit import add_table_options, table_options
from incentiva.cli.text import say

if TYPE_CHECKING:
    from incentiva.api.campaign import Campaign
    from incentiva.campaigns.auditing import Group
    from incentiva.campaigns.summary import Range


def add_steps(step: Callable[[str, str], argparse.ArgumentParser]) -> None:
    audit = step("audit", "show offers, take-up and money by group")
    add = audit.add_argument
    add("--by", required=True, metavar="COLUMN", help="a feature, `batch`, or a column of --people")
    add("--people", metavar="FILE", help="a table of ids and groups, which is not stored")
    add("--person", default="person", metavar="COLUMN", help="its column of ids (default: person)")
    add("--groups", type=int, default=12, help="the most groups to tell apart (default: %(default)s)")
    add("--json", action="store_true")
    add("--out", help="a .csv, .xlsx, .json or .parquet file, with a row for each group")
    add_table_options(audit, dates=True)
    audit.set_defaults(step=_audit)


def _audit(campaign: Campaign, options: argparse.Namespace) -> None:
    from incentiva.cli.terminal import print_table

    passed = {name: getattr(options, name) for name in ("groups", "out", "person", "dates")}
    found = campaign.audit(options.by, options.people, **passed, **table_options(options))
    if options.json:
        print(json.dumps(found.as_dict(), indent=2, default=str))
        return
    rows = [_cells(group) for group in (*found.groups, found.everyone)]
    shown = [name for name in rows[0] if any(row[name] for row in rows)]
    print_table(
        f"Offers, take-up of {' or '.join(found.actions)}, and money, by {found.by}",
        shown,
        [[row[name] for name in shown] for row in rows],
    )
    say(
        "\nRanges are at 90%. Controls are left out of the share offered a payment, the mean offer and take-up."
    )
    for note in found.notes:
        say(note)
    if options.out:
        say(f"Wrote the table to {options.out}.")


def _cells(group: Group) -> dict[str, str]:
    return {
        "group": group.group,
        "people": f"{group.people:,}",
        "offers": f"{group.offers:,}",
        "with a payment, %": _percent(group.share_offered),
        "mean offer": "" if group.mean_offer is None else f"{group.mean_offer:,.2f}",
        "take-up, %": _range(group.take_up),
        "lift, points": _range(group.lift),
        "paid": f"{group.paid:,}",
        "% of paid": _percent(group.share_of_paid),
    }


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def _range(shares: Range | None) -> str:
    if not shares:
        return ""
    return f"{_percent(shares['estimate'])} ({_percent(shares['low'])} to {_percent(shares['high'])})"
