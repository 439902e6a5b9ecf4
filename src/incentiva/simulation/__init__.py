"""The game loop, regret, and the paper's bounds."""
