"""Take-up against payment, and what each payment earns."""

import numpy as np
from matplotlib.axes import Axes

from incentiva.choice.estimates import Estimates
from incentiva.fitting.fit import Fit
from incentiva.reports.style import COLOURS, figure_bytes, line_style, new_figure

_BINS = 10


def plot_take_up(axes: Axes, estimates: Estimates, options: dict[int, str], with_best: bool) -> None:
    """Each of `options`' curves with its band, and its best offer."""
    for index, (option, name) in enumerate(options.items()):
        style, (middle, low, high) = line_style(index), (100 * curve[option] for curve in estimates.take_up)
        axes.plot(estimates.payments, middle, label=f"Take-up of {name}", **style)
        axes.fill_between(estimates.payments, low, high, color=style["color"], alpha=0.2, linewidth=0)
        if with_best:
            best = estimates.best_offer.estimate[option]
            axes.axvline(best, color=style["color"], linestyle=":", label=f"Best offer on {name}: {best:.4g}")
    axes.set(xlabel="Payment", ylabel="Take-up, %", ylim=(0, 100))
    axes.margins(x=0.01)


def _plot_observed(axes: Axes, fit: Fit, option: int) -> None:
    rows = fit.choices.people.available[:, option] & (fit.choices.payments[:, option] <= fit.ceiling)
    payments, counts = fit.choices.payments[rows, option], fit.choices.counts[rows]
    people, order = counts.sum(axis=1), np.argsort(payments)
    paid_before = (people * (payments > 0))[order].cumsum()
    # No payment is a group of its own. The rest are split into groups of about equal size.
    groups = np.ceil(
        _BINS * paid_before[np.searchsorted(payments[order], payments, "right") - 1] / paid_before[-1]
    )
    sizes, spent, taken = (
        np.bincount(groups.astype(int), w) for w in (people, people * payments, counts[:, option])
    )
    used = sizes > 0
    axes.plot(
        spent[used] / sizes[used],
        100 * taken[used] / sizes[used],
        "o",
        color=COLOURS[6],
        markersize=4,
        label="Observed, over all periods" if fit.choices.batches.any() else "Observed",
    )


def draw_fit(fit: Fit, estimates: Estimates, options: dict[int, str], with_best: bool) -> bytes:
    """As a PNG."""
    with new_figure(8, 5) as figure:
        axes = figure.subplots()
        plot_take_up(axes, estimates, options, with_best)
        if len(options) == 1 and fit.choices.payments[:, next(iter(options))].any():
            _plot_observed(axes, fit, next(iter(options)))
        axes.set_title(f"Fitted to {fit.people:,} choices, with 90% intervals")
        axes.legend()
        return figure_bytes(figure, "png")
