"""Principals for one agent and menus of feature vectors."""
