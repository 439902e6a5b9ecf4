"""Why an offer was made."""

from incentiva.api.campaign_access import CampaignAccess


class CampaignExplanation(CampaignAccess):
    pass
