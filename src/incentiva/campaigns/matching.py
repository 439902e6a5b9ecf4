"""Find the offer that each row of a file is about: by its id, or by its person and batch."""

import numpy as np
import polars as pl

from incentiva.campaigns.identity import batch_key, identities, is_rounded_from, person_keys, ruined
from incentiva.campaigns.ids import are_erased, offer_numbers
from incentiva.campaigns.offering import find_batch, no_such_batch
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger, Offers
from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError
from incentiva.io.tables import Problems, Table, TableSource, read_table


def read_keyed(source: TableSource, keys: list[str], others: list[str], **reading: str | None) -> Table:
    """A table that has the `others`, and any one of the `keys`."""
    errors = []
    for key in keys:
        try:
            return read_table(source, [key, *others], **reading)
        except IncentivaError as error:
            errors.append(error)
    # An error that is not about a missing key is the telling one.
    telling = [error for key, error in zip(keys, errors) if f"no column {key!r}" not in str(error)]
    if telling:
        raise telling[0]
    other_keys = f" Rows may also be named by {' or '.join(keys[1:])}." * (len(keys) > 1)
    raise IncentivaError(
        f"{errors[0]}.{other_keys} If the first row is already an id, add a line `person` above it; "
        "if the column of ids has another name, give that with --person"
    )


def by_offer_id(ledger: Ledger, table: Table, person: str, problems: Problems) -> tuple[Ints, Offers]:
    """Each row's offer number, or 0; and those offers."""
    typed = table.text("offer_id", problems=problems)
    numbers = offer_numbers(typed)
    is_ours = (numbers > 0) & (numbers <= ledger.totals["offers"])
    named = ledger.offers(np.unique(numbers[is_ours]))
    issued = named.rows.select("id", "batch", "person")[np.searchsorted(named.numbers, numbers[is_ours])]
    is_right = ledger.ids_of(issued) == typed.filter(is_ours).str.to_lowercase()
    is_ours[is_ours] = is_right.to_numpy()
    problems.add(~is_ours, lambda row: f"{typed[row][:60]!r} is not the id of an offer in this campaign")
    if person in table:
        rows = np.flatnonzero(is_ours)
        _check_people(
            table.text(person), rows, issued["person"].filter(is_right), ledger.settings.person_ids, problems
        )
    return numbers * is_ours, named


def by_person(
    ledger: Ledger, table: Table, person: str, batch: str | None, problems: Problems, *, skip_strangers: bool
) -> tuple[Ints, Offers]:
    """As `by_offer_id`. A column `batch` says each row's batch, unless `batch` does."""
    names, numbers, parts = table.text(person, problems=problems), np.zeros(len(table), np.int64), []
    batches, unknown = _batch_names(table, batch, problems), list[int]()
    for (name,), group in (
        batches.to_frame("name").with_row_index("row").group_by("name", maintain_order=True)
    ):
        rows = group["row"].to_numpy().astype(np.int64)
        alike = ledger.frame(schema.batches, schema.batches.c.name_key == batch_key(name))["name"]
        found = find_batch(ledger, alike[0] if len(alike) == 1 else name)
        if found is None:
            if batch is not None:
                raise IncentivaError(no_such_batch(ledger, name))
            unknown.append(int(rows[0]))
            continue
        offers = ledger.matching(schema.offers.c.id, found.first_offer + np.arange(found.size))
        places = places_among(names.gather(rows), offers["person"], ledger.settings.person_ids)
        numbers[rows] = (found.first_offer + places) * (places >= 0)
        parts.append(offers[np.unique(places[places >= 0])])
        lost = rows[places < 0]
        # Such a row may be a buyer's, so it is never skipped.
        is_ruined = ruined(names.gather(lost), ledger.settings.person_ids)
        problems.add(
            lost[is_ruined],
            lambda row: f"{person} {names[row]!r} was rounded by a spreadsheet: export that column as text",
        )
        if not skip_strangers:
            problems.add(
                lost[~is_ruined],
                lambda row: (
                    f"{person} {names[row][:60]!r} is not in batch {batches[row]!r}; "
                    "--skip-strangers leaves such rows out"
                ),
            )
    problems.add(
        np.array(unknown, np.int64),
        lambda row: no_such_batch(ledger, batches[row]) if batches[row] else "batch is blank",
        "check that the column `batch` holds the names given to `offer`",
    )
    if not parts:
        return numbers, ledger.offers(numbers[:0])
    return numbers, ledger.with_outcomes(pl.concat(parts).unique("id").sort("id"))


def places_among(names: pl.Series, known: pl.Series, rule: str | None) -> Ints:
    """Where each name is in `known`, or -1. One that a spreadsheet has changed is found, if beyond doubt."""
    places = _looked_up(identities(names, "exact"), identities(known, "exact"))
    if rule != "exact" and (is_lost := places < 0).any():
        places[is_lost] = _looked_up(person_keys(names.filter(is_lost)), person_keys(known))
    return places


def _looked_up(keys: pl.Series, known: pl.Series) -> Ints:
    book = known.to_frame("key").with_row_index("place").unique("key", keep="none")
    found = keys.to_frame("key").join(book, "key", "left", maintain_order="left")
    return found["place"].cast(pl.Int64).fill_null(-1).to_numpy().copy()


def _batch_names(table: Table, batch: str | None, problems: Problems) -> pl.Series:
    if "batch" in table:
        names = table.text("batch", problems=problems)
        if batch is None:
            return names
        others = [name for name in names.unique() if name and batch_key(name) != batch_key(batch)]
        problems.add(
            names.is_in(others).to_numpy(),
            lambda row: f"batch is {names[row][:60]!r}, but --batch is {batch!r}",
        )
    elif batch is None:
        raise IncentivaError(
            f"{table.name} names people, so say which batch it is about: with --batch, or a column `batch`"
        )
    return pl.repeat(batch, len(table), dtype=pl.String, eager=True)


def _check_people(
    typed: pl.Series, rows: Ints, offered_to: pl.Series, rule: str | None, problems: Problems
) -> None:
    """A person beside another's offer id shows that the sheet's columns were sorted apart."""
    given = typed.gather(rows)
    # Beside its offer id, an id that a spreadsheet has changed is no longer in doubt.
    differs = person_keys(given) != person_keys(offered_to)
    if rule == "exact":
        differs |= offered_to.str.contains(r"\pL") & (identities(given, rule) != identities(offered_to, rule))
    differs &= (given != "") & ~are_erased(offered_to)
    pairs = zip(rows[differs.to_numpy()].tolist(), given.filter(differs), offered_to.filter(differs))
    wrong = {row: (said, true) for row, said, true in pairs if not is_rounded_from(said, true)}
    problems.add(
        np.array(list(wrong), np.int64),
        lambda row: (
            f"person is {wrong[row][0][:60]!r}, but this offer was made to {wrong[row][1]!r}; "
            "if only the offer ids can be trusted, delete the column"
        ),
    )
