"""The players of `worlds`: Incentiva, and what a data scientist would build instead.

Each peer was tuned a little on variants 0 to 2.
"""

import numpy as np
from worlds import MAX_PAYMENT, NUMBERS, VALUE, Table, World

import incentiva as inc

GRID = np.linspace(0, 12, 7)


class Incentiva:
    """With default settings and the raw columns."""

    def __init__(self, world: World, horizon: int) -> None:
        self.principal = inc.PopulationPrincipal(
            2,
            horizon,
            MAX_PAYMENT,
            features=[*NUMBERS, *world.categories],
            values=[0, VALUE],
            seed=world.variant,
        )

    def offer(self, table: Table) -> np.ndarray:
        self.batch = self.principal.offer_batch(table)
        return self.batch.payments[:, 1]

    def observe(self, table: Table, payments: np.ndarray, acted: np.ndarray) -> None:
        self.principal.observe_batch(self.batch, acted)


class _Peer:
    def __init__(self, world: World, horizon: int) -> None:
        self.categories, self.rng = world.categories, np.random.default_rng(world.variant)
        self.rows: list[np.ndarray] = []
        self.outcomes: list[np.ndarray] = []
        self.scale: tuple[np.ndarray, np.ndarray] | None = None

    def encoded(self, table: Table) -> np.ndarray:
        flags = [table[name] == level for name, levels in self.categories.items() for level in levels[1:]]
        return np.column_stack([table[name] for name in NUMBERS] + flags).astype(float)

    def standardised(self, table: Table) -> np.ndarray:
        """By the first batch, by an author who knew to take the logarithm of `spend`."""
        features = self.encoded(table | {"spend": np.log(table["spend"])})
        spread = features.std(axis=0)
        self.scale = self.scale or (features.mean(axis=0), np.where(spread > 0, spread, 1))
        return (features - self.scale[0]) / self.scale[1]


def _each_offer(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return features.repeat(len(GRID), 0), np.tile(GRID, len(features))


def _best_on_grid(chances: np.ndarray) -> np.ndarray:
    return GRID[(chances.reshape(-1, len(GRID)) * (VALUE - GRID)).argmax(axis=1)]


class HandMadeLogit(_Peer):
    """One random batch, then greedy on scikit-learn's ridge logit with every feature × payment."""

    @staticmethod
    def terms(features: np.ndarray, payments: np.ndarray) -> np.ndarray:
        root = np.sqrt(payments / MAX_PAYMENT)[:, None]
        return np.c_[features, 10 * root, 10 * root**2, features * root]

    def offer(self, table: Table) -> np.ndarray:
        features = self.standardised(table)
        if not self.rows:
            return self.rng.choice(GRID, len(features))
        return _best_on_grid(self.model.predict_proba(self.terms(*_each_offer(features)))[:, 1])

    def observe(self, table: Table, payments: np.ndarray, acted: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression

        self.rows.append(self.terms(self.standardised(table), payments))
        self.outcomes.append(acted)
        self.model = LogisticRegression(C=0.1, solver="newton-cholesky")
        self.model.fit(np.vstack(self.rows), np.concatenate(self.outcomes))


class LightGBM(_Peer):
    """Two random batches, then 5% random and the rest greedy on trees that rise with the payment."""

    def offer(self, table: Table) -> np.ndarray:
        features = self.encoded(table)
        random = self.rng.choice(GRID, len(features))
        if len(self.rows) < 2:
            return random
        best = _best_on_grid(self.model.predict(np.column_stack(_each_offer(features)), num_threads=1))
        return np.where(self.rng.random(len(features)) < 0.05, random, best)

    def observe(self, table: Table, payments: np.ndarray, acted: np.ndarray) -> None:
        import lightgbm

        self.rows.append(np.c_[self.encoded(table), payments])
        self.outcomes.append(acted)
        if len(self.rows) >= 2:
            rows = np.vstack(self.rows)
            settings = {"objective": "binary", "num_leaves": 4, "learning_rate": 0.07, "min_data_in_leaf": 40}
            settings |= {
                "verbose": -1,
                "num_threads": 1,
                "monotone_constraints": [0] * (rows.shape[1] - 1) + [1],
            }
            self.model = lightgbm.train(settings, lightgbm.Dataset(rows, np.concatenate(self.outcomes)), 150)


class VowpalWabbit(_Peer):
    """SquareCB over the grid, with every feature × offer."""

    def __init__(self, world: World, horizon: int) -> None:
        import vowpalwabbit

        super().__init__(world, horizon)
        self.model = vowpalwabbit.Workspace(
            "--cb_explore_adf --squarecb --gamma_scale 30 -l 0.03 -q UA --quiet"
        )
        self.actions = [f"|A a{index} p:{payment / GRID[-1]:.3f}" for index, payment in enumerate(GRID)]

    def offer(self, table: Table) -> np.ndarray:
        self.log = []
        for row, numbers in enumerate(self.standardised(table)[:, : len(NUMBERS)]):
            words = [f"n{place}:{number:.3f}" for place, number in enumerate(numbers)]
            context = " ".join(
                ["shared |U one", *words, *(f"{name}={table[name][row]}" for name in self.categories)]
            )
            chances = np.array(self.model.predict([context, *self.actions]))
            chances /= chances.sum()
            pick = self.rng.choice(len(GRID), p=chances)
            self.log.append((context, pick, chances[pick]))
        return GRID[[pick for _, pick, _ in self.log]]

    def observe(self, table: Table, payments: np.ndarray, acted: np.ndarray) -> None:
        for (context, pick, chance), cost in zip(self.log, -(acted * (VALUE - payments)) / VALUE):
            lines = list(self.actions)
            lines[pick] = f"0:{cost}:{chance} {lines[pick]}"
            self.model.learn([context, *lines])


PEERS = (HandMadeLogit, LightGBM, VowpalWabbit)
