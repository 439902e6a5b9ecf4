"""Offers, take-up and money by group."""

from dataclasses import asdict, dataclass
from decimal import Decimal

import numpy as np
import polars as pl
from scipy.special import stdtrit

from incentiva.campaigns import effects
from incentiva.campaigns.audit_groups import by_ledger, by_table
from incentiva.campaigns.money import UNIT, to_decimal
from incentiva.campaigns.results import Results, results_of
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.summary import Range
from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import whole
from incentiva.evaluation.experiment import FEWEST_PEOPLE
from incentiva.io.tables import Table

MOST_GROUPS = 12
_RANGES = ("take_up", "lift")


@dataclass(frozen=True)
class Group:
    """Ranges are at 90%. A figure is None where it cannot be told."""

    group: str
    people: int
    #: With those of nothing, and those to controls.
    offers: int
    controls: int
    #: Of the offers to people who are no controls: the share with a payment, and the mean of the largest payment.
    share_offered: float | None
    mean_offer: float | None
    #: The offers that `take_up` rests on: known outcomes in complete cohorts, controls aside.
    outcomes: int
    take_up: Range | None
    #: Extra actions for each offer, against the group's own controls.
    lift: Range | None
    paid: Decimal
    share_of_paid: float | None


@dataclass(frozen=True)
class Audit:
    by: str
    groups: list[Group]
    everyone: Group
    #: The options that count as take-up.
    actions: list[str]
    #: People with offers whom the table of people lacks, and people in it who have had none.
    not_in_table: int
    not_in_campaign: int
    notes: list[str]

    def as_dict(self) -> dict[str, object]:
        return asdict(self)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each group, with three columns for each range."""
        rows: list[dict[str, object]] = []
        for group in self.groups:
            rows.append({})
            for name, figure in asdict(group).items():
                if name in _RANGES:
                    ends = {name: "estimate", f"{name}_low": "low", f"{name}_high": "high"}
                    rows[-1] |= {column: figure and figure[end] for column, end in ends.items()}
                else:
                    rows[-1][name] = figure
        return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def audit(
    ledger: Ledger,
    by: str,
    people: Table | None = None,
    *,
    person: str = "person",
    dates: str | None = None,
    groups: int = MOST_GROUPS,
    results: Results | None = None,
) -> Audit:
    """`by` is a feature, "batch", or a column of `people`. `results` are the ledger's, if they are at hand."""
    most = whole("groups", groups, 2, 200)
    if not ledger.totals["offers"]:
        raise IncentivaError("there is nothing to audit: no offers have been made")
    results = results_of(ledger) if results is None else results
    rows, actions = results.rows, effects.actions_of(ledger, results)
    if people is None:
        grouping = by_ledger(ledger, rows, by, most)
    else:
        grouping = by_table(ledger, rows, by, most, people, person, dates)
    units = np.rint(rows["owed"].to_numpy() * UNIT).astype(np.int64) - ledger.claims_on(rows["id"].to_numpy())
    (labels, places), notes = grouping.groups, [*grouping.notes, *effects.notes_on_erasure(results)]
    results = results._replace(rows=rows.drop("person").with_columns(paid=units))
    found = [
        _group(ledger, labels[place], results.take(places == place), actions)
        for place in np.flatnonzero(grouping.groups.sizes)
    ]
    everyone = _group(ledger, "everyone", results, actions)
    if grouping.not_in_table or grouping.not_in_campaign:
        notes.append(
            f"People with offers who are not in the table: {grouping.not_in_table:,}. "
            f"People in the table who have had no offer: {grouping.not_in_campaign:,}."
        )
    if left_out := len(rows) - int(rows["counts"].sum()):
        notes.append(
            f"Take-up and lift leave out {left_out:,} offers whose outcomes or batches are not complete."
        )
    if sum(group.people for group in found) > everyone.people:
        notes.append("Some people are in several groups, since each offer counts where it fell at the time.")
    if everyone.controls and not all(group.lift for group in found):
        notes.append(
            f"A lift takes {FEWEST_PEOPLE} controls and as many other people, with complete outcomes."
        )
    names = [ledger.settings.options[option] for option in actions]
    return Audit(by, found, everyone, names, grouping.not_in_table, grouping.not_in_campaign, notes)


def _group(ledger: Ledger, label: str, results: Results, actions: list[int]) -> Group:
    rows, counted = results.rows, results.take(results.rows["counts"])
    offered = rows["largest"].filter(~rows["control"]).to_numpy()
    known = counted.rows.select("who", "choice", "control").filter(~pl.col("control"))
    measured, lift, paid = effects.measured(ledger, counted, actions), None, int(rows["paid"].sum())
    if measured and measured.actions:
        offers = int((~measured.counted.rows["control"]).sum())
        estimate, low, high = (float(each / offers) for each in measured.actions)
        lift = Range(estimate=estimate, low=low, high=high)
    return Group(
        label,
        people=rows["who"].n_unique(),
        offers=len(rows),
        controls=rows["who"].filter(rows["control"]).n_unique(),
        share_offered=float(np.mean(offered > 0)) if len(offered) else None,
        mean_offer=float(offered.mean()) if len(offered) else None,
        outcomes=len(known),
        take_up=take_up(known["choice"].is_in(actions).to_numpy(), known["who"].to_numpy()),
        lift=lift,
        paid=to_decimal(paid, ledger.settings.step),
        share_of_paid=paid / ledger.totals["paid"] if ledger.totals["paid"] else None,
    )


def take_up(acted: np.ndarray, people: Ints) -> Range | None:
    """Wilson's interval, for as many independent offers as would vary as much as these people's totals do."""
    if not len(acted):
        return None
    share, sizes = float(acted.mean()), np.bincount(people)
    count, variance = (
        np.count_nonzero(sizes),
        np.sum(np.bincount(people, acted - share) ** 2) / len(acted) ** 2,
    )
    if count == 1:
        return Range(estimate=share, low=0.0, high=1.0)
    # Where all did the same, nothing shows that a person's second offer adds to the first.
    size = min(share * (1 - share) / variance, len(acted)) if variance > 1e-20 else count
    pull = float(stdtrit(count - 1, (1 + effects.LEVEL) / 2)) ** 2 / size
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = np.clip((share + pull / 2 + np.array([-reach, reach])) / (1 + pull), 0, 1).tolist()
    return Range(estimate=share, low=min(low, share), high=max(high, share))
