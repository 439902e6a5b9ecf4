"""What has been offered to particular people before, and what that leaves for them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from incentiva.campaigns.identity import HOW_TO_RULE, identities, lookalikes, misreadings, person_keys
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger, Offers
from incentiva.campaigns.terms import now
from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError

_PAIRS_SHOWN = 5


class Allowed(NamedTuple):
    #: The most that each person may be offered now.
    limits: Ints
    #: Who had an offer too recently, where there is a `min_gap`.
    is_resting: np.ndarray | None = None

    @property
    def resting(self) -> int:
        return 0 if self.is_resting is None else int(self.is_resting.sum())


def allowed_for(ledger: Ledger, names: pl.Series) -> Allowed:
    settings, limits = ledger.settings, np.full(len(names), ledger.settings.max_payment)
    if not settings.remembers_people:
        return Allowed(limits)
    earlier, term = offers_to(ledger, names), "min_gap" if settings.person_cap is None else "person_cap"
    if settings.person_ids is None:
        refuse_lookalikes(names, earlier.rows["person"], f"{term} cannot be kept")
    if settings.person_ids != "exact":
        _refuse_misreadings(ledger, names.filter(~names.is_in(earlier.rows["person"].implode())), term)
    if settings.person_cap is not None:
        limits = (settings.person_cap - committed_to(earlier, names, settings.person_ids)).clip(0, limits)
    if settings.min_gap is None:
        return Allowed(limits)
    is_recent = (ledger.times_of(earlier.rows, settings.min_gap) > now()).to_numpy()
    is_resting = _by_person(earlier, 1 * (is_recent & earlier.has_payment()), names, settings.person_ids) > 0
    return Allowed(limits * ~is_resting, is_resting)


def offers_to(ledger: Ledger, names: pl.Series) -> Offers:
    """All offers to these people, and to any whose ids look like theirs."""
    keys = person_keys(names).unique().sort().to_numpy()
    return ledger.with_outcomes(ledger.matching(schema.offers.c.person_key, keys))


def committed_to(offers: Offers, names: pl.Series, rule: str | None) -> Ints:
    """What each person has earned from `offers`, plus the most that the open ones could cost."""
    return _by_person(offers, offers.cost(offers.choices) + offers.exposure(), names, rule)


def refuse_lookalikes(names: pl.Series, earlier: pl.Series, consequence: str) -> None:
    pairs = pl.DataFrame({"now": names, "before": lookalikes(names, earlier)}).drop_nulls()
    if len(pairs):
        shown = ", ".join(f"{now!r} and {before!r}" for now, before in pairs.head(_PAIRS_SHOWN).iter_rows())
        more = f" and {len(pairs) - _PAIRS_SHOWN:,} more pairs" if len(pairs) > _PAIRS_SHOWN else ""
        raise IncentivaError(
            f"{consequence}, because this list and earlier ones spell ids almost alike ({shown}{more}): "
            + HOW_TO_RULE
        )


def _by_person(offers: Offers, amounts: Ints, names: pl.Series, rule: str | None) -> Ints:
    sums = pl.DataFrame({"person": identities(offers.rows["person"], rule), "amount": amounts})
    people = identities(names, rule).to_frame("person")
    found = people.join(sums.group_by("person").sum(), "person", "left", maintain_order="left")
    return found["amount"].fill_null(0).to_numpy()


def _refuse_misreadings(ledger: Ledger, new_names: pl.Series, term: str) -> None:
    if len(pairs := misreadings(new_names)):
        pairs = pairs.join(offers_to(ledger, pairs["other"]).rows, left_on="other", right_on="person")
    if len(pairs):
        raise IncentivaError(
            f"{term} cannot be kept, because {pairs['name'][0]!r} is the earlier {pairs['other'][0]!r} in "
            "another encoding: read this list with the --encoding that was used then or, if they are two people, "
            "run `incentiva campaign ids exact`"
        )
