"""Every principal through the simulator, `offer`/`observe` and the command line; and studies on two cores."""

import tempfile
import time
from pathlib import Path

from harness import best_time, command, heading, report

import incentiva as inc

ARMS = 'arms = {size}\nagent_rewards = "random"\nprincipal_rewards = "random"'
MENUS = ARMS.replace("arms = {size}", "dim = 5") + '\nmenus = {{ type = "random", options = {size} }}'
CROWD = "values = [0, 3]\nmax_payment = 3\nbatch = {size}\n"
CROWD += 'population = {{ type = "logit", constants = [0, -1], money = 1 }}'
# The game, its usual size, and its usual horizon.
KINDS = {
    (ARMS, 5, 10_000): ["ipa", "oracle", "epsilon-greedy", "adaptive-ipa"],
    (MENUS, 10, 10_000): ["contextual-ipa", "contextual-oracle", "adaptive-contextual-ipa"],
    (CROWD, 100, 5_000): ["population", "grid", "ab-test"],
}


class ByHand:
    """Records the time spent inside a principal's own `offer` and `observe`, or their batch forms."""

    def __init__(self, principal: object) -> None:
        self.principal, self.seconds = principal, 0.0

    def __getattr__(self, name: str) -> object:
        method = getattr(self.principal, name)
        if not name.startswith(("offer", "observe")):
            return method

        def timed(*arguments: object) -> object:
            start = time.perf_counter()
            result = method(*arguments)
            self.seconds += time.perf_counter() - start
            return result

        return timed


def interfaces(folder: Path) -> None:
    from incentiva.simulation.assembly import build_principal

    heading(
        "Every principal: µs a round in the simulator and by offer/observe; seconds for 10 runs by command"
    )
    print(f"{'':<26}{'size':>6}{'horizon':>9}{'simulator':>11}{'by hand':>9}{'command':>9}{'first time':>12}")
    for (game, usual, rounds), principals in KINDS.items():
        for name in principals:
            for size, horizon in ((usual, rounds), (10 * usual, 10 * rounds)):
                file = folder / "timed.toml"
                file.write_text(
                    f"horizon = {horizon}\nruns = 10\n[game]\n{game.format(size=size)}\n[principals.{name}]\n"
                )
                scenario = inc.load_scenario(file)
                simulated = best_time(lambda scenario=scenario: inc.run(scenario, runs=2, jobs=1), 1) / 2
                for _ in range(2):
                    player = ByHand(build_principal(name, scenario.game, horizon, 0))
                    inc.simulate(player, scenario.game, rounds=min(horizon, 20_000), seed=0)
                line = f"{name:<26}{size:>6}{horizon:>9,}{simulated / horizon * 1e6:>11.2f}"
                line += (
                    f"{player.seconds / min(horizon, 20_000) * 1e6:>9.1f}{command('run', file).seconds:>9.1f}"
                )
                if size == usual and name in ("ipa", "contextual-ipa", "population"):
                    line += f"{command('run', file, INCENTIVA_CACHE=str(folder / name)).seconds:>12.1f}"
                print(line, flush=True)
    report("incentiva --help", command("--help").seconds, "s")


def two_cores() -> None:
    heading("Studies on two cores against one, through the command line")
    for name, *arguments in (
        ("paper", "--runs", 40_000),
        ("paper", "--runs", 160_000),
        ("thornton", "--runs", 150),
    ):
        command("run", name, "--runs", 40)
        one, two = (command("run", name, *arguments, "--jobs", jobs).seconds for jobs in (1, 2))
        report(f"{name}, {arguments[1]:,} runs ({one:.0f} s on one core)", one / two, "x", at_least=1.8)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        interfaces(Path(folder))
    two_cores()


if __name__ == "__main__":
    main()
