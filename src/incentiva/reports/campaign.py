"""A campaign's page, which starts with whether it made money."""

import functools
from collections.abc import Sequence

import numpy as np
import polars as pl

from incentiva.campaigns.auditing import Audit, audit
from incentiva.campaigns.breakdowns import by_batch, observed_take_up, spread_of_offers
from incentiva.campaigns.money import UNIT, places, rough, with_currency
from incentiva.campaigns.outlook import Outlook, outlook_of
from incentiva.campaigns.status import status_of
from incentiva.campaigns.summary import Findings
from incentiva.choice.estimates import Interval
from incentiva.evaluation.budgets import Expected
from incentiva.fitting.responders import Responders
from incentiva.reports.charts import Axis, Chart, short
from incentiva.reports.pages import page

_BATCHES_SHOWN, _CURVES_SHOWN = 60, 4
# An audit reads every offer's features, so past this many offers it must be asked for.
_MOST_AUDITED = 250_000


def campaign_page(findings: Findings, by: Sequence[str] | None = None) -> bytes:
    return page("campaign.html", **answers(findings, by))


def answers(
    findings: Findings, by: Sequence[str] | None = None, batches_shown: int = _BATCHES_SHOWN
) -> dict[str, object]:
    """All that the template `answers.html` needs."""
    settings, outlook, batches = findings.ledger.settings, outlook_of(findings), by_batch(findings)
    hoped, budget = outlook.expected, findings.ledger.budget
    # The model speaks of one offer, and the page of all that the campaign will make.
    offers = max(settings.horizon, findings.ledger.totals["offers"]) * (1 - settings.control_share)

    def in_all(each: Interval) -> Interval:
        return Interval(*(offers * figure for figure in each))

    return {
        "title": settings.title,
        "settings": settings,
        "status": status_of(findings.ledger),
        "summary": findings.summary,
        "outlook": outlook,
        "planned_offers": round(offers),
        "in_all": in_all,
        "at_budget": hoped and budget is not None and hoped.within(budget / UNIT / offers),
        "budget_chart": hoped and hoped.best.spend.estimate > 0 and _budget_chart(findings, hoped, offers),
        "take_up_chart": hoped and _take_up_chart(findings, outlook, hoped),
        "flat_offer": hoped and _flat_offer(findings, hoped),
        "best_offers": [
            (settings.options[option], Interval(*(bound[option] for bound in outlook.best_offer)))
            for option in findings.actions
            if outlook.best_offer
        ],
        "response_axis": outlook.responders and _response_axis(outlook.responders),
        "audits": _audits(findings, outlook, by),
        "spread": spread_of_offers(findings).to_dicts(),
        "spend_chart": len(batches) and _spend_chart(findings, batches),
        "batches": batches.tail(batches_shown).to_dicts(),
        "batch_count": len(batches),
        "money": functools.partial(_payment, findings),
        "rough": functools.partial(rough, currency=settings.currency),
        "count": rough,
        "exact": lambda amount: with_currency(amount, settings.currency),
    }


def _audits(findings: Findings, outlook: Outlook, by: Sequence[str] | None) -> list[Audit]:
    if by is None:
        is_quick = findings.ledger.totals["offers"] <= _MOST_AUDITED
        differences = outlook.responders.differences if outlook.responders and is_quick else []
        by = [each.feature for each in differences[:1]]
    return [audit(findings.ledger, name, results=findings.results) for name in by]


def _payment(findings: Findings, amount: float) -> str:
    settings = findings.ledger.settings
    return with_currency(f"{amount:,.{places(settings.step)}f}", settings.currency)


def _money_axis(findings: Findings, title: str, *figures: np.ndarray | float) -> Axis:
    currency = findings.ledger.settings.currency
    return Axis(f"{title}, {currency}" if currency else title, *figures, shown=short)


def _flat_offer(findings: Findings, hoped: Expected) -> str:
    named = zip(findings.ledger.settings.options, hoped.flat_offer)
    return " and ".join(f"{_payment(findings, amount)} on {name}" for name, amount in named if amount)


def _budget_chart(findings: Findings, hoped: Expected, offers: float) -> Chart:
    spend, (profit, low, high) = offers * hoped.curve.spend.estimate, offers * np.array(hoped.curve.profit)
    flat = offers * np.array([hoped.flat.spend.estimate, hoped.flat.profit.estimate])
    chart = Chart(
        "Expected extra profit against spend",
        _money_axis(findings, "Spend", spend, flat[0]),
        _money_axis(findings, "Extra profit", low, high, flat[1]),
    )
    chart.band(spend, low, high)
    chart.line("The best offers for that spend", spend, profit)
    if flat[0] and findings.ledger.settings.has_cells:
        chart.points("The best flat offer", flat[:1], flat[1:], [_flat_offer(findings, hoped)], style=2)
    if findings.ledger.budget is not None and findings.ledger.budget / UNIT <= spend.max():
        chart.rule("Your budget", findings.ledger.budget / UNIT)
    return chart


def _take_up_chart(findings: Findings, outlook: Outlook, hoped: Expected) -> Chart:
    settings, estimates = findings.ledger.settings, outlook.estimates
    payments, (middle, low, high) = estimates.payments, 100 * np.array(estimates.take_up)
    most_paid = np.argsort(-findings.results.payments.sum(axis=0)[findings.actions], kind="stable")
    options = [findings.actions[place] for place in sorted(most_paid[:_CURVES_SHOWN])]
    seen = [
        observed_take_up(findings, option).filter(pl.col("payment") <= payments.max()) for option in options
    ]
    chart = Chart(
        "The share who act against the payment, as modelled and as observed",
        _money_axis(findings, "Payment", payments),
        Axis("Share who act", high[options], *(100 * each["share"] for each in seen), shown="{:g}%".format),
    )
    for style, (option, points) in enumerate(zip(options, seen)):
        name = settings.options[option]
        chart.band(payments, low[option], high[option], style)
        chart.line(f"{name}: modelled", payments, middle[option], style)
        texts = [
            f"{share:.1%} of {offers:,} offers" for share, offers in points.select("share", "offers").rows()
        ]
        chart.points(f"{name}: observed", points["payment"], 100 * points["share"], texts, style)
        best = hoped.flat_offer[option]
        chart.rule(f"Best {'flat ' * settings.has_cells}offer on {name}: {_payment(findings, best)}", best)
    return chart


def _response_axis(responders: Responders) -> Axis:
    groups = [responders.everyone, *(group for each in responders.differences for group in each.segments)]
    return Axis("", 100 * np.array([(group.low, group.high) for group in groups]), shown=short)


def _spend_chart(findings: Findings, batches: pl.DataFrame) -> Chart:
    people, paid, reserved = (np.r_[0, batches[name].cum_sum()] for name in ("people", "paid", "reserved"))
    budget, horizon = (findings.ledger.budget or 0) / UNIT, findings.ledger.settings.horizon
    chart = Chart(
        "Money paid and reserved as offers were made",
        Axis("Offers made", people, horizon * bool(budget), shown=short),
        _money_axis(findings, "Money", paid + reserved, budget),
    )
    if budget:
        chart.line("The budget, at an even pace", [0, horizon], [0, budget], style=3)
    if reserved.any():
        chart.band(people, paid, paid + reserved, style=2)
        chart.line("Paid, and reserved for open offers", people, paid + reserved, style=2)
    chart.line("Paid", people, paid)
    return chart
