"""`incentiva evaluate` and `incentiva campaign evaluate`."""

from __future__ import annotations

import argparse
import dataclasses
import json
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from incentiva.cli.fit import add_table_options, named_values, table_options
from incentiva.cli.text import say
from incentiva.core.errors import IncentivaError

if TYPE_CHECKING:
    from incentiva.api.campaign import Campaign
    from incentiva.evaluation.estimator import Evaluation
    from incentiva.evaluation.policies import Policy


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="what another policy would have earned, from a log of offers with their probabilities",
        description="The log has a row for each offer, with its payment, its probability and the choice.",
    )
    add = parser.add_argument
    add("log", help="a CSV, Excel, Parquet or Stata file")
    _add_policy_options(parser)
    add(
        "--value",
        action="append",
        metavar="OPTION=AMOUNT",
        help="what an option is worth to you: a number, or a column; may be repeated",
    )
    add("--reward", metavar="COLUMN", help="in place of --value: what each choice earned, before payment")
    add("--options", metavar="A,B", help="the options. A lone column of payments is the last one's")
    for name in ("choice", "payment", "probability"):
        add(f"--{name}", default=name, metavar="COLUMN", help=f"(default: {name})")
    add("--person", metavar="COLUMN", help="whose offer it was (default: person, if there is one)")
    add("--period", metavar="COLUMN", help="which offers were made together (default: batch or period)")
    add("--features", metavar="A,B", help='all the columns that offers depended on, or "" if none')
    add("--contact-cost", type=float, default=0.0, metavar="AMOUNT", help="the cost of making any offer")
    add("--where", metavar="CONDITION", help='the rows to use, such as "week <= 8"')
    add_table_options(parser, dates=True)
    parser.set_defaults(handle=_on_a_log)


def add_steps(step: Callable[[str, str], argparse.ArgumentParser]) -> None:
    parser = step("evaluate", "what another policy would have earned")
    _add_policy_options(parser)
    parser.set_defaults(step=_on_a_ledger)


def _add_policy_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add(
        "--offer",
        action="append",
        metavar="OPTION=AMOUNT",
        help='a number, or a formula such as "buy=IF(spend > 100, 10, 0)"; may be repeated for other options',
    )
    add("--offers", metavar="FILE", help="a table with a person and a payment in each row")
    add("--fit", metavar="FILE", help="the best offers under the fit.npz that `incentiva fit` wrote")
    parser.add_argument("--level", type=float, default=0.9, help="of the intervals (default: 0.9)")
    parser.add_argument("--json", action="store_true")


def _named(flag: str, texts: list[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    if not all(name.strip() and rest.strip() for name, _, rest in pairs):
        raise IncentivaError(f"{flag} must be OPTION=AMOUNT, such as buy=5")
    if len(named := {name.strip(): rest for name, _, rest in pairs}) < len(pairs):
        raise IncentivaError(f"{flag} names an option twice")
    return named


def _policy(options: argparse.Namespace) -> Policy:
    from incentiva.fitting.fit import load_fit
    from incentiva.io.files import user_path

    if options.fit:
        stored = user_path(options.fit)
        return load_fit(stored / "fit.npz" if stored.is_dir() else stored)
    return _named("--offer", options.offer) if options.offer else options.offers


def _listed(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _on_a_ledger(campaign: Campaign, options: argparse.Namespace) -> None:
    _show(campaign.evaluate(_policy(options), level=options.level), options.json)


def _on_a_log(options: argparse.Namespace) -> None:
    from incentiva.api.evaluation import evaluate

    _named("--value", options.value or [])
    same = "reward choice payment probability person period contact_cost where level dates"
    result = evaluate(
        options.log,
        _policy(options),
        values=named_values(options.value, "") if options.value else None,
        options=_listed(options.options),
        features=_listed(options.features),
        **{name: getattr(options, name) for name in same.split()},
        **table_options(options),
    )
    _show(result, options.json)


def _show(result: Evaluation, as_json: bool) -> None:
    if as_json:
        print(json.dumps(dataclasses.asdict(result) | {"difference": result.difference._asdict()}, indent=2))
        return
    # Two digits of the interval's width.
    digits = max(1 - math.floor(math.log10(result.high - result.low or 1)), 2)
    own, gap = f",.{digits}f", f"+,.{digits}f"
    difference, low, high = result.difference
    verdict = "more" if low > 0 else "less" if high < 0 else None
    say(
        f"Value net of payment, for each of {result.offers:,} offers, with {100 * result.level:g}% intervals:"
    )
    say(f"  This policy    {result.estimate:{own}} ({result.low:{own}} to {result.high:{own}})")
    say(f"  What was done  {result.actual:{own}}")
    say(f"  Difference     {difference:{gap}} ({low:{gap}} to {high:{gap}})")
    say(f"This policy would have earned {verdict}." if verdict else "The log cannot tell which is better.")
    say(f"{result.matches:,} offers were what it would have offered.")
    for note in result.notes:
        say(f"Note: {note}.")
