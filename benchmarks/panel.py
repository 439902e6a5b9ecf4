"""Games that no default was tuned on. They measure that only while none is: tune on other games."""

import numpy as np

import incentiva as inc

_STEPS = np.linspace(0, 1, 8)

FIXED_ARMS = {
    "Opposed interests": inc.Game(0.9 - 0.8 * _STEPS, 1.6 * _STEPS),
    "The best option is free": inc.Game([0.9, 0.5, 0.3, 0.1], [0.8, 0.7, 0.4, 0.6]),
    "Near ties": inc.Game([0.5, 0.4, 0.3, 0.6, 0.2, 0.45], [0.5, 0.62, 0.74, 0.36, 0.9, 0.6]),
    "One good option in 30": inc.Game([0.6] + [0.4] * 29, [0.2] + [0.4] * 16 + [0.9] + [0.4] * 12),
    # Rewards in [0, 1] have a scale of at most 1/2, which is what UCB is told.
    "Rare conversions": inc.Game(
        [0.05, 0.04, 0.02, 0.01], [0.02, 0.05, 0.12, 0.08], rewards="bernoulli", noise=0.5
    ),
    "Heavy tails": inc.Game([0.8, 0.3, 0.5], [0.1, 1.0, 0.5], rewards={"type": "student-t", "degrees": 2.5}),
    "Little noise": inc.Game(1 - _STEPS**2, 1.2 * _STEPS, noise=0.1),
    "Much noise": inc.Game([0.7, 0.2], [0.0, 1.0], noise=3),
}

# Three brands in four sizes.
_PRODUCTS = [[*(0.7 * brand), size] for brand in np.eye(3) for size in (0.1, 0.3, 0.5, 0.7)]
_TASTE = np.array([0.6, -0.4, 0.3, -0.2, 0.1, 0.5])

MENUS = {
    "Opposed interests, positive features": inc.ContextualGame(
        -0.5 * _TASTE, _TASTE, menus={"type": "random", "shape": "cube", "options": 15}
    ),
    "Five of twelve products in stock": inc.ContextualGame(
        [0.5, 0.1, -0.2, 0.4],
        [-0.2, 0.3, 0.8, -0.1],
        menus={"type": "catalogue", "actions": _PRODUCTS, "options": 5},
    ),
    "New features halfway": inc.ContextualGame(
        _TASTE, _TASTE[::-1], menus={"type": "switch", "options": [2, 8]}
    ),
    "One feature in 12 matters, little noise": inc.ContextualGame(
        np.full(12, 0.25), np.eye(12)[0], menus={"type": "random", "shape": "ball", "options": 4}, noise=0.1
    ),
}
