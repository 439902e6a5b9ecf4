"""What another policy would have earned."""

from incentiva.api.campaign_access import CampaignAccess


class CampaignEvaluation(CampaignAccess):
    pass
