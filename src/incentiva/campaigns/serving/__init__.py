"""Offers and outcomes one at a time, as a service takes them. Nothing here knows of HTTP."""
