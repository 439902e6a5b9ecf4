"""`incentiva campaign`."""

import argparse
import json
import sys
from collections.abc import Callable
from typing import Any

from incentiva.cli.fit import add_table_options


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("campaign", help="run a live programme, with a ledger and a hard budget")
    steps = parser.add_subparsers(title="steps", metavar="STEP", required=True)

    def step(name: str, handle: Callable[[Any, argparse.Namespace], None], text: str) -> Any:
        parser = steps.add_parser(name, help=text, description=text)
        parser.add_argument(
            "--db", default="campaign.db", help="a file or a PostgreSQL URL (default: campaign.db)"
        )
        parser.set_defaults(handle=lambda options: handle(_campaign(options), options))
        return parser

    step("init", _init, "make a campaign from a TOML file").add_argument("settings", help="the TOML file")

    offer = step("offer", _offer, "make offers to a list of people")
    offer.add_argument("people", help="a CSV or Excel file with a column `person`")
    offer.add_argument(
        "--batch", required=True, help="a name, such as week-1; asking again gives the same offers"
    )
    offer.add_argument("--out", default="offers.csv", help="a .csv or .xlsx file (default: offers.csv)")
    add_table_options(offer)

    record = step("record", _record, "record outcomes")
    record.add_argument("outcomes", help="a CSV or Excel file with the columns `offer_id` and `choice`")
    record.add_argument(
        "--correct", action="store_true", help="let these replace earlier outcomes, which are kept"
    )
    record.add_argument("--note", help="a reason, kept in the ledger")
    add_table_options(record)

    close = step("close", _close, "end a batch and free its money")
    close.add_argument("--batch", required=True)
    close.add_argument("--choice", help="what the silent people chose (default: unknown)")
    close.add_argument(
        "--correct", action="store_true", help="replace the choice that it was closed with before"
    )
    close.add_argument("--reward", type=float, help="the reward of that choice, in a campaign without values")
    close.add_argument(
        "--missing-at-random",
        action="store_true",
        help="learn from the batch despite unknown outcomes, because silence has nothing to do with the choice",
    )

    step("budget", _budget, "set the total budget").add_argument("amount")
    step("cap", _cap, "raise the cap for each person").add_argument("amount")
    step("status", _status, "show counts and money").add_argument("--json", action="store_true")
    step("report", _report, "write the HTML report").add_argument("--out", default="report.html")
    export = step("export", _export, "write the whole ledger as tables")
    export.add_argument("--out", default="ledger", help="a folder, or a .csv or .xlsx file (default: ledger)")
    step("rebuild", _rebuild, "learn everything again from the ledger")


def _campaign(options: argparse.Namespace) -> Any:
    from incentiva.api.campaign import Campaign

    return Campaign.init(options.settings, options.db) if "settings" in options else Campaign(options.db)


def _print_money(campaign: Any) -> None:
    status = campaign.status()
    line = f"Paid {status['paid']:,}, and reserved {status['reserved']:,} for {status['open']:,} open offers."
    if status["budget"] is not None:
        line += f" Of the budget of {status['budget']:,}, {status['remaining']:,} remains."
    print(line)


def _init(campaign: Any, options: argparse.Namespace) -> None:
    print(f"Made the campaign, with the options {', '.join(campaign.settings.options)}.")
    _print_money(campaign)


def _offer(campaign: Any, options: argparse.Namespace) -> None:
    offered = campaign.offer(
        options.people, options.batch, out=options.out, decimal=options.decimal, sheet=options.sheet
    )
    which = "the same offers as before" if offered.is_repeat else "offers"
    print(f"Wrote {which} for {offered.people:,} people to {options.out}.")
    if offered.unused_columns:
        print(
            f"Not used, because they are not among the campaign's features: {', '.join(offered.unused_columns)}."
        )
    if offered.unfunded:
        is_empty = campaign.status()["remaining"] * 10**6 < campaign.settings.max_payment
        print(
            f"The budget {'has run out' if is_empty else 'does not stretch to everyone'}: {offered.unfunded:,} "
            "people got an offer of zero. Closing batches frees money, and `campaign budget` raises it."
        )
    _print_money(campaign)


def _record(campaign: Any, options: argparse.Namespace) -> None:
    passed = {name: getattr(options, name) for name in ("correct", "note", "decimal", "sheet")}
    recorded = campaign.record(options.outcomes, **passed)
    others = {
        "corrected": recorded.corrected,
        "already known": recorded.repeated,
        "rows without a choice": recorded.blank,
    }
    print(
        f"Recorded {recorded.new:,} new outcomes"
        + "".join(f"; {n:,} {what}" for what, n in others.items() if n)
        + "."
    )
    _print_money(campaign)


def _close(campaign: Any, options: argparse.Namespace) -> None:
    passed = {name: getattr(options, name) for name in ("reward", "missing_at_random", "correct")}
    closed = campaign.close(options.batch, options.choice, **passed)
    silent = closed.silent
    print(f"Closed {options.batch}, and recorded {silent:,} silent people as {options.choice or 'unknown'}.")
    if closed.assumed_zero:
        print("No reward is known for that choice, so theirs is taken as 0. --correct --reward changes that.")
    if silent and not options.choice and not options.missing_at_random:
        print(
            "A batch with more than 2% unknown is not learned from, because the rest may overstate take-up. "
            "You can close it again with --choice or --missing-at-random."
        )
    _print_money(campaign)


def _budget(campaign: Any, options: argparse.Namespace) -> None:
    campaign.set_budget(options.amount)
    _print_money(campaign)


def _cap(campaign: Any, options: argparse.Namespace) -> None:
    campaign.raise_person_cap(options.amount)
    print(f"The cap for each person is now {options.amount}.")


def _status(campaign: Any, options: argparse.Namespace) -> None:
    status = campaign.status()
    if options.json:
        json.dump(status, sys.stdout, default=float)
        print()
        return
    print(
        f"{status['offers']:,} offers in {status['batches']:,} batches, with {status['unknown']:,} outcomes unknown."
    )
    print(f"Take-up is learned from {status['learned']:,} outcomes, in complete batches.")
    _print_money(campaign)


def _report(campaign: Any, options: argparse.Namespace) -> None:
    campaign.report(options.out)
    print(f"Wrote {options.out}.")


def _export(campaign: Any, options: argparse.Namespace) -> None:
    tables = campaign.export(options.out)
    print(f"Wrote the ledger's {', '.join(tables)} to {options.out}.")


def _rebuild(campaign: Any, options: argparse.Namespace) -> None:
    campaign.rebuild()
    print(f"Learned again from {campaign.status()['learned']:,} outcomes.")
