"""`incentiva campaign`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from incentiva.cli.fit import add_table_options, table_options
from incentiva.cli.text import say

if TYPE_CHECKING:
    from incentiva.api.campaign import Campaign


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("campaign", help="run a live campaign, with a ledger and a hard budget")
    steps = parser.add_subparsers(title="steps", metavar="STEP", required=True)

    def step(
        name: str, handle: Callable[[Campaign, argparse.Namespace], None], text: str
    ) -> argparse.ArgumentParser:
        parser = steps.add_parser(name, help=text, description=text)
        parser.add_argument(
            "--db", help="a file or a PostgreSQL URL (default: $INCENTIVA_DB, or campaign.db)"
        )
        parser.add_argument(
            "--wait", type=float, metavar="SECONDS", help="how long to wait for other writers (default: 120)"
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
    offer.add_argument(
        "--dates",
        choices=["day-first", "month-first"],
        help="how to read 03/04/2026, where the file leaves it open",
    )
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
    step("ids", _ids, "say whether ids such as 00101 and 101, or Ann and ann, are one person").add_argument(
        "rule", help="exact: they are two people; loose: they are one"
    )
    step("status", _status, "show counts and money").add_argument("--json", action="store_true")
    step("report", _report, "write the HTML report").add_argument("--out", default="report.html")
    export = step("export", _export, "write the whole ledger as tables")
    export.add_argument("--out", default="ledger", help="a folder, or a .csv or .xlsx file (default: ledger)")
    step("rebuild", _rebuild, "learn everything again from the ledger")


def _campaign(options: argparse.Namespace) -> Campaign:
    from incentiva.api.campaign import Campaign

    given = {} if options.wait is None else {"wait": options.wait}
    if "settings" in options:
        return Campaign.init(options.settings, options.db, **given)
    return Campaign(options.db, **given)


def _print_money(campaign: Campaign) -> None:
    status = campaign.status()
    line = f"Paid {status['paid']:,}, and reserved {status['reserved']:,} for {status['open']:,} open offers."
    if status["budget"] is not None:
        line += f" Of the budget of {status['budget']:,}, {status['remaining']:,} remains."
    say(line)


def _init(campaign: Campaign, options: argparse.Namespace) -> None:
    say(f"Made the campaign, with the options {', '.join(campaign.settings.options)}.")
    _print_money(campaign)


def _offer(campaign: Campaign, options: argparse.Namespace) -> None:
    offered = campaign.offer(
        options.people, options.batch, out=options.out, dates=options.dates, **table_options(options)
    )
    which = "the same offers as before" if offered.is_repeat else "offers"
    say(f"Wrote {which} for {offered.people:,} people to {options.out}.")
    if offered.unused_columns:
        say(
            f"Not used, because they are not among the campaign's features: {', '.join(offered.unused_columns)}."
        )
    for note in offered.notes:
        say(f"In this list, {note}.")
    if offered.unfunded:
        is_empty = (campaign.status()["remaining"] or 0) * 10**6 < campaign.settings.top_payment
        say(
            f"The budget {'has run out' if is_empty else 'does not stretch to everyone'}: {offered.unfunded:,} "
            "people got an offer of zero. Closing batches frees money, and `campaign budget` raises it."
        )
    _print_money(campaign)


def _record(campaign: Campaign, options: argparse.Namespace) -> None:
    recorded = campaign.record(
        options.outcomes, correct=options.correct, note=options.note, **table_options(options)
    )
    others = {
        "corrected": recorded.corrected,
        "already known": recorded.repeated,
        "rows without a choice": recorded.blank,
    }
    say(
        f"Recorded {recorded.new:,} new outcomes"
        + "".join(f"; {n:,} {what}" for what, n in others.items() if n)
        + "."
    )
    for note in recorded.notes:
        say(f"Note: {note}. `record --correct` changes an outcome.")
    _print_money(campaign)


def _close(campaign: Campaign, options: argparse.Namespace) -> None:
    passed = {name: getattr(options, name) for name in ("reward", "missing_at_random", "correct")}
    closed = campaign.close(options.batch, options.choice, **passed)
    silent = closed.silent
    say(f"Closed {options.batch}, and recorded {silent:,} silent people as {options.choice or 'unknown'}.")
    if closed.assumed_zero:
        say("No reward is known for that choice, so theirs is taken as 0. --correct --reward changes that.")
    if silent and not options.choice and not options.missing_at_random:
        say(
            "A batch with more than 2% unknown is not learned from, because the rest may overstate take-up. "
            "You can close it again with --choice or --missing-at-random."
        )
    _print_money(campaign)


def _budget(campaign: Campaign, options: argparse.Namespace) -> None:
    campaign.set_budget(options.amount)
    _print_money(campaign)


def _cap(campaign: Campaign, options: argparse.Namespace) -> None:
    campaign.raise_person_cap(options.amount)
    say(f"The cap for each person is now {options.amount}.")


def _ids(campaign: Campaign, options: argparse.Namespace) -> None:
    campaign.set_person_ids(options.rule)
    count = "one person" if campaign.settings.person_ids == "loose" else "two people"
    say(f"Ids such as 00101 and 101, or Ann and ann, are now {count}.")


def _status(campaign: Campaign, options: argparse.Namespace) -> None:
    status = campaign.status()
    if options.json:
        say(json.dumps(status, default=float))
        return
    say(
        f"{status['offers']:,} offers in {status['batches']:,} batches, with {status['unknown']:,} outcomes unknown."
    )
    say(f"Take-up is learned from {status['learned']:,} outcomes, in complete batches.")
    _print_money(campaign)


def _report(campaign: Campaign, options: argparse.Namespace) -> None:
    campaign.report(options.out)
    say(f"Wrote {options.out}.")


def _export(campaign: Campaign, options: argparse.Namespace) -> None:
    tables = campaign.export(options.out)
    say(f"Wrote the ledger's {', '.join(tables)} to {options.out}.")


def _rebuild(campaign: Campaign, options: argparse.Namespace) -> None:
    campaign.rebuild()
    say(f"Learned again from {campaign.status()['learned']:,} outcomes.")
