"""Principals for a different person each time."""
