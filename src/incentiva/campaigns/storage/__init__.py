"""Where a campaign is kept: connections, tables, and upgrades."""
