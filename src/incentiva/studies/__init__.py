"""Scenario files and many runs."""
