"""A campaign's page."""

import numpy as np

from incentiva.campaigns.impact import Impact
from incentiva.campaigns.money import places, with_currency
from incentiva.campaigns.status import Status
from incentiva.choice.estimates import Interval
from incentiva.reports.pages import page, svg
from incentiva.reports.style import COLOURS, new_figure
from incentiva.reports.take_up import plot_take_up

_BATCHES_SHOWN = 60


def _spend_figure(status: Status, impact: Impact) -> str:
    people, paid, reserved = (
        np.r_[0, impact.batches[name].cum_sum()] for name in ("people", "paid", "reserved")
    )
    with new_figure(8, 3.6) as figure:
        axes = figure.subplots()
        axes.fill_between(people, 0, paid, color=COLOURS[0], label="Paid")
        axes.fill_between(people, paid, paid + reserved, color=COLOURS[5], alpha=0.6, label="Reserved")
        if status["budget"] is not None:
            budget = float(status["budget"])
            axes.axhline(budget, color=COLOURS[2], label="Budget")
            axes.plot([0, impact.settings.horizon], [0, budget], ":", color="grey", label="An even pace")
        axes.set(xlabel="Offers made", xlim=(0, None), ylim=(0, None))
        figure.legend(loc="outside right upper")
        return svg(figure)


def campaign_page(status: Status, impact: Impact) -> bytes:
    settings, estimates = impact.settings, impact.estimates
    actions = {option: settings.options[option] for option in impact.actions}
    with new_figure(8, 4) as figure:
        plot_take_up(figure.subplots(), estimates, actions, with_best=True)
        figure.legend(loc="outside right upper")
        take_up = svg(figure)
    return page(
        "campaign.html",
        title=settings.title,
        status=status,
        impact=impact,
        actions=list(actions.values()),
        best_offers=[
            (name, Interval(*(bound[option] for bound in estimates.best_offer)))
            for option, name in actions.items()
        ],
        batches=impact.batches.tail(_BATCHES_SHOWN).to_dicts(),
        spend=_spend_figure(status, impact) if status["offers"] else None,
        take_up=take_up,
        money=lambda amount: with_currency(f"{amount:,.{places(settings.step)}f}", settings.currency),
        exact=lambda amount: with_currency(amount, settings.currency),
    )
