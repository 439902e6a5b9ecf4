"""`incentiva fit`."""

import argparse
import contextlib
from typing import Any

from incentiva.cli.text import say
from incentiva.core.errors import IncentivaError

_COLUMNS = ("choice", "payment", "cost", "available", "person", "option")
_PASSED = (*_COLUMNS, "base", "where", "model", "max_payment")


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--decimal", choices=[".", ","], help="the decimal mark, where the file leaves it open"
    )
    parser.add_argument("--sheet", help="the sheet to read, in a workbook with several")
    parser.add_argument(
        "--encoding", help="a text file's encoding, such as windows-1250, if it is not Unicode"
    )


def table_options(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("decimal", "sheet", "encoding")}


def add_commands(commands: Any) -> None:
    fit = commands.add_parser(
        "fit",
        help="fit a table of past choices, and plot take-up and the best offer",
        description="A long table has a row for each person and option. A wide one has a row for each person, "
        "with option A's time in a column A_time or time_A.",
    )
    add = fit.add_argument
    add("table", help="a CSV or Excel file")
    add("--choice", default="choice", help="the column with the chosen option, or with 1 on the chosen row")
    add("--payment", help="the column with the payment offered (default: payment)")
    add("--cost", help="the column with the price that the person pays (default: cost)")
    add(
        "--feature",
        action="append",
        default=[],
        help="a column that describes options or people; may be repeated",
    )
    add("--available", help="the column that is 0 where an option was not on the menu (default: available)")
    add("--person", default="person", help="in a long table, the column that names each choice situation")
    add("--option", default="option", help="in a long table, the column with the option")
    add(
        "--options",
        metavar="A,B=2",
        help="the options in order, with their codes in the table if those differ",
    )
    add("--base", help="the option that constants are measured against (default: the first)")
    add("--where", metavar="CONDITION", help="keep only the rows that meet this SQL condition")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=FORMULA",
        help="work out a column in SQL; may be repeated",
    )
    add("--model", help="flexible (the default with payments), logit (the default with costs alone) or jump")
    add(
        "--value", action="append", default=[], metavar="OPTION=AMOUNT", help="what an option is worth to you"
    )
    add(
        "--max-payment",
        type=float,
        help="the largest payment to consider (default: the largest in the table)",
    )
    add("--out", default="fit", help="the folder for fit.npz and take-up.png (default: fit)")
    add_table_options(fit)
    fit.set_defaults(handle=_fit)


def _pairs(texts: list[str], default_name: str | None = None) -> dict[str, str]:
    """NAME=TEXT pairs. Without an =, the name is `default_name` or the text itself."""
    split = [text.partition("=") for text in texts]
    return {
        (name if sign or not default_name else default_name).strip(): (rest if sign else name).strip()
        for name, sign, rest in split
    }


def _fit(options: argparse.Namespace) -> None:
    from incentiva.core.validation import by_option
    from incentiva.fitting.history import fit
    from incentiva.io.files import user_path
    from incentiva.io.outputs import make_folder, save
    from incentiva.reports.take_up import draw_fit

    model = fit(
        options.table,
        features=[name.strip() for names in options.feature for name in names.split(",")],
        options=_pairs(options.options.split(",")) if options.options else None,
        derive=_pairs(options.set),
        **{name: getattr(options, name) for name in _PASSED},
        **table_options(options),
    )
    try:
        named = {name: float(amount) for name, amount in _pairs(options.value, model.options[-1]).items()}
    except ValueError:
        raise IncentivaError("--value must be OPTION=AMOUNT, such as off_peak=3.50") from None
    values = by_option("--value", named, model.options)
    estimates = model.estimates(values)
    worthwhile = values > values.min() if values.any() else model.tallies[4] > 0
    shown = {
        index: name for index, name in enumerate(model.options) if worthwhile[index] or not worthwhile.any()
    }
    _print_fit(model, estimates, shown, with_best=bool(named))
    folder = user_path(options.out)
    make_folder(folder)
    figure = draw_fit(model, estimates, shown, bool(named))
    save({folder / "fit.npz": model.to_bytes(), folder / "take-up.png": figure})
    say(
        f"\nThe figure is {folder / 'take-up.png'}. A principal or a scenario can start from {folder / 'fit.npz'}."
    )


def _print_fit(model: Any, estimates: Any, shown: dict[int, str], with_best: bool) -> None:
    from incentiva.cli.terminal import print_table

    def row(label: str, numbers: Any, form: str = ".5g") -> list[str]:
        return [label, *(format(number, form) for number in numbers)]

    headers = ["estimate", "90% from", "to"]
    title = f"A {model.form.response} model of {model.people:,} choices. Log-likelihood: {model.log_likelihood:.3f}"
    print_table(title, ["weight of", *headers], [row(*item) for item in model.coefficients().items()])
    if model.tallies[4].any():
        with contextlib.suppress(IncentivaError):
            line, jump = model.refit("logit"), model.refit("jump")
            gain, size = (
                jump.log_likelihood - line.log_likelihood,
                jump.coefficients()["any payment"].estimate,
            )
            verdict = "There is a jump at zero" if gain > 2 and size > 0 else "There is no clear jump at zero"
            say(
                f"\n{verdict}: a term for any payment ({size:.3f}) adds {gain:.1f} to a plain logit's log-likelihood."
            )
    rows = []
    for option, name in shown.items():
        for point in (0, 4, 11, 21, 41, 61):
            curve = (100 * bound[option, point] for bound in estimates.take_up)
            rows.append(
                row(f"Take-up of {name} at a payment of {estimates.payments[point]:.4g}, %", curve, ".1f")
            )
        if with_best:
            rows.append(
                row(f"Best offer on {name}", (bound[option] for bound in estimates.best_offer), ".4g")
            )
    for feature, interval in estimates.money_values.items():
        name = model.features[feature]
        if interval.estimate.ndim:
            rows += [
                row(f"Money value of {name} on {o}", n, ".4g")
                for o, *n in list(zip(model.options, *interval))[1:]
            ]
        elif feature != model.form.cost:
            rows.append(row(f"Money value of one unit of {name}", interval, ".4g"))
    say()
    print_table("", ["", *headers], rows)
    for note in [*estimates.notes, *([] if with_best else ["give --value to see the best offer"])]:
        say(f"Note: {note}.")
