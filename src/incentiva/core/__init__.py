"""Contracts, errors, checks, declared settings, and the building of parts."""
