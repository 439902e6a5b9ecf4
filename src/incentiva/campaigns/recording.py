"""Record outcomes, correct them, and close batches."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from incentiva.campaigns.identity import identities, is_rounded_from, person_keys
from incentiva.campaigns.ids import offer_numbers
from incentiva.campaigns.learning import learn
from incentiva.campaigns.money import to_decimal, total
from incentiva.campaigns.offering import committed_to, find_batch, offers_to
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger, Offers, now
from incentiva.campaigns.suspects import suspect_rewards
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of, suggestion
from incentiva.core.validation import MAX_MAGNITUDE, number
from incentiva.io.tables import Problems, Table


@dataclass(frozen=True)
class Recorded:
    """How many outcomes were new, corrected or already known, and how many rows had no choice yet.

    `notes` names the rewards that look like slips. They are recorded all the same.
    """

    new: int
    corrected: int
    repeated: int
    blank: int
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Closed:
    """How many silent people were recorded, and whether a reward of 0 had to be assumed for them."""

    silent: int
    assumed_zero: bool


def record_outcomes(ledger: Ledger, whole_table: Table, *, correct: bool, note: str | None) -> Recorded:
    settings = ledger.settings
    # A sheet of offers may come back with only some choices filled in.
    table = whole_table.take((whole_table.text("choice") != "").to_numpy())
    if not len(table):
        raise IncentivaError(f"{table.name} has no outcomes: its column `choice` is empty")
    problems = Problems(table)
    typed = table.text("offer_id", problems=problems)
    numbers = offer_numbers(typed)
    is_ours = (numbers > 0) & (numbers <= ledger.totals["offers"])
    named = ledger.offers(np.unique(numbers[is_ours]))
    issued = named.rows.select("id", "batch", "person")[np.searchsorted(named.numbers, numbers[is_ours])]
    is_right = ledger.ids_of(issued) == typed.filter(is_ours).str.to_lowercase()
    is_ours[is_ours] = is_right.to_numpy()
    problems.add(~is_ours, lambda row: f"{typed[row][:60]!r} is not the id of an offer in this campaign")
    if "person" in table:
        _check_people(
            table, np.flatnonzero(is_ours), issued["person"].filter(is_right), settings.person_ids, problems
        )
    choices, rewards = table.codes("choice", settings.options, problems=problems), np.full(len(table), np.nan)
    if settings.values is None:
        table.require(["reward"])
        rewards = table.numbers("reward", problems=problems)
        problems.add(np.abs(rewards) > MAX_MAGNITUDE, "the reward is too large")

    rows = np.flatnonzero(is_ours & (choices >= 0) & (np.isfinite(rewards) | (settings.values is not None)))
    distinct, firsts, which = np.unique(numbers[rows], return_index=True, return_inverse=True)
    twins = np.zeros(len(table), np.int64)
    twins[rows] = rows[firsts][which]
    problems.add(
        rows[_differ(choices[rows], rewards[rows], choices[twins[rows]], rewards[twins[rows]])],
        lambda row: f"offer {typed[row]} has another outcome in {table.place(twins[row])}",
    )
    rows, offers = rows[firsts], named.take(np.searchsorted(named.numbers, distinct))
    problems.add(
        rows[offers.cost(choices[rows]) < 0],
        lambda row: f"{settings.options[choices[row]]!r} was not on this menu",
    )
    is_new = offers.choices < 0
    conflicts = ~is_new & _differ(choices[rows], rewards[rows], offers.choices, offers.rewards)
    if not correct:
        before = dict(
            zip(rows[conflicts].tolist(), zip(offers.choices[conflicts], offers.rewards[conflicts]))
        )
        problems.add(
            rows[conflicts],
            lambda row: (
                f"offer {typed[row]} is already recorded as {settings.options[before[row][0]]!r}"
                + ("" if np.isnan(before[row][1]) else f" with reward {before[row][1]:g}")
                + "; to change that, record it with --correct"
            ),
        )
    problems.raise_if_any()
    changed = is_new | conflicts
    kinds = np.where(conflicts[changed], "corrected", "recorded")
    rows, offers, notes = rows[changed], offers.take(changed), []
    if settings.values is None and len(rows):
        notes = suspect_rewards(
            ledger, offers.numbers, choices[rows], rewards[rows], lambda each: table.place(rows[each])
        )
    if touched := _append(ledger, offers, choices[rows], rewards[rows], kinds, note):
        learn(ledger, touched, has_changes=True, has_corrections=bool(conflicts.any()))
    counts = int(is_new.sum()), int(conflicts.sum()), int((~changed).sum()), len(whole_table) - len(table)
    return Recorded(*counts, tuple(notes))


def _check_people(
    table: Table, rows: Ints, offered_to: pl.Series, rule: str | None, problems: Problems
) -> None:
    """A person beside another's offer id shows that the sheet's columns were sorted apart."""
    given = table.text("person").gather(rows)
    # Beside its offer id, an id that a spreadsheet has changed is no longer in doubt.
    differs = person_keys(given) != person_keys(offered_to)
    if rule == "exact":
        differs |= offered_to.str.contains(r"\pL") & (identities(given, rule) != identities(offered_to, rule))
    differs &= given != ""
    pairs = zip(rows[differs.to_numpy()].tolist(), given.filter(differs), offered_to.filter(differs))
    wrong = {row: (said, true) for row, said, true in pairs if not is_rounded_from(said, true)}
    problems.add(
        np.array(list(wrong), np.int64),
        lambda row: (
            f"person is {wrong[row][0][:60]!r}, but this offer was made to {wrong[row][1]!r}; "
            "if only the offer ids can be trusted, delete the column"
        ),
    )


def _differ(choices: Ints, rewards: Floats, other_choices: Ints, other_rewards: Floats) -> np.ndarray:
    # Excel keeps 15 digits, so a reward that went through it may come back a little changed.
    return (choices != other_choices) | ~np.isclose(
        rewards, other_rewards, rtol=1e-13, atol=0, equal_nan=True
    )


def close_batch(
    ledger: Ledger,
    name: str,
    choice: str | None,
    reward: float | None,
    *,
    missing_at_random: bool,
    correct: bool,
) -> Closed:
    options, batch = ledger.settings.options, find_batch(ledger, name)
    if batch is None:
        recent = ledger.frame(schema.batches, schema.batches.c.id > ledger.totals["batches"] - 20)[
            "name"
        ].to_list()
        raise IncentivaError(f"there is no batch {name!r}{suggestion(name, recent)}")
    if reward is not None and (choice is None or ledger.settings.values is not None):
        raise IncentivaError("a reward goes with a choice, in a campaign without `values`")
    option = UNKNOWN if choice is None else options.index(one_of("option", choice, options))
    offers = ledger.offers_of(batch)
    is_silent = offers.choices == OPEN if choice is None else offers.choices < 0
    if choice is not None:
        differs = (offers.choices != option) | (reward is not None and offers.rewards != reward)
        revised = offers.by_closing & (offers.choices >= 0) & differs
        if revised.any() and not correct:
            raise IncentivaError(
                f"batch {name!r} was already closed with another choice or reward, for {revised.sum():,} people; "
                "to change that, close it with --correct"
            )
        is_silent |= revised
    silent = offers.take(is_silent)
    # Without any reward for their option, the principal could not tell whether paying beats it.
    lacks_reward = choice is not None and reward is None and ledger.settings.values is None
    assumed_zero = lacks_reward and bool(is_silent.any()) and not ledger.has_reward_for(option)
    if assumed_zero:
        reward = 0.0
    choices = np.full(len(silent.choices), option)
    if (missing := silent.cost(choices) < 0).any():
        raise IncentivaError(
            f"{options[option]!r} was not on the menu of {missing.sum():,} of the silent people, such as "
            f"{silent.rows['person'][int(missing.argmax())]!r}: record their outcomes first, or close without a choice"
        )
    rewards = np.full(len(choices), np.nan if reward is None else number("reward", reward))
    _append(ledger, silent, choices, rewards, np.full(len(choices), "closed"), None)
    cohort = int(offers.rows["cohort"][0])
    if missing_at_random:
        ledger.update(schema.batches, batch.id, missing_at_random=True)
    learn(ledger, [cohort], has_changes=len(choices) > 0, has_corrections=bool((silent.choices >= 0).any()))
    return Closed(len(choices), assumed_zero)


def _append(
    ledger: Ledger, offers: Offers, choices: Ints, rewards: Floats, kinds: np.ndarray, note: str | None
) -> list[int]:
    """Give these offers new outcomes, and return their cohorts."""
    if not len(choices):
        return []
    extra = offers.cost(choices) - offers.cost(offers.choices)
    _check_means(ledger, offers, extra - offers.exposure())
    rows = {
        "id": ledger.totals["outcomes"] + 1 + np.arange(len(choices)),
        "offer": offers.numbers,
        "choice": choices,
    }
    history = pl.DataFrame(rows | {"reward": pl.Series(rewards, nan_to_null=True), "kind": kinds})
    ledger.insert(schema.outcomes, history.with_columns(note=pl.lit(note, pl.String), time=pl.lit(now())))
    answered, unknown = 1 * (offers.choices == OPEN), 1 * (choices == UNKNOWN) - (offers.choices == UNKNOWN)
    ledger.add_to_totals(
        outcomes=len(choices),
        paid=total(extra),
        reserved=-total(offers.exposure()),
        open=-answered.sum(),
        unknown=unknown.sum(),
    )
    changes = (
        offers.rows.select("cohort", answered=pl.Series(answered), unknown=pl.Series(unknown))
        .group_by("cohort")
        .sum()
    )
    columns = schema.cohorts.c
    for cohort, fewer_open, more_unknown in changes.sort("cohort").iter_rows():
        ledger.update(
            schema.cohorts, cohort, open=columns.open - fewer_open, unknown=columns.unknown + more_unknown
        )
    settled = ledger.matching(columns.id, np.sort(changes["cohort"].to_numpy())).drop_nulls("rank")
    ledger.add_to_totals(
        learned=-int(changes.join(settled, left_on="cohort", right_on="id")["unknown"].sum())
    )
    return sorted(changes["cohort"].to_list())


def _check_means(ledger: Ledger, offers: Offers, extra: Ints) -> None:
    """A late or corrected outcome may claim money that was freed, and has been promised again since."""
    settings, uncommitted = ledger.settings, ledger.uncommitted
    if uncommitted is not None and total(extra) > uncommitted:
        raise IncentivaError(
            f"these outcomes would take the campaign {to_decimal(total(extra) - uncommitted, settings.step)} over "
            "its budget. Raise it with `incentiva campaign budget`, and record them again"
        )
    if settings.person_cap is not None and (extra > 0).any():
        claims = (
            offers.rows.select("person", extra=pl.Series(extra))
            .group_by(identity=identities(offers.rows["person"], settings.person_ids))
            .agg(pl.col("person").first(), pl.col("extra").sum())
            .filter(pl.col("extra") > 0)
        )
        committed = committed_to(offers_to(ledger, claims["person"]), claims["person"], settings.person_ids)
        over = committed + claims["extra"].to_numpy() > settings.person_cap
        if over.any():
            raise IncentivaError(
                f"these outcomes would take {over.sum():,} people over person_cap "
                f"({to_decimal(settings.person_cap, settings.step)}), counting their open offers: "
                f"{', '.join(claims['person'].filter(over).sort().head(20))}. Raise it with `incentiva campaign cap`"
            )
