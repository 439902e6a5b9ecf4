"""`incentiva fit`."""

from __future__ import annotations

import argparse
import json
from typing import TypedDict

from incentiva.cli.text import say, warn
from incentiva.core.errors import IncentivaError

_COLUMNS = (
    "choice",
    "payment",
    "cost",
    "available",
    "option",
    "period",
    "probability",
    "randomised",
    "counts",
    "weights",
)
_PASSED = (
    *_COLUMNS,
    "base",
    "where",
    "model",
    "max_payment",
    "dates",
    "robust",
    "constants",
    "payment_as_cut",
)


class TableOptions(TypedDict):
    decimal: str | None
    sheet: str | None
    encoding: str | None


def add_table_options(parser: argparse.ArgumentParser, *, dates: bool = False) -> None:
    if dates:
        parser.add_argument(
            "--dates",
            choices=["day-first", "month-first"],
            help="how to read 03/04/2026, where the file leaves it open",
        )
    parser.add_argument(
        "--decimal", choices=[".", ","], help="the decimal mark, where the file leaves it open"
    )
    parser.add_argument("--sheet", help="the sheet to read, in a workbook with several")
    parser.add_argument(
        "--encoding", help="a text file's encoding, such as windows-1250, if it is not Unicode"
    )


def table_options(options: argparse.Namespace) -> TableOptions:
    return {"decimal": options.decimal, "sheet": options.sheet, "encoding": options.encoding}


def add_offer_options(parser: argparse.ArgumentParser, *, needs_value: bool) -> None:
    parser.add_argument(
        "--value",
        action="append",
        default=[],
        required=needs_value,
        metavar="OPTION=AMOUNT",
        help="what an option is worth to you: a number, or the column with each person's own; may be repeated",
    )
    parser.add_argument("--amounts", type=amounts, metavar="0,5,10", help="the only payments that exist")


def say_warning(text: str) -> None:
    """On standard output, so that it stays ahead of the figures that it is about."""
    say(f"Warning: {text}.\n")


def amounts(text: str) -> list[float]:
    return [float(amount) for amount in text.split(",")]


def named_values(texts: list[str], default_option: str) -> dict[str, float | str]:
    """What is no number names a column."""

    def read(text: str) -> float | str:
        try:
            return float(text)
        except ValueError:
            if not any(map(str.isalpha, text)):
                raise IncentivaError(
                    "--value must be OPTION=AMOUNT or OPTION=COLUMN, such as off_peak=3.50"
                ) from None
            return text

    return {option: read(text) for option, text in _pairs(texts, default_option).items()}


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    fit = commands.add_parser(
        "fit",
        help="fit a table of past choices, and show take-up, the best offer and who responds",
        description="A long table has a row for each person and option. A wide one has a row for each person, "
        "with option A's time in a column such as A_time, time.A, timeA or 'A time'.",
    )
    add = fit.add_argument
    add("table", help="past choices, in a CSV, Excel, Parquet or Stata file, also zipped")
    add("--choice", default="choice", help="the column with the chosen option, or with 1 on the chosen row")
    add("--payment", help="the column with the payment offered (default: payment)")
    add("--cost", "--price", help="the column with the price that the person pays (default: cost)")
    add(
        "--feature",
        "--features",
        "--varnames",
        action="append",
        default=[],
        help="a column that describes options (numbers) or people (numbers, text or dates); may be repeated",
    )
    add(
        "--available",
        "--avail",
        "--availability",
        help="the column that is 0 where an option was not on the menu (default: available)",
    )
    add(
        "--person",
        "--id",
        "--ids",
        "--case",
        "--chid",
        action="append",
        metavar="COLUMN[,COLUMN]",
        help="in a long table, the column or columns that name each choice situation (default: person)",
    )
    add(
        "--option",
        "--alt",
        "--alts",
        "--alternative",
        default="option",
        help="in a long table, the column with the option",
    )
    add(
        "--counts",
        "--count",
        "--freq-weights",
        "--fweight",
        "--fweights",
        metavar="COLUMN",
        help='the column that says how many people a row stands for (default: count, in a tally; "" for none)',
    )
    add(
        "--weights",
        "--weight",
        "--sample-weight",
        "--pweight",
        "--pweights",
        metavar="COLUMN",
        help="the column with sampling weights, whose scale does not matter; one called count is taken as --counts",
    )
    add(
        "--cluster",
        "--clusters",
        "--cluster-by",
        "--panel",
        "--panels",
        "--respondent",
        action="append",
        metavar="COLUMN[,COLUMN]",
        help="the column that names who made several choices; a plain logit's errors are clustered by it",
    )
    add("--robust", action="store_true", help="give a plain logit robust (sandwich) errors")
    add(
        "--no-constants",
        "--no-constant",
        "--noconstant",
        "--no-intercept",
        "--no-asc",
        dest="constants",
        action="store_false",
        help="fit a plain logit without a constant for each option, as for unlabelled options",
    )
    add(
        "--options",
        metavar="A,B=2",
        help="the options in order, with their codes in the table if those differ",
    )
    add(
        "--period",
        help='the column that says when each offer was made (default: period, batch or week; "" for none)',
    )
    add(
        "--probability",
        "--propensity",
        help="for targeted offers, the column with the probability of the offer that each person got "
        '(default: probability or propensity; "" for none)',
    )
    add(
        "--randomised",
        "--randomized",
        help="the column that marks the rows whose payment was random; only those are used "
        '(default: randomised; "" for none)',
    )
    add(
        "--base",
        "--base-alt",
        "--basealternative",
        "--reflevel",
        help="the option that constants and people's features are measured against (default: the first)",
    )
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
        "--payment-as-cut",
        action="store_true",
        help="in a plain logit with costs, give the payment the cost's weight",
    )
    add_offer_options(fit, needs_value=False)
    add(
        "--max-payment",
        type=float,
        help="the largest payment to consider (default: the largest in the table)",
    )
    add("--out", default="fit", help="the folder for fit.npz and the figures (default: fit)")
    add(
        "--coefficients",
        "--coef",
        metavar="FILE",
        help="also write the coefficients to a .csv, .tsv, .xlsx, .json or .parquet file",
    )
    add("--level", type=float, default=0.9, help="the level of the coefficients' intervals (default: 0.9)")
    add("--json", action="store_true", help="print the columns, coefficients and estimates as JSON")
    add_table_options(fit, dates=True)
    fit.set_defaults(handle=_fit)


def _pairs(texts: list[str], default_name: str | None = None) -> dict[str, str]:
    """NAME=TEXT pairs. Without an =, the name is `default_name` or the text itself."""
    split = [text.partition("=") for text in texts]
    return {
        (name if sign or not default_name else default_name).strip(): (rest if sign else name).strip()
        for name, sign, rest in split
    }


def _fit(options: argparse.Namespace) -> None:
    from incentiva.choice.worth import Worth
    from incentiva.cli.fit_output import estimates_as_data, print_estimates, print_responders, print_weights
    from incentiva.fitting.history import fit
    from incentiva.io.files import user_path
    from incentiva.io.outputs import check_output, make_folder, save
    from incentiva.io.tables.writing import TABLE_SUFFIXES, check_table_name, frame_bytes
    from incentiva.reports.responders import draw_responders
    from incentiva.reports.take_up import draw_fit

    table_file = user_path(options.coefficients) if options.coefficients else None
    if table_file:
        check_output(table_file, TABLE_SUFFIXES)
        check_table_name(table_file)
    warned: list[str] = []

    def notify(text: str) -> None:
        warned.append(text)
        if options.json:
            warn(f"Warning: {text}.")
        else:
            say_warning(text)

    model = fit(
        options.table,
        features=[name.strip() for names in options.feature for name in names.split(",")],
        value_columns=[
            value for value in named_values(options.value, " ").values() if isinstance(value, str)
        ],
        options=_pairs(options.options.split(",")) if options.options else None,
        derive=_pairs(options.set),
        person=options.person or "person",
        cluster=options.cluster,
        notify=notify,
        **{name: getattr(options, name) for name in _PASSED},
        **table_options(options),
    )
    values = named_values(options.value, model.options[-1])
    estimates, worth = (
        model.estimates(values or None, amounts=options.amounts),
        Worth.of(values, model.options),
    )
    worthwhile = worth.numbers > worth.numbers.min() if values else model.tallies.paid_people > 0
    worthwhile[list(worth.columns)] = True
    shown = {
        index: name for index, name in enumerate(model.options) if worthwhile[index] or not worthwhile.any()
    }
    folder, responders = user_path(options.out), None
    figures = {folder / "take-up.png": draw_fit(model, estimates, shown, bool(values))}
    if model.personal_features:
        responders = model.responders(
            max(reversed(shown), key=lambda option: model.tallies.paid_people[option])
        )
        figures[folder / "who-responds.png"] = draw_responders(responders)
    table = model.coefficient_table(options.level)
    files = {folder / "fit.npz": model.to_bytes()} | figures
    files |= {table_file: frame_bytes(table_file, table)} if table_file else {}
    if not options.json:
        print_weights(model, options.level)
        print_estimates(model, estimates, shown, with_best=bool(values))
        say(f"\n{model.assumes}" + " See the warning above." * bool(model.warnings))
        if responders:
            print_responders(responders)
        notes = [note for note in estimates.notes if note not in warned]
        for note in [*notes, *([] if values else ["give --value to see the best offer"])]:
            say(f"Note: {note}.")
    make_folder(folder)
    save(files)
    if options.json:
        found = {**model.to_dict(options.level), **estimates_as_data(model, estimates, shown, bool(values))}
        print(json.dumps(found | {"files": list(map(str, files))}, indent=2))
        return
    say(f"\nThe {'figures are' if len(figures) > 1 else 'figure is'} {' and '.join(map(str, figures))}.")
    if table_file:
        say(f"The coefficients are in {table_file}.")
    say(f"`incentiva score`, a principal or a scenario can start from {folder / 'fit.npz'}.")
