"""Offers, take-up and money by group."""

from incentiva.api.campaign_access import CampaignAccess


class CampaignAudit(CampaignAccess):
    pass
