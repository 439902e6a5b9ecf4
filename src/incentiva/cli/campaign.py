"""The arguments of `incentiva campaign`. `campaign_steps.py` carries them out."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable

from incentiva.cli import audit, evaluate, explain
from incentiva.cli.fit import add_table_options

Step = Callable[[str, str], argparse.ArgumentParser]
_TABLE_FILE = "a .csv, .xlsx, .json or .parquet file"


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("campaign", help="run a live campaign, with a ledger and a budget")
    steps = parser.add_subparsers(title="steps", metavar="STEP", required=True)

    def step(name: str, text: str) -> argparse.ArgumentParser:
        parser = steps.add_parser(name, help=text, description=text)
        parser.add_argument(
            "--db", help="a file or a PostgreSQL URL (default: $INCENTIVA_DB, or campaign.db)"
        )
        parser.add_argument(
            "--wait", type=float, metavar="SECONDS", help="how long to wait for other writers (default: 120)"
        )
        parser.set_defaults(handle=functools.partial(_carry_out, name), step=None)
        return parser

    step("init", "make a campaign from a TOML file").add_argument("settings", help="the TOML file")
    _add_weekly_steps(step)
    step("status", "show counts and money").add_argument("--json", action="store_true")
    step("summary", "say whether the offers have made money").add_argument("--json", action="store_true")
    report = step("report", "write the HTML report")
    report.add_argument("--out", default="report.html")
    report.add_argument(
        "--by", action="append", metavar="FEATURE", help="show offers and money by this; may be repeated"
    )
    for module in (evaluate, audit, explain):
        module.add_steps(step)
    step("export", "write the whole ledger as tables").add_argument(
        "--out", default="ledger", help=f"a folder, or {_TABLE_FILE} (default: ledger)"
    )
    step("budget", "set the total budget").add_argument("amount")
    step("risk", "set the chance of overspending; 0 makes the budget hard").add_argument("chance", type=float)
    step("cap", "raise the cap for each person").add_argument("amount")
    step("ids", "say whether ids such as 00101 and 101, or Ann and ann, are one person").add_argument(
        "rule", help="exact: they are two people; loose: they are one"
    )
    step("pause", "make no new offers for now")
    step("resume", "make offers again")
    step("end", "make no new offers, for good")
    _add_accounting_steps(step)
    step("rebuild", "learn everything again from the ledger")


def _add_weekly_steps(step: Step) -> None:
    offer = step("offer", "make offers to a list of people")
    offer.add_argument("people", help="a table with a column `person`")
    offer.add_argument(
        "--batch", required=True, help="a name, such as week-1; asking again gives the same offers"
    )
    offer.add_argument("--out", default="offers.csv", help=f"{_TABLE_FILE} (default: offers.csv)")
    offer.add_argument("--wide", action="store_true", help="write one row for each person")
    _add_reading_options(offer, has_dates=True)

    record = step("record", "record outcomes")
    record.add_argument("outcomes", help="a table with `choice`, and `offer_id` or else `person` and `batch`")
    record.add_argument("--batch", help="the batch that all rows are about")
    record.add_argument("--choice", help="what everyone in the file chose, as in a plain list of buyers")
    record.add_argument(
        "--skip-strangers", action="store_true", help="leave out people who are not in the batch"
    )
    record.add_argument(
        "--time", metavar="COLUMN", help="when each outcome happened (default: time, if there)"
    )
    record.add_argument(
        "--correct", action="store_true", help="let these replace earlier outcomes, which are kept"
    )
    record.add_argument("--note", help="a reason, kept in the ledger")
    _add_reading_options(record, has_dates=True)

    close = step("close", "end a batch and free its money")
    close.add_argument("--batch", required=True)
    close.add_argument(
        "--choice", help="what the silent people chose (default: default_choice, or else unknown)"
    )
    close.add_argument(
        "--correct", action="store_true", help="replace the choice that it was closed with before"
    )
    close.add_argument("--reward", type=float, help="the reward of that choice, in a campaign without values")
    close.add_argument(
        "--missing-at-random",
        action="store_true",
        help="take the batch as complete despite unknown outcomes, because silence has nothing to do with the choice",
    )


def _add_accounting_steps(step: Step) -> None:
    payout = step("payout", "write what is owed to each person, and is in no earlier payout")
    payout.add_argument("--out", default="payout-{number}.csv", help=f"{_TABLE_FILE} (default: %(default)s)")
    payout.add_argument("--number", type=int, help="write this earlier payout again")

    reconcile = step("reconcile", "compare the ledger with what was really paid")
    reconcile.add_argument(
        "payments", help="a table with `paid` or `amount`, and `person`, `offer_id` or `reference`"
    )
    reconcile.add_argument(
        "--payout", type=int, help="compare with this payout (default: with all that is owed)"
    )
    reconcile.add_argument("--out", help=f"{_TABLE_FILE} for all the differences")
    _add_reading_options(reconcile)

    erase = step("erase", "remove people's ids and features for good, and keep the totals")
    erase.add_argument("ids", nargs="*", metavar="ID")
    erase.add_argument("--file", help="a table of the people to erase")
    _add_reading_options(erase)
    step("verify", "work out every total again from the rows")


def _add_reading_options(parser: argparse.ArgumentParser, *, has_dates: bool = False) -> None:
    parser.add_argument(
        "--person", default="person", metavar="COLUMN", help="the column of ids (default: person)"
    )
    if has_dates:
        parser.add_argument(
            "--dates",
            choices=["day-first", "month-first"],
            help="how to read 03/04/2026, where the file leaves it open",
        )
    add_table_options(parser)


def _carry_out(name: str, options: argparse.Namespace) -> None:
    from incentiva.api.campaign import Campaign
    from incentiva.cli.campaign_steps import STEPS

    given = {} if options.wait is None else {"wait": options.wait}
    campaign = (
        Campaign.init(options.settings, options.db, **given)
        if name == "init"
        else Campaign(options.db, **given)
    )
    (options.step or STEPS[name])(campaign, options)
