"""Why one offer was what it was. The result is ready to be sent as JSON."""

import datetime
from collections.abc import Mapping
from typing import NamedTuple, TypedDict

import numpy as np
import polars as pl

from incentiva.campaigns import history
from incentiva.campaigns.effects import LEVEL
from incentiva.campaigns.identity import identities
from incentiva.campaigns.ids import are_erased, offer_numbers
from incentiva.campaigns.learning import state_version
from incentiva.campaigns.money import UNIT, to_decimal, to_decimals
from incentiva.campaigns.motives import is_modelled, reasons_of, why
from incentiva.campaigns.past_models import Recalled, model_after, rank_before
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger, Offers
from incentiva.campaigns.summary import Range
from incentiva.campaigns.terms import percent_of
from incentiva.choice.belief import Belief
from incentiva.choice.data import People
from incentiva.choice.estimates import Interval, cautions
from incentiva.choice.knowledge import Knowledge
from incentiva.core.contracts import Ints
from incentiva.core.errors import NotFoundError
from incentiva.evaluation.personal import OTHERS_CELLS, Influence, direction, expect, influences
from incentiva.fitting.scoring import best_for

_MOST_OPTIONS, _MOST_AMOUNTS, _ROUND_AMOUNTS, _FEWEST_OTHERS = 5, 21, 10, 20


class AtAmount(TypedDict):
    option: str
    payment: str
    take_up: Range
    profit: Range
    extra_profit: Range
    is_offered: bool
    #: False if nobody whom the model had learned from was offered as much.
    was_tried: bool


class Feature(TypedDict):
    name: str
    value: str | float | dict[str, float] | None
    option: str
    #: The payment whose effect `on_response` is about.
    payment: str
    on_take_up: Range
    on_response: Range
    sentence: str


class Source(TypedDict):
    #: "then" or "now".
    as_of: str
    outcomes: int
    sentence: str


class Explanation(TypedDict):
    """docs/explaining.md describes each key."""

    offer_id: str
    person: str | None
    batch: str
    time: str
    payments: dict[str, str]
    choice: str | None
    paid: str
    sentence: str
    reasons: list[str]
    withheld: dict[str, str] | None
    probability: float | None
    made_by: str | None
    model: Source | None
    amounts: list[AtAmount]
    features: list[Feature]
    notes: list[str]


def explain(ledger: Ledger, offer_id: str, *, now: bool = False) -> Explanation:
    """The figures are from the model as it was then, unless `now` is asked for or it knew too little."""
    settings, offer = ledger.settings, _find(ledger, offer_id)
    row, payments, choice = offer.rows.row(0, named=True), offer.payments[0], int(offer.choices[0])
    batch = ledger.frame(schema.batches, schema.batches.c.id == row["batch"]).row(0, named=True)
    withheld = np.array(row["withheld"].split(), np.int64) if row["withheld"] else None
    is_erased, reasons = (
        are_erased(offer.rows["person"])[0],
        reasons_of(settings, row["control"], row["reason"]),
    )
    result = Explanation(
        offer_id=ledger.ids_of(offer.rows)[0],
        person=None if is_erased else row["person"],
        batch=batch["name"],
        time=ledger.times_of(offer.rows)[0],
        payments=_exact(settings, payments),
        choice=settings.options[choice] if choice >= 0 else None,
        paid=str(to_decimal(ledger.paid_for(offer)[0], settings.step)),
        sentence=why(settings, payments, withheld, reasons, batch, is_erased),
        reasons=reasons,
        withheld=None if withheld is None else _exact(settings, withheld),
        probability=row["probability"],
        made_by=batch["model"],
        model=None,
        amounts=[],
        features=[],
        notes=[],
    )
    if is_erased and settings.has_cells:
        result["notes"].append("The person's features were erased, so there are no figures.")
    elif fitted := _fitted(ledger, row["id"], batch["model"], now, result["notes"]):
        planned = payments if withheld is None else withheld
        result["model"] = fitted.source
        _add_figures(result, ledger, offer, planned.clip(0), fitted)
    return result


def offers_to(ledger: Ledger, person: str) -> pl.DataFrame:
    """A row for each of this person's offers, in order."""
    settings, names = ledger.settings, pl.Series([person])
    offers, rule = history.offers_to(ledger, names).not_erased(), settings.person_ids
    if rule is None:
        history.refuse_lookalikes(names, offers.rows["person"], "it is not clear whose offers are meant")
    offers = offers.take((identities(offers.rows["person"], rule) == identities(names, rule)[0]).to_numpy())
    rows, outcomes = offers.rows, dict(enumerate(settings.options)) | {OPEN: None, UNKNOWN: None}
    reasons = [
        ", ".join(reasons_of(settings, *each)) for each in rows.select("control", "reason").iter_rows()
    ]
    batches = pl.Series(ledger.of_batches(rows, "name").tolist(), dtype=pl.String)
    table = {"offer_id": ledger.ids_of(rows), "batch": batches, "time": ledger.times_of(rows)}
    for option, payments in zip(settings.options, offers.payments.T):
        table[f"payment_{option}"] = to_decimals(payments, settings.step).scatter(
            np.flatnonzero(payments < 0), None
        )
    return pl.DataFrame(table).with_columns(
        choice=pl.Series([outcomes[choice] for choice in offers.choices.tolist()], dtype=pl.String),
        paid=to_decimals(ledger.paid_for(offers), settings.step),
        reasons=pl.Series(reasons, dtype=pl.String),
    )


def _find(ledger: Ledger, offer_id: str) -> Offers:
    typed = str(offer_id).strip().lower()
    offer = ledger.offers(offer_numbers(pl.Series([typed])))
    if not len(offer.rows) or ledger.ids_of(offer.rows)[0] != typed:
        raise NotFoundError(
            f"{str(offer_id)[:60]!r} is not the id of an offer in this campaign. Ids look like o123-kqpd: "
            "`incentiva campaign explain --person ID` lists a person's"
        )
    return offer


def _exact(settings: Settings, payments: Ints) -> dict[str, str]:
    on_menu = zip(settings.options, payments.tolist())
    return {option: str(to_decimal(units, settings.step)) for option, units in on_menu if units >= 0}


class _Fitted(NamedTuple):
    knowledge: Knowledge
    belief: Belief
    source: Source


def _fitted(ledger: Ledger, number: int, made_by: str | None, now: bool, notes: list[str]) -> _Fitted | None:
    """The first model that has enough to go by."""
    ranks = {} if now or not is_modelled(ledger.settings) else {"then": rank_before(ledger, number)}
    for as_of, rank in (ranks | {"now": ledger.totals["settled"]}).items():
        recalled = model_after(ledger, rank)
        knowledge, belief = recalled.principal.last_fit()
        if not (missing := cautions(knowledge.tallies, knows_cost=knowledge.evidence.cost >= 0)):
            if as_of == "now" and ranks:
                notes.append("When the offer was made, the campaign had learned too little to give figures.")
            sentence = _on_the_model(ledger.settings, as_of, knowledge.tallies.people, recalled, made_by)
            sentence += " The ranges do not allow for a change of season."
            return _Fitted(
                knowledge, belief, Source(as_of=as_of, outcomes=knowledge.tallies.people, sentence=sentence)
            )
    notes.append(f"There are no figures yet, from the batches that are complete: {missing[0]}.")
    return None


def _on_the_model(
    settings: Settings, as_of: str, outcomes: int, recalled: Recalled, made_by: str | None
) -> str:
    basis = f"{outcomes:,} outcomes" + (", which are a sample" if recalled.is_sampled else "")
    if not is_modelled(settings):
        return f"The figures are from a model of {basis}, as it is now. It had no part in choosing the offer."
    if as_of == "now":
        return f"The figures are from the model as it is now, with {basis}. They did not decide this offer."
    if recalled.is_sampled or made_by != state_version(recalled.principal):
        return (
            f"The figures are from a model fitted again to what was known then: {basis}. "
            "The one that chose the offer may have differed."
        )
    return (
        f"The figures are from the model as it was then, with {basis}. They leave out any early results from "
        "batches that were still open."
    )


def _add_figures(result: Explanation, ledger: Ledger, offer: Offers, planned: Ints, fitted: _Fitted) -> None:
    """`planned` is the offer or, for a control, the one that was withheld."""
    (knowledge, belief, _), settings, listed = fitted, ledger.settings, ledger.people(offer)
    person, arms = knowledge.prepared(listed)[0], len(settings.options)
    payable = np.isin(np.arange(arms), settings.payable or range(arms)) & person.available[0]
    values = np.broadcast_to(belief.values_of(person, belief.centre(), np.zeros(1, np.int64)), (1, arms))[0]
    best = settings.rounded_down(
        np.round(best_for(belief, person, payable).payments[0] * UNIT).astype(np.int64)
    )
    wanted = payable & ((values > values[person.available[0]].min()) | (planned > 0) | (payable.sum() == 1))
    options = [option for option in np.lexsort((-values, -planned)).tolist() if wanted[option]]
    if not options:
        result["notes"].append("No option that may be paid is worth more to you than this person's others.")
        return
    if len(options) > _MOST_OPTIONS:
        result["notes"].append(
            f"Of {len(options)} options, those {_MOST_OPTIONS} are shown that are paid or worth most."
        )
    most = round(knowledge.ceiling * UNIT)
    if planned.max() > most:
        result["notes"].append(
            f"Payments above {settings.shown(most)} are not modelled, so they have no figures."
        )
    for option in options[:_MOST_OPTIONS]:
        amounts = _amounts(settings, offer.rows["base"][0], most, [planned[option], best[option]])
        offers = np.tile(planned, (len(amounts), 1))
        offers[:, option] = amounts
        found = expect(belief, person, offers / UNIT, settings.contact_cost / UNIT, LEVEL)
        result["amounts"] += [
            AtAmount(
                option=settings.options[option],
                payment=str(to_decimal(amount, settings.step)),
                take_up=_range(found.take_up, (place, option)),
                profit=_range(found.profit, (place,)),
                extra_profit=_range(found.extra_profit, (place,)),
                is_offered=amount == int(offer.payments[0, option]),
                was_tried=amount <= round(knowledge.tallies.largest[option] * UNIT),
            )
            for place, amount in enumerate(amounts.tolist())
        ]
    option, reference, tallies = options[0], planned / UNIT, knowledge.tallies
    if not planned[option]:  # A response needs a payment to respond to.
        usual = tallies.paid_sum[option] / max(tallies.paid_people[option], 1)
        reference[option] = best[option] / UNIT or belief.levels[np.abs(belief.levels - usual).argmin()]
    others = knowledge.evidence.recent.sample(max(OTHERS_CELLS // arms, _FEWEST_OTHERS))
    result["features"] = [
        _feature(settings, listed, each, settings.options[option], round(reference[option] * UNIT))
        for each in influences(belief, person, others, option, reference, LEVEL)
    ]


def _amounts(settings: Settings, base: float | None, most: int, own: list[int]) -> Ints:
    """Those that exist or, if they are many, some round ones. The `own` are always among them."""
    if settings.percents:
        amounts = percent_of(
            np.array(base or 0.0), np.array(settings.percents), settings.step, settings.top_payment
        )
        own = own[:1]  # The model's best may be no percentage.
    elif settings.amounts:
        amounts = np.array(settings.amounts)
    else:
        steps = max(most // settings.step, 1)
        strides = np.outer(10 ** np.arange(len(str(steps))), [1, 2, 5, 10]).ravel()
        amounts = np.arange(0, steps + 1, strides[strides * _ROUND_AMOUNTS >= steps][0]) * settings.step
    amounts = np.union1d([0, *own], amounts[:: len(amounts) // _MOST_AMOUNTS + 1])
    return amounts[amounts <= most]


def _range(interval: Interval, place: tuple[int, ...] = ()) -> Range:
    estimate, low, high = (float(bound[place]) for bound in interval)
    return Range(estimate=estimate, low=low, high=high)


def _feature(settings: Settings, person: People, found: Influence, option: str, payment: int) -> Feature:
    name, value = settings.features[found.feature], _cell(settings, person, found.feature)
    effects = (
        (found.on_take_up, "take-up with no offer is", ("lower", "higher")),
        (found.on_response, f"an offer of {settings.shown(payment)} adds", ("less", "more")),
    )
    said = ", and ".join(
        f"{subject} {100 * abs(effect.estimate):.1f} points {words[direction(effect) > 0]} than usual"
        for effect, subject, words in effects
        if direction(effect)
    )
    return Feature(
        name=name,
        value=value,
        option=option,
        payment=str(to_decimal(payment, settings.step)),
        on_take_up=_range(found.on_take_up),
        on_response=_range(found.on_response),
        sentence=f"{name} is {_cell_in_words(value)}, so {said}.",
    )


def _cell(settings: Settings, person: People, feature: int) -> str | float | dict[str, float] | None:
    if person.varies()[feature]:
        cells = zip(settings.options, person.features[0, :, feature].tolist(), person.available[0])
        return {option: cell for option, cell, is_available in cells if is_available}
    column = person.described().columns[feature]
    if column.codes is not None and column.codes[0] >= 0:
        return column.labels[column.codes[0]]
    if np.isnan(number := float(column.numbers[0])):
        return None
    return str(datetime.date(1970, 1, 1) + datetime.timedelta(number // 1)) if column.is_date else number


def _cell_in_words(value: str | float | Mapping[str, float] | None) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{_cell_in_words(cell)} on {option}" for option, cell in value.items())
    if value is None or isinstance(value, str):
        return value or "blank"
    return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:,.6g}"
