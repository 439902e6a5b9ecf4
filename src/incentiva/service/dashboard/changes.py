"""The changes that an operator can make. Each makes its change, and says what that comes to."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from incentiva.api.campaign import Campaign
from incentiva.campaigns.money import with_currency
from incentiva.core.errors import IncentivaError
from incentiva.principals.population.waiting import MOST_MISSING
from incentiva.service.dashboard.wording import counted

Fields = Mapping[str, str]


class Effect(NamedTuple):
    """Without a `button` there is nothing to do, and `heading` says why. `detail` is logged, so it names nobody."""

    heading: str
    button: str | None = None
    detail: str | None = None
    facts: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Change(NamedTuple):
    make: Callable[[Campaign, Fields, Path | None], Effect]
    event: str
    #: Where it leads, unless it is about one batch.
    page: str


def _given(fields: Fields, name: str) -> str | None:
    return fields.get(name, "").strip() or None


def _required(file: Path | None) -> Path:
    if file is None:
        raise IncentivaError("Choose a file.")
    return file


def _offer(campaign: Campaign, fields: Fields, file: Path | None) -> Effect:
    name = _given(fields, "batch") or ""
    offered = campaign.offer(
        _required(file),
        name,
        person=_given(fields, "person") or "person",
        dates=_given(fields, "dates"),
        decimal=_given(fields, "decimal"),
        sheet=_given(fields, "sheet"),
        encoding=_given(fields, "encoding"),
    )
    if offered.is_repeat:
        return Effect(f"This list already has its offers, in the batch {name}")
    paid, people = offered.table.filter(offered.table["payment"] > 0), counted(offered.people)
    paid_people, warnings = paid["offer_id"].n_unique(), [f"In this list, {note}." for note in offered.notes]
    facts = [f"{counted(paid_people)} will be offered money, and {offered.people - paid_people:,} will not."]
    if paid_people:
        least, most = (
            with_currency(f"{amount:,}", campaign.settings.currency)
            for amount in paid["payment"].sort()[[0, -1]]
        )
        facts.append(f"Each offer is {most}." if least == most else f"Offers run from {least} to {most}.")
    if offered.resting:
        facts.append(f"{counted(offered.resting)} had an offer too recently to get another.")
    if offered.unused_columns:
        facts.append(f"These columns are not used or kept: {', '.join(offered.unused_columns)}.")
    facts.append(
        "Offers cannot be taken back. Nothing is sent to anyone: you download the offers and send them."
    )
    if offered.unfunded:
        warnings.append(
            f"{counted(offered.unfunded)} will get nothing, while the budget is holding offers down."
        )
    warnings += filter(None, [offered.held_back])
    return Effect(
        f"Make offers to {people}, as {name}?", "Make the offers", f"{name}, for {people}", facts, warnings
    )


def _record(campaign: Campaign, fields: Fields, file: Path | None) -> Effect:
    batch, choice = _given(fields, "batch"), _given(fields, "choice")
    recorded = campaign.record(
        _required(file),
        batch=batch,
        choice=choice,
        person=_given(fields, "person") or "person",
        time=_given(fields, "time"),
        skip_strangers="skip_strangers" in fields,
        correct="correct" in fields,
        note=_given(fields, "note"),
        dates=_given(fields, "dates"),
        decimal=_given(fields, "decimal"),
        sheet=_given(fields, "sheet"),
        encoding=_given(fields, "encoding"),
    )
    counts = {
        "New outcomes": recorded.new,
        "Of those, after their offer was closed": recorded.late,
        "Outcomes that replace earlier ones": recorded.corrected,
        "Already known": recorded.repeated,
        "Rows left out, because they have no choice": recorded.blank,
        "Rows left out, because the person is not in the batch": recorded.strangers,
    }
    facts = [f"{what}: {count:,}." for what, count in counts.items() if count]
    if not (changed := recorded.new + recorded.corrected):
        return Effect("These outcomes are all recorded already", facts=facts)
    detail = f"{recorded.new:,} new"
    detail += f", {recorded.corrected:,} corrected" * bool(recorded.corrected) + f", in {batch}" * bool(batch)
    if choice:
        facts.insert(0, f"Everyone in the file will be recorded as choosing {choice}.")
    heading, warnings = (
        f"Record {counted(changed, 'outcome', 'outcomes')}?",
        [f"Note: {n}." for n in recorded.notes],
    )
    return Effect(heading, "Record the outcomes", detail, facts, warnings)


def _close(campaign: Campaign, fields: Fields, _: Path | None) -> Effect:
    name, silence, reward = fields.get("batch", ""), fields.get("silence", ""), None
    choice, is_random = (
        silence.removeprefix("chose ") if silence.startswith("chose ") else None,
        silence == "random",
    )
    if not (choice or is_random or silence == "unknown"):
        raise IncentivaError("Say what the people with no outcome chose.")
    if typed := _given(fields, "reward"):
        with contextlib.suppress(ValueError):
            reward = float(typed)
        if reward is None:
            raise IncentivaError(f"The reward must be a number, such as 2.50, not {typed!r}.")
    closed = campaign.close(
        name, choice, reward=reward, missing_at_random=is_random, correct="correct" in fields
    )
    if not (closed.silent or is_random):
        return Effect(f"Nobody in {name} is waiting for an outcome")
    silent, warnings = f"{counted(closed.silent)} with no outcome", []
    taken_as = f"choosing {closed.choice}" if closed.choice else "unknown"
    facts = [
        f"{silent} will be recorded as {taken_as}.",
        "The money that is set aside for their offers is freed. An outcome that comes later can still be recorded.",
    ]
    if is_random:
        facts.append(
            "You vouch that those with an outcome are a fair sample, so the batch counts in the results."
        )
    elif not closed.choice:
        warnings.append(
            f"A batch with more than {MOST_MISSING:.0%} unknown is left out of the results and teaches the campaign "
            "nothing. You can close it again later, and say what they chose."
        )
    if closed.assumed_zero:
        warnings.append("No reward is known for that choice, so theirs is taken as 0.")
    return Effect(
        f"Close {name}?",
        "Close the batch",
        f"{name}, with {closed.silent:,} recorded as {taken_as}",
        facts,
        warnings,
    )


def _budget(campaign: Campaign, fields: Fields, _: Path | None) -> Effect:
    def budget() -> str:
        amount = campaign.status()["budget"]
        return "no limit" if amount is None else with_currency(amount, campaign.settings.currency)

    before = budget()
    campaign.set_budget(fields.get("budget", ""))
    if (after := budget()) == before:
        return Effect(f"The budget is {before} already")
    facts = [
        "It is the total for the whole campaign, with all that is spent. Offers already made stay as they are."
    ]
    return Effect(f"Change the budget from {before} to {after}?", "Change the budget", None, facts)


def _pause(campaign: Campaign, fields: Fields, _: Path | None) -> Effect:
    status = campaign.status()
    campaign.pause()
    if status["state"] == "paused":
        return Effect("The campaign is paused already")
    facts = [
        "No new offers will be made, for lists or at the checkout, until you resume.",
        f"Open offers stay valid ({status['open']:,} now), and outcomes are still recorded.",
    ]
    return Effect("Pause the campaign?", "Pause the campaign", None, facts)


def _resume(campaign: Campaign, fields: Fields, _: Path | None) -> Effect:
    status = campaign.status()
    campaign.resume()
    if status["state"] == "running":
        return Effect("The campaign is running already")
    facts = ["New offers will be made again, for lists and at the checkout."]
    return Effect("Resume the campaign?", "Resume the campaign", None, facts)


def _payout(campaign: Campaign, fields: Fields, _: Path | None) -> Effect:
    payout, currency = campaign.payout(), campaign.settings.currency
    remarks = {
        "Corrections leave {} overpaid. Later payouts deduct it.": payout.overpaid,
        "{} is owed to people who were erased, and is in no payout.": payout.unpayable,
    }
    warnings = [text.format(with_currency(amount, currency)) for text, amount in remarks.items() if amount]
    if payout.number is None:
        return Effect("Nothing new is owed", warnings=warnings)
    if payout.is_repeat:
        warnings.append(
            "This payout was begun before and interrupted. Do not pay a reference that has been paid."
        )
    size = f"{with_currency(payout.total, currency)} for {counted(len(payout.table))}"
    facts = [
        "It holds all that people have earned, up to the moment that you confirm, and is in no earlier payout.",
        "No money is moved: you download the file and pay from it. A payout cannot be taken back.",
    ]
    heading = f"Make payout {payout.number}, of {size}?"
    return Effect(heading, "Make the payout", f"number {payout.number}, of {size}", facts, warnings)


def set_id_rule(campaign: Campaign, fields: Fields, _: Path | None = None) -> Effect:
    before = campaign.settings.person_ids
    campaign.set_person_ids(fields.get("ids", ""))
    count = "one person" if campaign.settings.person_ids == "loose" else "two people"
    if campaign.settings.person_ids == before:
        return Effect(f"Ids that look alike are {count} already")
    facts = [f"From now on, ids such as 00101 and 101, or Ann and ann, are {count}."]
    return Effect(f"Take ids that look alike as {count}?", "Set the rule", None, facts)


CHANGES = {
    "offer": Change(_offer, "offers", "/batches"),
    "record": Change(_record, "outcomes", "/week"),
    "close": Change(_close, "closed", "/batches"),
    "payout": Change(_payout, "payout", "/payouts"),
    "budget": Change(_budget, "budget", "/controls"),
    "pause": Change(_pause, "paused", "/controls"),
    "resume": Change(_resume, "running", "/controls"),
    "ids": Change(set_id_rule, "person_ids", "/controls"),
}
