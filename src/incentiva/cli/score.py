"""`incentiva score`."""

from __future__ import annotations

import argparse

from incentiva.cli.fit import add_offer_options, add_table_options, named_values, say_warning, table_options
from incentiva.cli.text import say


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    score = commands.add_parser(
        "score",
        help="give each person on a list the best offer under a fit",
        description="The list has the columns that were fitted, and needs no choices or payments.",
    )
    add = score.add_argument
    add("fit", help="the fit.npz that `incentiva fit` wrote, or its folder")
    add("people", help="the people, in a CSV, Excel, Parquet or Stata file, also zipped")
    add_offer_options(score, needs_value=True)
    add("--step", type=float, default=None, help="payments are multiples of this, such as 0.01")
    add("--payable", metavar="A,B", help="the options that may be paid (default: those paid in the fit)")
    add(
        "--id",
        help="the column or columns that name each person (default: person, id, or one such as customer_id)",
    )
    add("--out", default="scored.csv", help="a .csv, .tsv or .xlsx file (default: scored.csv)")
    add_table_options(score, dates=True)
    score.set_defaults(handle=_score)


def _score(options: argparse.Namespace) -> None:
    import polars as pl

    from incentiva.fitting.fit import load_fit
    from incentiva.fitting.layouts import key_columns
    from incentiva.fitting.lists import listed_uses
    from incentiva.io.files import user_path
    from incentiva.io.outputs import check_output, save
    from incentiva.io.tables.writing import TABLE_SUFFIXES, check_table_name, frame_bytes
    from incentiva.reports.scores import person_ids, score_columns

    out, stored = user_path(options.out), user_path(options.fit)
    check_output(out, TABLE_SUFFIXES)
    check_table_name(out)
    fit = load_fit(stored / "fit.npz" if stored.is_dir() else stored, notify=say_warning)
    values = named_values(options.value, fit.options[-1])
    payable = options.payable.split(",") if options.payable else None
    layout = fit.open_list(options.people, (), {"dates": options.dates, **table_options(options)})
    menus = fit.read_menus(layout)
    keys = key_columns(layout.source.table, options.id or fit.schema.person)
    ids = pl.DataFrame(
        [person_ids(fit, layout, menus.rows, key) for key in (keys if keys[1:] else [options.id])]
    )
    best = fit.score(layout, menus, values, options.amounts, options.step, payable)
    save(
        {
            out: frame_bytes(
                out, pl.DataFrame(ids.to_dict() | score_columns(best, fit.options, fit.payable(payable)))
            )
        }
    )
    say("Columns")
    for line in listed_uses(fit, layout, values, ids.columns).lines():
        say(f"  {line}")
    say(f"\nWrote the best offers for {len(ids):,} people to {out}, named by {' and '.join(ids.columns)}.")
    say(
        f"{best.payments.any(axis=1).sum():,} get an offer. Expected payments are "
        f"{(best.payments * best.take_up).sum():,.2f}, and the expected gain after them is {best.gain.sum():,.2f}."
    )
    say("The gain is the model's own forecast for the offers that it likes best, so it tends to be too high.")
    say(best.assumes)
