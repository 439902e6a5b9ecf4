"""Why an offer was made."""

import polars as pl

from incentiva.api.campaign_access import CampaignAccess
from incentiva.campaigns import explaining


class CampaignExplanation(CampaignAccess):
    def explain(self, offer_id: str, *, now: bool = False) -> explaining.Explanation:
        """Why this offer was what it was, with the person's take-up and profit at each amount.

        The figures are from the model as it was when the offer was made, or with `now`, as it is today.
        """
        with self._reading() as ledger:
            return explaining.explain(ledger, offer_id, now=now)

    def offers_to(self, person: str | int) -> pl.DataFrame:
        """A row for each of this person's offers, with its outcome and reasons. It is empty for a stranger."""
        with self._reading() as ledger:
            return explaining.offers_to(ledger, str(person).strip())
