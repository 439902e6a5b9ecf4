"""`incentiva campaign explain`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from incentiva.cli.text import say
from incentiva.core.errors import IncentivaError

if TYPE_CHECKING:
    from incentiva.api.campaign import Campaign
    from incentiva.campaigns.explaining import AtAmount, Explanation, Range


def add_steps(step: Callable[[str, str], argparse.ArgumentParser]) -> None:
    parser = step("explain", "say why an offer was what it was, or list a person's offers")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("offer_id", nargs="?", metavar="OFFER_ID", help="such as o123-kqpd")
    which.add_argument("--person", metavar="ID", help="list this person's offers, and explain the latest")
    parser.add_argument(
        "--now", action="store_true", help="use the model as it is now, and not as it was then"
    )
    parser.add_argument("--json", action="store_true")
    parser.set_defaults(step=_explain)


def _explain(campaign: Campaign, options: argparse.Namespace) -> None:
    from incentiva.cli.terminal import print_table

    offers = None if options.person is None else campaign.offers_to(options.person)
    if offers is not None and not len(offers):
        raise IncentivaError(f"the campaign has no offer to {options.person[:60]!r}")
    found = campaign.explain(options.offer_id if offers is None else offers["offer_id"][-1], now=options.now)
    if options.json:
        say(
            json.dumps(
                found if offers is None else {"offers": offers.to_dicts(), "latest": found}, default=str
            )
        )
        return
    if offers is not None:
        unpaid = [each.name for each in offers.select("^payment_.*$") if not each.cast(float).sum()]
        offers = offers.drop(unpaid)
        rows = [["" if cell is None else str(cell) for cell in row] for row in offers.iter_rows()]
        print_table(f"Offers to {options.person}", offers.columns, rows, text_columns=offers.width)
        say()
    _print(found)


def _print(found: Explanation) -> None:
    from incentiva.cli.terminal import print_table

    outcome = (
        f"Chose {found['choice']}, and earned {found['paid']}." if found["choice"] else "No choice is known."
    )
    say(
        f"Offer {found['offer_id']} to {found['person'] or 'an erased person'}, in batch {found['batch']} "
        f"on {found['time'][:10]}. {outcome}"
    )
    say(found["sentence"])
    if found["probability"] is not None and found["probability"] < 1:
        say(f"The chance of this very offer was {100 * found['probability']:.3g}%.")
    for note in found["notes"]:
        say(note)
    if not (found["model"] and found["amounts"]):
        return
    say()
    rows = [
        [
            *(each["option"], _marks(each), each["payment"], _shown(each["take_up"], ".0%")),
            *(_shown(each["profit"], "z,.2f"), _shown(each["extra_profit"], "z,.2f")),
        ]
        for each in found["amounts"]
    ]
    headers = ["Option", "", "Payment", "Take-up", "Profit", "Over no offer"]
    print_table("What to expect of this person, with 90% ranges", headers, rows, text_columns=2)
    say(f"\n{found['model']['sentence']}")
    if found["features"]:
        say("\nWhat sets this person apart, in the model's eyes:")
        say("\n".join(f"- {each['sentence']}" for each in found["features"]))
    else:
        say("No feature clearly sets this person apart.")


def _marks(row: AtAmount) -> str:
    return ", ".join(["offered"] * row["is_offered"] + ["untried"] * (not row["was_tried"]))


def _shown(figure: Range, form: str) -> str:
    estimate, low, high = (format(each, form) for each in (figure["estimate"], figure["low"], figure["high"]))
    return estimate if low == high else f"{estimate} ({low} to {high})"
