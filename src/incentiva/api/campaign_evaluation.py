"""What another policy would have earned."""

from __future__ import annotations

from typing import TYPE_CHECKING

from incentiva.api.campaign_access import CampaignAccess

if TYPE_CHECKING:
    from incentiva.evaluation.estimator import Evaluation
    from incentiva.evaluation.policies import Policy


class CampaignEvaluation(CampaignAccess):
    def evaluate(self, policy: Policy, *, level: float = 0.9) -> Evaluation:
        """What `policy` would have earned for each offer made, net of payment, with an interval.

        It is a fixed offer such as {"buy": 5}, a rule (a formula in place of the 5, or a function of the columns),
        a table of offers, or a fit. Where the ledger cannot tell, this raises an IncentivaError.
        """
        from incentiva.campaigns.evaluating import evaluate_ledger

        with self._reading() as ledger:
            return evaluate_ledger(ledger, policy, level)
