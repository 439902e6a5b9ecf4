"""Principals: one algorithm a file, behind `protocol.Principal`. None but the oracle sees the agent's parameters."""
