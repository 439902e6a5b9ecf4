"""What a campaign has achieved, and why."""

from incentiva.api.campaign_access import CampaignAccess
from incentiva.campaigns.summary import Findings, Summary
from incentiva.io.files import FilePath
from incentiva.io.outputs import save


class CampaignAnswers(CampaignAccess):
    def summary(self) -> Summary:
        """Whether the offers have made money, what an extra action cost, and what to do next."""
        with self._reading() as ledger:
            return Findings(ledger).summary

    def report(self, out: FilePath) -> None:
        """Write the report as one self-contained HTML page."""
        from incentiva.reports.campaign import campaign_page

        target = self._files.checked(out, (".html", ".htm"))
        with self._reading() as ledger:
            save(
                {target: campaign_page(Findings(ledger))},
                self._notify,
                self._files.origin(ledger, "report"),
            )
