"""What a campaign has achieved, and why."""

from incentiva.api.campaign_access import CampaignAccess
from incentiva.campaigns.impact import Impact, measure
from incentiva.campaigns.status import Status, status_of
from incentiva.io.files import FilePath
from incentiva.io.outputs import save


class CampaignAnswers(CampaignAccess):
    def impact(self) -> tuple[Status, Impact]:
        """The status and the report's figures, at one moment."""
        with self._reading() as ledger:
            return status_of(ledger), measure(ledger)

    def report(self, out: FilePath) -> None:
        """Write the report as one self-contained HTML page."""
        from incentiva.reports.campaign import campaign_page

        target = self._files.checked(out, (".html", ".htm"))
        with self._reading() as ledger:
            save(
                {target: campaign_page(status_of(ledger), measure(ledger))},
                self._notify,
                self._files.origin(ledger, "report"),
            )
