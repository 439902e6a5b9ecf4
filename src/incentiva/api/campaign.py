"""`Campaign`: the operations of `incentiva campaign`, for use inside an application."""

from pathlib import Path

from incentiva.campaigns.programme import FilePath, Programme
from incentiva.outputs import save


class Campaign(Programme):
    """`Campaign(db)` opens a campaign, and `Campaign.init(settings, db)` makes one."""

    def report(self, out: FilePath) -> None:
        """Write the report as one self-contained HTML page."""
        from incentiva.reports.campaign import campaign_page

        self._check_target(out)
        save({Path(out): campaign_page(*self.impact())})
