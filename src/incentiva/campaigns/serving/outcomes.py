"""Record outcomes that come one at a time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from incentiva.campaigns.entries import News, differ, enter, honour_claims
from incentiva.campaigns.ids import offer_ids, offer_number
from incentiva.campaigns.learning import learn
from incentiva.campaigns.serving.offers import exact_text
from incentiva.campaigns.serving.reading import option_of
from incentiva.campaigns.serving.requests import Code, Keys, OutcomeReply, OutcomeRequest, RefusalError
from incentiva.campaigns.storage.ledger import ASSUMED, OPEN, WITH_OUTCOMES, Ledger, Offers
from incentiva.core.contracts import Floats, Ints
from incentiva.core.validation import MAX_MAGNITUDE

_WITH_LATEST = (
    f"SELECT o.id, o.cohort, o.person, o.payments, b.salt, coalesce(h.choice, {OPEN}) AS choice, h.reward, h.kind "
    f"FROM {WITH_OUTCOMES} WHERE o.id IN (?) ORDER BY o.id"
)


def serve_outcomes(ledger: Ledger, requests: Sequence[OutcomeRequest]) -> list[OutcomeReply]:
    """The same outcome again changes nothing, and gets the same reply."""
    settings, keys = ledger.settings, Keys(ledger, requests)
    choices = np.array(
        [option_of(each.choice, settings, place, "choice") for place, each in enumerate(requests)]
    )
    rewards = np.full(len(requests), np.nan)
    if settings.values is None:
        rewards = np.array([request.reward for request in requests], float)
        message = f"this campaign learns its values, so an outcome needs a reward within ±{MAX_MAGNITUDE:g}"
        _refuse(~(np.abs(rewards) <= MAX_MAGNITUDE), "invalid", "reward", message)
    ids = [request.offer_id.strip().lower() for request in requests]
    offers, which = _offers(ledger, ids)
    firsts = np.unique(which, return_index=True)[1]
    _refuse(
        offers.payments[which, choices] < 0, "invalid", "choice", "that option was not on this offer's menu"
    )
    is_contrary = differ(choices, rewards, choices[firsts][which], rewards[firsts][which])
    choices, rewards = choices[firsts], rewards[firsts]
    news = News.of(offers, choices, rewards, correct=False)
    message = "this offer has another outcome already; `incentiva campaign record --correct` changes it"
    _refuse(news.is_conflict[which] | is_contrary, "conflicting_outcome", "choice", message)

    _enter(ledger, offers, choices, rewards, news)
    keys.store(offers.numbers[which].tolist())
    figures = (
        each[which].tolist() for each in (choices, offers.cost(choices), ledger.claims_on(offers.numbers))
    )
    return [
        OutcomeReply(
            offer_id=offer_id,
            choice=settings.options[choice],
            owed=exact_text(owed, settings.step),
            claimed=exact_text(claimed, settings.step),
        )
        for offer_id, choice, owed, claimed in zip(ids, *figures)
    ]


def _enter(ledger: Ledger, offers: Offers, choices: Ints, rewards: Floats, news: News) -> None:
    if not (changed := news.is_changed).all():
        offers, choices, rewards = offers.take(changed), choices[changed], rewards[changed]
    if touched := enter(ledger, offers, choices, rewards, kind=news.kinds()):
        learn(ledger, touched, has_changes=True, has_corrections=bool((offers.choices >= 0).any()))
    if news.is_late.any():
        honour_claims(ledger)


def _offers(ledger: Ledger, ids: list[str]) -> tuple[Offers, Ints]:
    """The offers that are named, in order, and each id's place among them."""
    rows = ledger.query_each(_WITH_LATEST, sorted(set(map(offer_number, ids))))
    numbers, cohorts, people, payments, salts, choices, rewards, kinds = zip(*rows) if rows else [()] * 8
    issued = {name: place for place, name in enumerate(offer_ids(np.array(numbers), people, np.array(salts)))}
    which = np.array([issued.get(name, -1) for name in ids])
    _refuse(which < 0, "not_found", "offer_id", "this is not the id of an offer in this campaign")
    offers = Offers(
        pl.DataFrame({"id": np.array(numbers), "cohort": np.array(cohorts)}),
        np.array([list(map(int, text.split())) for text in payments]),
        np.array(choices),
        np.array(rewards, float),
        np.array([kind in ASSUMED for kind in kinds]),
    )
    return offers, which


def _refuse(is_bad: np.ndarray, code: Code, field: str, message: str) -> None:
    if is_bad.any():
        raise RefusalError(code, int(is_bad.argmax()), field, message)
