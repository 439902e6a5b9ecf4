"""What served offers lose, beside the same people in a campaign's batches of 1,000."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import heading, report
from worlds import HELD_OUT, KINDS, LEVELS, MAX_PAYMENT, NUMBERS, VALUE, World

import incentiva as inc
from incentiva.campaigns.serving.checkout import Checkout, Job
from incentiva.campaigns.serving.requests import OfferRequest, OutcomeRequest
from incentiva.campaigns.serving.upkeep import Upkeep

PEOPLE, BATCH, VARIANTS = 12_000, 1_000, (10, 11)
# As under load: a few requests share a transaction, and the learner is some hundreds of offers behind.
TOGETHER, BEHIND = 10, 300


def _loss(world: World, db: Path, *, is_served: bool) -> float:
    rng, features = np.random.default_rng([7, world.variant]), [*NUMBERS, *world.categories]
    table, luck = world.people(rng, PEOPLE), rng.random(PEOPLE)
    settings = {
        "options": ["no", "buy"],
        "values": {"buy": VALUE},
        "max_payment": MAX_PAYMENT,
        "horizon": PEOPLE,
    }
    campaign = inc.Campaign.init(settings | {"features": features, "seed": world.variant}, db)
    checkout, upkeep, earned, size = Checkout(db), Upkeep(db), 0.0, TOGETHER if is_served else BATCH
    for first in range(0, PEOPLE, size):
        some = {name: cells[first : first + size] for name, cells in table.items()}
        people = pl.DataFrame(some).with_columns(person=pl.int_range(first, first + size).cast(str))
        if is_served:
            jobs = [Job([OfferRequest(row.pop("person"), row)]) for row in people.to_dicts()]
            offers = [(offer["offer_id"], offer["payments"]["buy"]) for (offer,) in checkout.serve(jobs)]
        else:
            offers = campaign.offer(people, str(first)).by_person.select("offer_id", "payment_buy").rows()
        payments = np.array([float(payment) for _, payment in offers])
        chances = world.take_up(some, payments[:, None])[:, 0]
        earned += chances @ (VALUE - payments)
        choices = np.where(luck[first : first + size] < chances, "buy", "no").tolist()
        outcomes = [OutcomeRequest(offer_id, choice) for (offer_id, _), choice in zip(offers, choices)]
        if not is_served:
            campaign.record([{"offer_id": each.offer_id, "choice": each.choice} for each in outcomes])
            continue
        checkout.serve([Job([each]) for each in outcomes])
        if not (first + size) % BEHIND:
            upkeep.tend()
            checkout.refresh()
    checkout.close()
    profits = world.take_up(table, np.tile(LEVELS, (PEOPLE, 1))) * (VALUE - LEVELS)
    return 100 * (profits.max(axis=1).sum() - earned) / (profits.max(axis=1) - profits[:, 0]).sum()


def main() -> None:
    heading(f"Loss over {PEOPLE:,} people, as a share of the attainable gain")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for kind in KINDS + HELD_OUT:
            batched, served = (
                np.mean(
                    [
                        _loss(World(kind, n), Path(folder, f"{kind}{n}{way}.db"), is_served=way)
                        for n in VARIANTS
                    ]
                )
                for way in (False, True)
            )
            report(f"{kind}: in batches", batched, "%")
            report("  served", served, "%")
            ratios.append(served / batched)
    report("Served against batches, geometric mean", np.exp(np.log(ratios).mean()), "x", at_most=1)
