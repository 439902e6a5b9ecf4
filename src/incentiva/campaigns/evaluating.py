"""A ledger as a log, on which other policies can be evaluated."""

import numpy as np
import polars as pl

from incentiva.campaigns.export import readable
from incentiva.campaigns.identity import identities
from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.learning import outcomes_of
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.reasons import Reason
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger, Offers
from incentiva.choice.data import People
from incentiva.core.columns import Column
from incentiva.core.errors import IncentivaError
from incentiva.evaluation.estimator import Evaluation, evaluate_log
from incentiva.evaluation.log import Log, feature_columns
from incentiva.evaluation.policies import Audience, Policy, payments_under
from incentiva.io.tables.grouping import first_seen


def evaluate_ledger(ledger: Ledger, policy: Policy, level: float) -> Evaluation:
    settings, (offers, notes) = ledger.settings, _usable(ledger)
    outcomes, reasons = outcomes_of(ledger, offers), offers.rows["reason"].to_numpy()
    people, is_resting = outcomes.people, reasons & int(Reason.RESTING) > 0
    values = settings.values if people.values is None else people.values
    # Those who rest or are capped have a past that others have not, and it shaped their offers.
    causes = [is_resting, reasons & int(Reason.PERSON_CAP) > 0]
    causes += [offers.rows["base"].to_numpy()] if settings.percents else []
    log = Log(
        settings.options,
        outcomes.payments,
        people.available,
        offers.rows["probability"].to_numpy(),
        outcomes.choices,
        outcomes.rewards,
        None if values is None else np.broadcast_to(values, outcomes.payments.shape),
        first_seen(identities(offers.rows["person"], settings.person_ids)),
        outcomes.batches,
        (*feature_columns(people), *(Column(cause.astype(float)) for cause in causes)),
        settings.contact_cost / UNIT,
    )
    audience = Audience(
        lambda: _columns(ledger, offers, people),
        lambda names: identities(names, settings.person_ids),
        None if settings.amounts is None else [amount / UNIT for amount in settings.amounts],
        settings.step / UNIT,
        settings.payable,
    )
    payments, of_policy = payments_under(policy, log, audience)
    if is_resting.any():
        notes.append(
            f"the policy keeps min_gap too: it gives nothing in the {is_resting.sum():,} cases of rest"
        )
    if payments.any() and (ledger.budget is not None or settings.person_cap is not None):
        notes.append("the policy is not held to the budget or to a cap for each person")
    return evaluate_log(log._replace(notes=(*notes, *of_policy)), payments * ~is_resting[:, None], level)


def _usable(ledger: Ledger) -> tuple[Offers, list[str]]:
    """The offers that can be used, and notes on the rest."""
    offers = ledger.all_offers()
    fair = ledger.frame(schema.cohorts, schema.cohorts.c.rank.is_not(None))["id"]
    faults = {
        "are erased": are_erased(offers.rows["person"]).to_numpy(),
        "have no probability, because they were made before it was logged or by a principal that cannot tell it": (
            offers.rows["probability"].is_null().to_numpy()
        ),
        # Acceptances arrive first, so part of a batch would overstate take-up.
        "are in batches that are not complete": ~offers.rows["cohort"].is_in(fair.implode()).to_numpy(),
        "have an unknown outcome": offers.choices < 0,
    }
    if ledger.settings.values is None:
        faults["have no reward"] = np.isnan(offers.rewards)
    is_usable, counts = np.ones(len(offers.choices), bool), []
    for fault, has_it in faults.items():
        if count := np.count_nonzero(has_it & is_usable):
            counts.append(f"{count:,} offers {fault}")
        is_usable &= ~has_it
    if not is_usable.any():
        raise IncentivaError(f"the ledger cannot tell: {'; '.join(counts) or 'no offers have been made'}")
    return offers.take(is_usable), [f"left out: {count}" for count in counts]


def _columns(ledger: Ledger, offers: Offers, people: People) -> pl.DataFrame:
    """Named as in the list of people. A feature that differs between options is OPTION_FEATURE."""
    settings, varies, people = ledger.settings, people.varies(), people.described()
    columns = {
        "offer_id": ledger.ids_of(offers.rows),
        "person": offers.rows["person"],
        "batch": ledger.frame(schema.batches)["name"].gather(offers.rows["batch"] - 1),
    }
    if settings.percent_of:
        columns[settings.percent_of] = offers.rows["base"]
    for option, name in enumerate(settings.value_columns):
        if name and people.values is not None:
            is_shared = settings.value_columns.count(name) > 1
            columns[f"{settings.options[option]}_{name}" if is_shared else name] = pl.Series(
                people.values[:, option]
            )
    for feature, name in enumerate(settings.features):
        if varies[feature]:
            cells = people.features[:, :, feature].T
            columns |= {f"{option}_{name}": pl.Series(own) for option, own in zip(settings.options, cells)}
        else:
            columns[name] = readable(people.columns[feature])
    return pl.DataFrame(columns)
