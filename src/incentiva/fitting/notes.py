"""What a table of past choices cannot show, although the flexible model fits it."""

from collections.abc import Iterator, Sequence

import numpy as np

from incentiva.choice.data import Choices

_SAMPLE = 20_000
# With more levels than one for this many people, each level could hold one choice by chance.
_PEOPLE_TO_A_LEVEL = 15


def giveaways(choices: Choices, names: Sequence[str]) -> Iterator[str]:
    """Features that alone tell the choice."""
    people, chosen = choices.people.described(), choices.counts.argmax(axis=1)
    for place, (name, column, varies) in enumerate(zip(names, people.columns, people.varies())):
        if varies:
            cells = people.features[:, :, place]
            gaps = (cells[np.arange(people.size), chosen, None] - cells)[
                people.available & (choices.counts == 0)
            ]
            tells = bool(np.all(gaps > 0) or np.all(gaps < 0))
        elif column.codes is not None:
            pairs = np.unique(column.codes * choices.counts.shape[1] + chosen)
            levels = len(np.unique(column.codes))
            tells = len(pairs) == levels <= len(chosen) / _PEOPLE_TO_A_LEVEL
        else:
            groups = [column.numbers[chosen == option] for option in np.unique(chosen)]
            spans = np.array([(numbers.min(), numbers.max()) for numbers in groups])
            spans = spans[spans[:, 0].argsort()]
            tells = bool(np.all(spans[:-1, 1] < spans[1:, 0]))
        if tells:
            yield (
                f"the choices are perfectly predicted by {name}, so these figures lean on the prior: "
                "if it was recorded after the choice, leave it out"
            )


def collinear(choices: Choices, names: Sequence[str]) -> Iterator[str]:
    """Numeric features that follow from one another, or from which the payment does."""
    some = choices.take(slice(None, None, choices.people.available.size // _SAMPLE + 1))
    cells = np.concatenate([some.people.by_option(), some.payments[:, :, None]], axis=2)
    available, of_options = some.people.available, np.r_[some.people.varies(), True]
    # The options' constants take up each option's mean. An option that is never paid says nothing of payments.
    paid = some.payments.any(axis=0)
    for mask, kept in ((available, np.arange(len(names))), (available & paid, np.arange(len(names) + 1))):
        means = (cells * mask[:, :, None]).sum(axis=0) / np.maximum(mask.sum(axis=0), 1)[:, None]
        rows = (cells - np.where(of_options, means, means[mask.sum(axis=0).argmax()]))[mask]
        if len(rows) <= 2 * len(kept):
            continue
        rows -= rows.mean(axis=0)
        spreads = np.sqrt((rows**2).mean(axis=0))
        kept = kept[spreads[kept] > 1e-9 * np.abs(cells[mask]).max(axis=0)[kept]]
        if len(kept) < 2:
            continue
        scaled = rows[:, kept] / spreads[kept]
        sizes, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        involved = kept[np.linalg.norm(directions[:, sizes < 1e-10], axis=1) > 0.05]
        if len(involved):
            listed = " and ".join([*names, "the payment"][place] for place in involved)
            yield f"{listed} are collinear: one follows from the others, so their effects cannot be told apart"
            return


def on_payments(choices: Choices, ceiling: float, period: str | None) -> Iterator[str]:
    largest = choices.payments.max(axis=1)
    if (far := largest > ceiling).any():
        row = int(far.argmax())
        yield (
            f"the payment is {largest[row]:g} in row {choices.numbers[row]}, far from all others: "
            f"the curve ends at {ceiling:g}, so check it"
        )
    same_batch = np.diff(choices.batches) == 0
    if (
        period
        and not same_batch.all()
        and largest.any()
        and not np.diff(choices.payments, axis=0)[same_batch].any()
    ):
        yield f"the payment never varied within a {period}, so its effect cannot be told from the season's"
