"""What the model expects of a campaign's offers from now on."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from incentiva.campaigns.effects import LEVEL
from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.summary import Findings
from incentiva.choice.estimates import Estimates, Interval
from incentiva.core.contracts import Floats
from incentiva.evaluation.budgets import Expected, expected
from incentiva.fitting.responders import Responders, find_responders

# People × options, from among the latest offers.
_SAMPLE_CELLS, _FEWEST_SAMPLED, _LATEST = 6_000, 200, 20_000


@dataclass(frozen=True)
class Outlook:
    """All but `estimates` are None until these have enough data.

    Attributes:
        best_offer: On each option, among the payments that exist. None where it differs by person.
        is_too_hopeful: Whether the controls show clearly less than the model credits the same offers with.
    """

    estimates: Estimates
    expected: Expected | None = None
    best_offer: Interval | None = None
    responders: Responders | None = None
    is_too_hopeful: bool = False


def outlook_of(findings: Findings) -> Outlook:
    ledger, settings = findings.ledger, findings.ledger.settings
    with ThreadPoolExecutor(1) as beside:  # The model can work while the database reads.
        estimating = beside.submit(findings.model.estimates, LEVEL)
        latest = findings.results.rows.select("id", "person").tail(_LATEST)
    estimates = estimating.result()
    numbers, arms = latest["id"].filter(~are_erased(latest["person"])).to_numpy(), len(settings.options)
    if not (estimates.enough_data and len(numbers)):
        return Outlook(estimates)
    size = min(max(_SAMPLE_CELLS // arms, _FEWEST_SAMPLED), len(numbers))
    offers = ledger.offers(np.sort(np.random.default_rng(0).choice(numbers, size, replace=False)))
    (knowledge, belief), listed = findings.model.belief(), ledger.people(offers).described().compacted()
    people = knowledge.prepared(listed)[0]
    payable = np.isin(np.arange(arms), settings.payable or np.arange(arms))
    hoped = expected(belief, people, payable, settings.contact_cost / UNIT, LEVEL)

    best = responders = None
    if not settings.has_cells:
        best = _on_levels(estimates.best_offer, hoped.flat_offer, belief.levels)
    offered = findings.results.payments[-_LATEST:]
    option = int((offered > 0).sum(axis=0).argmax())
    has_it = people.available[:, option]
    if settings.features and offered.any() and has_it.any():
        usual = min(
            np.quantile(offered[offered[:, option] > 0, option], 0.5, method="lower"), knowledge.ceiling
        )
        own = zip(settings.features, listed.take(has_it).columns, listed.varies())
        columns = {name: column for name, column, varies in own if not varies}
        named = option, settings.options[option]
        responders = find_responders(belief, people.take(has_it), columns, named, float(usual), LEVEL)
    return Outlook(estimates, hoped, best, responders, _is_too_hopeful(findings))


def _on_levels(best: Interval, flat: Floats, levels: Floats) -> Interval:
    """The best flat offer, between the two payments that enclose the interval."""
    slack = 0.5 / UNIT
    low = levels[np.searchsorted(levels, best.low + slack) - 1]
    high = levels[np.searchsorted(levels, best.high - slack).clip(0, len(levels) - 1)]
    return Interval(flat, np.minimum(low, flat), np.maximum(high, flat))


def _is_too_hopeful(findings: Findings) -> bool:
    if not (measured := findings.measured):
        return False
    if not measured.actions:  # The controls have shown that offers change what people do later.
        return True
    modelled = findings.modelled.actions
    return bool(modelled and modelled.estimate > np.maximum(measured.actions.high, 0))
