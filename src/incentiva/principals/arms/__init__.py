"""Principals for one agent and fixed arms."""
