"""What each step of `incentiva campaign` does, and says."""

import functools
import json
import os
from argparse import Namespace
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

from incentiva.api.campaign import Campaign
from incentiva.campaigns.money import UNIT, rough, with_currency
from incentiva.campaigns.summary import Range
from incentiva.cli.fit import table_options
from incentiva.cli.text import say
from incentiva.core.errors import IncentivaError

Step = Callable[[Campaign, Namespace], None]
STEPS: dict[str, Step] = {}
_SHOWN = 10


def _step(function: Step) -> Step:
    STEPS[function.__name__.removeprefix("_")] = function
    return function


def _passed(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def _money(campaign: Campaign, amount: Decimal) -> str:
    return with_currency(amount, campaign.settings.currency)


def _print_money(campaign: Campaign) -> None:
    status = campaign.status()
    shown = {name: _money(campaign, each) for name, each in status.items() if isinstance(each, Decimal)}
    verb = "promised" if status["overspend_risk"] else "reserved"
    line = f"Paid {shown['paid']}, and {verb} {shown['reserved']} for {status['open']:,} open offers."
    if status["contact_costs"]:
        line += f" Contacts have cost {shown['contact_costs']}."
    if status["remaining"] is not None and status["remaining"] < 0:
        line += f" The budget of {shown['budget']} is overspent by {_money(campaign, -status['remaining'])}."
    elif status["remaining"] is not None:
        line += f" Of the budget of {shown['budget']}, {shown['remaining']} remains."
    say(line)
    if status["claimed"]:
        way = "`campaign budget`" + " or `campaign cap`" * (campaign.settings.person_cap is not None)
        say(
            f"Another {shown['claimed']} is claimed and not yet honoured. It is paid as money frees up, or with {way}."
        )


@_step
def _init(campaign: Campaign, options: Namespace) -> None:
    say(f"Made the campaign, with the options {', '.join(campaign.settings.options)}.")
    _print_money(campaign)


@_step
def _offer(campaign: Campaign, options: Namespace) -> None:
    passed = _passed(options, "out", "wide", "person", "dates")
    offered = campaign.offer(options.people, options.batch, **passed, **table_options(options))
    which = "the same offers as before" if offered.is_repeat else "offers"
    say(f"Wrote {which} for {_people(offered.people)} to {options.out}.")
    if offered.unused_columns:
        say(
            f"Not used, because they are not among the campaign's features: {', '.join(offered.unused_columns)}."
        )
    for note in offered.notes:
        say(f"In this list, {note}.")
    if offered.resting:
        say(f"{_people(offered.resting)} got an offer of zero, because their last one was within min_gap.")
    zeros = f"{_people(offered.unfunded)} got an offer of zero."
    if offered.held_back:
        say(f"{zeros} " * bool(offered.unfunded) + offered.held_back)
    elif offered.unfunded and not offered.is_repeat:
        status = campaign.status()
        left = (status["budget"] or 0) - status["paid"] - status["contact_costs"] - status["claimed"]
        later = campaign.settings.horizon - status["offers"]
        if left * UNIT < campaign.settings.top_payment:
            say(f"The budget has run out: {zeros} `campaign budget` raises it.")
        else:
            rest = f" and the {later:,} offers that `horizon` still expects" * (later > 0)
            say(
                f"{zeros} The {_money(campaign, Decimal(left))} that is not spent must last for this batch{rest}."
            )
    _print_money(campaign)


@_step
def _record(campaign: Campaign, options: Namespace) -> None:
    passed = _passed(
        options, "batch", "choice", "person", "time", "skip_strangers", "correct", "note", "dates"
    )
    recorded = campaign.record(options.outcomes, **passed, **table_options(options))
    others = {
        "of them after their offer was closed": recorded.late,
        "corrected": recorded.corrected,
        "already known": recorded.repeated,
        "rows without a choice": recorded.blank,
        "rows of people who are not in the batch": recorded.strangers,
    }
    say(
        f"Recorded {recorded.new:,} new outcomes"
        + "".join(f"; {n:,} {what}" for what, n in others.items() if n)
        + "."
    )
    for note in recorded.notes:
        say(f"Note: {note}.")
    _print_money(campaign)


@_step
def _close(campaign: Campaign, options: Namespace) -> None:
    closed = campaign.close(
        options.batch, options.choice, **_passed(options, "reward", "missing_at_random", "correct")
    )
    say(
        f"Closed {options.batch}, and recorded {closed.silent:,} silent people as {closed.choice or 'unknown'}."
    )
    if closed.assumed_zero:
        say("No reward is known for that choice, so theirs is taken as 0. --correct --reward changes that.")
    if closed.silent and not closed.choice and not options.missing_at_random:
        say(
            "A batch with more than 2% unknown is left out of the report, because the rest may overstate take-up. "
            "You can close it again with --choice or --missing-at-random."
        )
    _print_money(campaign)


@_step
def _budget(campaign: Campaign, options: Namespace) -> None:
    campaign.set_budget(options.amount)
    _print_money(campaign)


@_step
def _risk(campaign: Campaign, options: Namespace) -> None:
    campaign.set_overspend_risk(options.chance)
    say(
        f"The chance of overspending is now at most {options.chance:g}."
        if options.chance
        else "The budget is now hard."
    )
    _print_money(campaign)


@_step
def _cap(campaign: Campaign, options: Namespace) -> None:
    campaign.raise_person_cap(options.amount)
    say(f"The cap for each person is now {options.amount}.")
    _print_money(campaign)


@_step
def _ids(campaign: Campaign, options: Namespace) -> None:
    campaign.set_person_ids(options.rule)
    count = "one person" if campaign.settings.person_ids == "loose" else "two people"
    say(f"Ids such as 00101 and 101, or Ann and ann, are now {count}.")


@_step
def _pause(campaign: Campaign, options: Namespace) -> None:
    campaign.pause()
    say("Paused. Open offers stay valid, and outcomes are still recorded.")


@_step
def _resume(campaign: Campaign, options: Namespace) -> None:
    campaign.resume()
    say("The campaign is running.")


@_step
def _end(campaign: Campaign, options: Namespace) -> None:
    campaign.end()
    say("Ended. Open offers stay valid until they are closed or expire, and outcomes are still recorded.")
    _print_money(campaign)


@_step
def _status(campaign: Campaign, options: Namespace) -> None:
    status = campaign.status()
    if options.json:
        say(json.dumps(status, default=float))
        return
    if status["state"] != "running":
        say(f"The campaign is {status['state']}.")
    say(
        f"{status['offers']:,} offers in {status['batches']:,} batches, with {status['unknown']:,} outcomes unknown."
    )
    say(f"Take-up is learned from {status['learned']:,} outcomes, in complete batches.")
    if status["paid_out"]:
        say(f"Payouts have held {_money(campaign, status['paid_out'])}.")
    _print_money(campaign)


@_step
def _summary(campaign: Campaign, options: Namespace) -> None:
    summary = campaign.summary()
    if options.json:
        say(json.dumps(summary))
        return
    money = functools.partial(rough, currency=campaign.settings.currency)
    figures: list[tuple[str, str, Range | None, Callable[[float], str]]] = [
        ("Extra profit", "extra_profit", summary["extra_profit"], money),
        ("Extra actions", "extra_actions", summary["extra_actions"], rough),
        ("Return on spend", "return_on_spend", summary["return_on_spend"], "{:+,.0%}".format),
        ("Cost of an extra action", "cost_per_extra_action", summary["cost_per_extra_action"], money),
        ("Paid anyway", "paid_anyway", summary["paid_anyway"], money),
    ]
    say(f"{summary['answer']}\n")
    for label, key, each, shown in figures:
        if each is None:
            say(f"  {label:<25}cannot be told yet")
        else:
            basis = "measured against controls" if summary["basis"][key] == "measured" else "modelled"
            say(
                f"  {label:<25}{shown(each['estimate'])} ({shown(each['low'])} to {shown(each['high'])}), {basis}"
            )
    say(
        f"\nFrom {summary['offers']:,} offers to {_people(summary['people'])}, which cost {money(summary['spend'])}. "
        "Ranges are at 90%, however often you look."
    )
    for note in summary["notes"]:
        say(note)
    say(f"\nNext: {summary['next_step']}")


@_step
def _report(campaign: Campaign, options: Namespace) -> None:
    campaign.report(options.out, by=options.by)
    say(f"Wrote {options.out}.")


@_step
def _export(campaign: Campaign, options: Namespace) -> None:
    tables = campaign.export(options.out)
    say(f"Wrote the ledger's {', '.join(tables)} to {options.out}.")


@_step
def _payout(campaign: Campaign, options: Namespace) -> None:
    payout = campaign.payout(options.out, number=options.number)
    if payout.number is None:
        say("Nothing new is owed, so no file was written. --number writes an earlier payout again.")
    else:
        path = options.out.replace("{number}", str(payout.number))
        say(
            f"Wrote payout {payout.number} to {path}: "
            f"{_money(campaign, payout.total)} for {_people(len(payout.table))}."
        )
    if payout.is_repeat:
        say("It was made before, so do not pay a reference that has been paid.")
    if payout.overpaid:
        say(f"Corrections leave {_money(campaign, payout.overpaid)} overpaid. Later payouts deduct it.")
    if payout.unpayable:
        say(f"{_money(campaign, payout.unpayable)} is owed to people who were erased, and is in no payout.")


@_step
def _reconcile(campaign: Campaign, options: Namespace) -> None:
    found = campaign.reconcile(
        options.payments, **_passed(options, "payout", "out", "person"), **table_options(options)
    )
    count = len(found.differences)
    say(
        f"Owed {_money(campaign, found.owed)}, and paid {_money(campaign, found.paid)}: "
        f"{found.agreeing:,} agree and {count:,} differ."
    )
    for row in found.differences.head(_SHOWN).iter_rows(named=True):
        say(f"  {row['person']}: {row['problem']} (owed {row['owed']:,}, paid {row['paid']:,})")
    if "cannot be matched" in found.differences["problem"]:
        say(
            "What erased people were paid may be among the rows that are not owed. A column `reference` matches it."
        )
    if options.out:
        say(f"Wrote the differences to {options.out}.")
    elif count > _SHOWN:
        say("--out writes them all.")


@_step
def _erase(campaign: Campaign, options: Namespace) -> None:
    if bool(options.ids) == bool(options.file):
        raise IncentivaError("name the people to erase: either their ids, or a table with --file")
    erased = campaign.erase(
        options.ids or Path(options.file), **_passed(options, "person", "sheet", "encoding")
    )
    missing = ", ".join(map(repr, erased.not_found[:_SHOWN])) + ", …" * (len(erased.not_found) > _SHOWN)
    if not erased.people:
        is_file = any(os.path.isfile(each) for each in options.ids)
        hint = "For a table of ids, use --file" if is_file else "If they were erased before, that is complete"
        raise IncentivaError(f"nobody was erased, because the campaign holds no offer to {missing}. {hint}")
    say(
        f"Erased {_people(erased.people)} from {erased.offers:,} offers. "
        "Files written earlier, and backups, still hold them."
    )
    if missing:
        say(f"The campaign holds no offer to {len(erased.not_found):,} of the ids: {missing}.")
    if erased.unpaid:
        say(f"They had earned {_money(campaign, erased.unpaid)} that no payout has held, and none will now.")


@_step
def _verify(campaign: Campaign, options: Namespace) -> None:
    if found := campaign.verify():
        raise IncentivaError("\n  ".join(["the ledger does not add up:", *found]))
    say("Every total agrees with the rows.")
    _print_money(campaign)


@_step
def _rebuild(campaign: Campaign, options: Namespace) -> None:
    campaign.rebuild()
    say(f"Learned again from {campaign.status()['learned']:,} outcomes.")
