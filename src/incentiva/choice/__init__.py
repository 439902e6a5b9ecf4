"""Models of how a population chooses."""
