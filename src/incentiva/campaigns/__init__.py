"""The ledger of a live campaign."""
