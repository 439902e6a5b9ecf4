"""The ledger of a live programme."""
