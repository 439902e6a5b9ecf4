"""What a campaign's offers have brought: measured against controls where there are enough, and otherwise modelled."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.results import Results
from incentiva.campaigns.storage.ledger import Ledger, chosen
from incentiva.choice.data import People
from incentiva.choice.estimates import Interval, cautions
from incentiva.choice.knowledge import Knowledge
from incentiva.core.contracts import Floats
from incentiva.evaluation.counterfactual import Period, modelled_effects
from incentiva.evaluation.experiment import carries_over, over_lasting_controls, over_passing_controls
from incentiva.evaluation.sequences import reach_in_errors
from incentiva.principals.population.learner import PopulationPrincipal

LEVEL = 0.9
Basis = Literal["measured", "modelled"]
_MOST_PERIODS, _FEWEST_IN_A_PERIOD = 12, 200
# People × options in the model's sample of past offers.
_SAMPLE_CELLS, _FEWEST_SAMPLED = 6_000, 25
# With fewer later offers to the same people than this share, little can have been brought forward.
_FEW_REPEATS = 0.02


class Effects(NamedTuple):
    """Totals over the `counted` offers. What cannot be told is None."""

    basis: Basis
    counted: Results
    actions: Interval | None = None
    profit: Interval | None = None
    paid_anyway: Interval | None = None
    notes: tuple[str, ...] = ()


def actions_of(ledger: Ledger, results: Results) -> list[int]:
    """The options that the campaign wants taken: those that it pays for, or else all but those worth least."""
    settings = ledger.settings
    if settings.payable:
        return settings.payable
    values = np.array(settings.values or [np.nan] * len(settings.options))
    if settings.values is None or settings.personal_options:
        seen = results.rows.filter(pl.col("choice") >= 0).group_by("choice").agg(pl.col("worth").mean())
        values = np.full(len(values), np.nan)
        values[seen["choice"].to_numpy()] = seen["worth"].to_numpy()
    better = np.flatnonzero(values > np.nanmin(values, initial=np.inf)).tolist()
    return better or settings.personal_options or list(range(1, len(values)))


def notes_on_erasure(results: Results) -> list[str]:
    if not (erased := are_erased(results.rows["person"]).sum()):
        return []
    return [
        f"{erased:,} offers were to people who are now erased. Each counts as a person of its own, so the ranges "
        "are too narrow if many of them had several."
    ]


def errors_reached(ledger: Ledger, offers: int) -> float:
    return reach_in_errors(offers, ledger.settings.horizon, ledger.settings.control_share, LEVEL)


def spend_on(results: Results) -> float:
    return float(results.rows["owed"].sum()) + float(results.rows["contact"].sum())


def measured(ledger: Ledger, counted: Results, actions: list[int]) -> Effects | None:
    """None without enough controls."""
    rows = counted.rows
    if not rows["control"].any():
        return None
    if not rows["choice"].is_in(actions).any():  # With no spread at all, the range would be from 0 to 0.
        return Effects("measured", counted, notes=("Nobody has acted yet, with an offer or without.",))
    would_be_paid = _would_be_paid(ledger, counted)
    measures = np.array(
        [
            rows["choice"].is_in(actions),
            rows["worth"] - rows["owed"] - rows["contact"],
            rows["owed"] if would_be_paid is None else would_be_paid,
        ],
        float,
    )
    who, control, lasts = (rows[name].to_numpy() for name in ("who", "control", "control_lasts"))
    errors, notes = errors_reached(ledger, len(rows)), []
    whole = at_once = over_lasting_controls(measures[:, lasts], who[lasts], control[lasts])
    is_used = lasts & bool(whole)
    if passing := over_passing_controls(measures[:, ~lasts], who[~lasts], control[~lasts]):
        drawn_anew = f"For the first {np.sum(~lasts):,} offers, controls were drawn anew for each offer"
        if carries_over(measures[0, ~lasts], who[~lasts], control[~lasts], errors):
            notes.append(
                f"{drawn_anew}. They show that an offer changes what the same person does later, as when purchases "
                "are brought forward, but not by how much in all. So those offers are left out."
            )
        else:
            at_once, whole = (whole.plus(each) if whole else each for each in passing)
            is_used |= ~lasts
            if _share_of_last_offers(counted.take(~lasts)) < 1 - _FEW_REPEATS:
                notes.append(
                    f"{drawn_anew}, so the estimates are too high if purchases are only brought forward. "
                    "The ranges are wider, to allow for that."
                )
    if not (whole and at_once):
        return Effects("measured", counted, notes=tuple(notes)) if notes else None
    estimates, (_, lows, highs) = at_once.totals, whole.interval(errors)
    extra, profit, bought = map(
        Interval, estimates, np.minimum(lows, estimates), np.maximum(highs, estimates)
    )
    counted, anyway = counted.take(is_used), None
    if would_be_paid is not None:
        paid = float(counted.rows["owed"].sum())
        anyway = Interval(*np.clip(paid - np.array([bought.estimate, bought.high, bought.low]), 0, paid))
    return Effects("measured", counted, extra, profit, anyway, tuple(notes))


def modelled(ledger: Ledger, counted: Results, actions: list[int], model: PopulationPrincipal) -> Effects:
    knowledge, belief = model.belief()
    if reasons := cautions(knowledge.tallies, knows_cost=knowledge.evidence.cost >= 0):
        return Effects("modelled", counted, notes=(f"The model cannot tell: {reasons[0]}.",))
    if not (periods := _periods(ledger, counted, knowledge)):
        return Effects("modelled", counted)
    draws, errors = modelled_effects(belief, periods, actions), errors_reached(ledger, len(counted.rows))
    extra, worth, share = (each.mean() + np.array([0, -errors, errors]) * each.std(ddof=1) for each in draws)
    notes = []
    if (surely_kept := _share_of_last_offers(counted)) < 1 - _FEW_REPEATS:
        # Without controls, what any offer but a person's last one brought may have been taken from a later one.
        extra[1], worth[1] = (min(each[1], each[1] * surely_kept) for each in (extra, worth))
        share[2] = max(share[2], 1 - (1 - share[2]) * surely_kept)
        notes.append(
            "The same people get several offers, and the model cannot see whether they only act sooner than they "
            "would have. The estimates assume not, and the ranges allow for it."
        )
    anyway = share.clip(0, 1) * float(counted.rows["owed"].sum())
    return Effects(
        "modelled",
        counted,
        Interval(*extra),
        Interval(*worth - spend_on(counted)),
        Interval(*anyway),
        tuple(notes),
    )


def _share_of_last_offers(results: Results) -> float:
    """Of the money offered, the share in offers after which the person had no other."""
    offered, is_last = results.rows["largest"], results.rows["who"].is_last_distinct()
    return float(offered.filter(is_last).sum()) / float(offered.sum()) if offered.sum() else 1.0


def _would_be_paid(ledger: Ledger, counted: Results) -> Floats | None:
    """What each is owed or, for a control, would be owed for the same choice. None if that is not known."""
    rows, settings = counted.rows, ledger.settings
    control, choices, cohorts = (rows[name].to_numpy() for name in ("control", "choice", "cohort"))
    if not (withheld := rows["withheld"].filter(control)).has_nulls():
        payments = ledger.amounts(withheld).clip(0) / UNIT
    elif not (settings.has_cells or settings.percents):
        # Payments did not depend on who someone was, so a control stands for its cohort's average.
        sums = np.column_stack([np.bincount(cohorts, column) for column in counted.payments.T])
        payments = (sums / np.bincount(cohorts, ~control).clip(1)[:, None])[cohorts[control]]
    else:
        return None
    # Caps and the budget cut real offers, and never these.
    real, imagined = (
        each.sum(axis=1).mean() if len(each) else 0 for each in (counted.payments[~control], payments)
    )
    amounts = rows["owed"].to_numpy().copy()
    amounts[control] = chosen(payments, choices[control]) * (real / imagined if imagined else 1)
    return amounts


def _periods(ledger: Ledger, counted: Results, knowledge: Knowledge) -> list[Period]:
    rows, arms = counted.rows.select("id", "cohort", "person", "choice"), counted.payments.shape[1]
    if not len(rows):
        return []
    count, cohorts = min(len(rows) // _FEWEST_IN_A_PERIOD or 1, _MOST_PERIODS), rows["cohort"].to_numpy()
    cuts = np.unique(np.searchsorted(cohorts, cohorts[np.arange(count) * len(rows) // count]))
    rng = np.random.default_rng(0)
    periods = []
    for start, stop in zip(cuts, [*cuts[1:], len(rows)]):
        period = rows[int(start) : int(stop)]
        size = min(max(_SAMPLE_CELLS // arms // len(cuts), _FEWEST_SAMPLED), len(period))
        some = period[np.sort(rng.choice(len(period), size, replace=False))]
        if len(numbers := some["id"].filter(~are_erased(some["person"])).to_numpy()):
            offers, taken = ledger.offers(numbers), np.bincount(period["choice"], minlength=arms)
            people = _as_they_were(knowledge, ledger.people(offers))
            periods.append(Period(people, offers.payments.clip(0) / UNIT, taken.astype(float)))
    return periods


def _as_they_were(knowledge: Knowledge, people: People) -> People:
    """Prepared, with their dates counted back from their own day."""
    unseen = np.where(np.isnan(knowledge.today), np.nan, -np.inf)
    then = knowledge._replace(today=unseen).prepared(people)[1]
    return knowledge._replace(today=np.where(np.isinf(then), knowledge.today, then)).prepared(people)[0]
