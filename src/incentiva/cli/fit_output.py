"""What `incentiva fit` prints."""

from collections.abc import Iterable, Iterator

from incentiva.choice.estimates import Estimates
from incentiva.cli.terminal import print_table
from incentiva.cli.text import say
from incentiva.fitting.fit import Fit
from incentiva.fitting.jump import jump_at_zero
from incentiva.fitting.responders import Responders

_HEADERS = ["estimate", "90% from", "to"]
_CURVE_POINTS_SHOWN = (0, 4, 11, 21, 41, 61)


def estimates_as_data(
    model: Fit, estimates: Estimates, shown: dict[int, str], with_best: bool
) -> dict[str, object]:
    def interval(numbers: Iterable[float]) -> dict[str, float]:
        return dict(zip(("estimate", "low", "high"), map(float, numbers)))

    return {
        "take_up": [
            {"option": name, "payment": float(payment)}
            | interval(bound[option, point] for bound in estimates.take_up)
            for option, name in shown.items()
            for point, payment in enumerate(estimates.payments)
        ],
        "best_offer": {
            name: interval(bound[option] for bound in estimates.best_offer)
            for option, name in shown.items()
            if with_best
        },
        "money_values": {name: interval(numbers) for name, numbers in _money_values(model, estimates, "{}")},
        "notes": [note for note in estimates.notes if note not in model.warnings],
    }


def _money_values(model: Fit, estimates: Estimates, of_options: str) -> Iterator[tuple[str, Iterable[float]]]:
    """`of_options` words the name of a feature of the options."""
    for feature, interval in estimates.money_values.items():
        name = model.features[feature]
        if interval.estimate.ndim:
            for place, (option, *numbers) in enumerate(zip(model.options, *interval)):
                if place != model.base:
                    yield f"{name} on {option}", numbers
        elif feature != model.form.cost:
            yield of_options.format(name), map(float, interval)


def _row(label: str, numbers: Iterable[float], form: str) -> list[str]:
    return [label, *(format(number, form) for number in numbers)]


def print_weights(model: Fit, level: float) -> None:
    for line in model.summary(level).splitlines():
        say(line)
    if model.choices.batches.any():
        say(
            f"\nThe column {model.schema.period} says when each offer was made. The baseline may move with it, "
            "and the estimates describe the last period."
        )
    if jump := jump_at_zero(model):
        say(
            f"\nThere is {'a' if jump.is_clear else 'no clear'} jump at zero: a term for any payment "
            f"({jump.size:.3f}) adds {jump.gain:.1f} to a plain logit's log-likelihood."
        )


def print_estimates(model: Fit, estimates: Estimates, shown: dict[int, str], with_best: bool) -> None:
    rows = []
    for option, name in shown.items():
        for point in _CURVE_POINTS_SHOWN:
            curve = (100 * bound[option, point] for bound in estimates.take_up)
            rows.append(
                _row(f"Take-up of {name} at a payment of {estimates.payments[point]:.4g}, %", curve, ".1f")
            )
        if with_best:
            label = f"Best offer on {name}" + ", on average" * bool(model.features or model.value_columns)
            rows.append(_row(label, (bound[option] for bound in estimates.best_offer), ".4g"))
    for name, numbers in _money_values(model, estimates, "one unit of {}"):
        rows.append(_row(f"Money value of {name}", numbers, ".4g"))
    say()
    print_table("", ["", *_HEADERS], rows)


def print_responders(responders: Responders) -> None:
    groups = [("", responders.everyone)]
    for each in responders.differences:
        name = each.feature + f" ({each.hidden:,} levels in between not shown)" * bool(each.hidden)
        groups += [("" if place else name, segment) for place, segment in enumerate(each.segments)]
    rows = [[name, *_row(label, (100 * n for n in numbers), ".1f")] for name, (label, *numbers) in groups]
    say()
    print_table(
        f"Who responds to {responders.payment:.4g} on {responders.option}",
        ["feature", "group", "% of people", "take-up unpaid, %", "extra, points", *_HEADERS[1:]],
        rows,
        text_columns=2,
    )
    say("\n" + "\n".join(responders.findings()))
