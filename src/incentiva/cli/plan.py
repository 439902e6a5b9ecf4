"""`incentiva plan`."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING

from incentiva.cli.fit import add_offer_options, add_table_options, amounts, named_values, table_options
from incentiva.cli.text import say, warn
from incentiva.core.errors import IncentivaError

if TYPE_CHECKING:
    from incentiva.evaluation.planning import LaunchPlan, Prospect

_TERMS = [
    "offers_each",
    "budget",
    "budgets",
    "amounts",
    "step",
    "contact_cost",
    "control_share",
    "correlation",
    "power",
]


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    plan = commands.add_parser(
        "plan",
        help="before launch: the profit at each budget, and the people and controls needed to show an effect",
        description="Give a fit, or state the take-up: incentiva plan --take-up 0=10%,5=14% --value 30 --people 20000",
    )
    add = plan.add_argument
    add("fit", nargs="?", help="the fit.npz that `incentiva fit` wrote, or its folder")
    add("list", nargs="?", help="a table of the people (default: people like those in the fit)")
    add(
        "--take-up",
        action="append",
        metavar="0=10%,5=14%",
        help="without a fit: the share who act at each amount",
    )
    add("--people", type=int, help="how many there are (default: as many as the list or the fit has)")
    add_offer_options(plan, needs_value=True)
    add(
        "--offers-each", type=int, default=1, metavar="N", help="how often each person is listed (default: 1)"
    )
    add("--budget", type=float, help="the one that you have in mind (default: the most worth spending)")
    add("--budgets", type=amounts, metavar="A,B", help="those to compare it with")
    add("--step", type=float, help="payments are multiples of this, such as 0.01")
    add("--payable", metavar="A,B", help="the options that may be paid (default: those paid in the fit)")
    add("--contact-cost", type=float, default=0.0, help="the cost of sending an offer (default: 0)")
    add(
        "--control-share",
        type=share,
        help="the share who never get an offer (default: the least that is enough)",
    )
    add("--correlation", type=float, help="between two outcomes of one person (default: 0.3)")
    add(
        "--power",
        type=share,
        default=0.8,
        help="the chance of showing an effect that you want (default: 0.8)",
    )
    add("--json", action="store_true")
    add("--out", help="also write both tables to a .csv, .xlsx, .json or .parquet file")
    add_table_options(plan, dates=True)
    plan.set_defaults(handle=_plan)


def share(text: str) -> float:
    return float(text.strip()[:-1]) / 100 if text.strip().endswith("%") else float(text)


def _take_up(text: str) -> dict[float, float]:
    try:
        pairs = [
            (float(amount), share(rate)) for amount, rate in (pair.split("=") for pair in text.split(","))
        ]
    except ValueError:
        raise IncentivaError(
            f"--take-up must be AMOUNT=SHARE pairs, such as 0=10%,5=14%, not {text!r}"
        ) from None
    if len(dict(pairs)) < len(pairs):
        raise IncentivaError(f"--take-up has an amount twice: {text!r}")
    return dict(pairs)


def _plan(options: argparse.Namespace) -> None:
    from incentiva.api.planning import plan
    from incentiva.fitting.fit import load_fit
    from incentiva.io.files import user_path
    from incentiva.io.outputs import check_output, save
    from incentiva.io.tables.writing import TABLE_SUFFIXES, check_table_name, frame_bytes

    if out := options.out and user_path(options.out):
        check_output(out, TABLE_SUFFIXES)
        check_table_name(out)
    if options.list and options.people is not None:
        raise IncentivaError("give a list of people or --people, but not both")
    stored = options.fit and user_path(options.fit)
    fit = load_fit(stored / "fit.npz" if stored.is_dir() else stored) if stored else None
    values = named_values(options.value, fit.options[-1] if fit else "act")
    worth = next(iter(values.values()))
    if fit is None and (len(values) > 1 or isinstance(worth, str)):
        raise IncentivaError("without a fit, --value is one number: what an action is worth to you")
    made = plan(
        fit,
        options.list or options.people,
        values=values if fit else float(worth),
        take_up=None if options.take_up is None else _take_up(",".join(options.take_up)),
        payable=options.payable.split(",") if options.payable else None,
        dates=options.dates,
        **table_options(options),
        **{name: getattr(options, name) for name in _TERMS},
    )
    if out:
        save({out: frame_bytes(out, made.table)}, warn)
    if options.json:
        say(json.dumps(made.to_dict()))
        return
    _print(made)
    if out:
        say(f"\nWrote the tables to {out}.")


def _print(plan: LaunchPlan) -> None:
    from incentiva.cli.terminal import print_table
    from incentiva.evaluation.planning import amount, chance

    def proof(row: Prospect) -> list[str]:
        return [chance(row.power), f"{row.people_needed:,}" if row.people_needed else "-"]

    say("\n".join([*plan.answer, *plan.notes]))
    of_proof = ["Chance to show it", f"People for {plan.power:.0%}"]
    if plan.most_worth_spending:
        ranges = "" if plan.chosen.spend.low is None else f". Ranges are at {plan.level:.0%}"
        say()
        print_table(
            f"At each budget, with {100 * plan.chosen.control_share:g}% as controls{ranges}",
            ["Budget", "Spend", "Extra profit", "Extra actions", "Get an offer", *of_proof],
            [
                [
                    *(amount(row.budget or 0), amount(row.spend.estimate), str(row.extra_profit)),
                    *(str(row.extra_actions), f"{row.offered_share:.0%}", *proof(row)),
                ]
                for row in plan.by_budget
            ],
            text_columns=0,
        )
        say()
        print_table(
            "At each control share",
            ["Controls", "Profit given up", *of_proof],
            [
                [f"{100 * row.control_share:g}%", amount(row.profit_given_up), *proof(row)]
                for row in plan.by_control_share
            ],
            text_columns=0,
        )
    if plan.least_lift:
        say(
            f"\nThe least rise in take-up that this campaign would show is {100 * plan.least_lift:.2g} points."
        )
    say("\nIt assumes:\n" + "\n".join(f"- {each}" for each in plan.assumptions))
