"""Play all of a scenario's runs."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from incentiva.studies.groups import Tally, groups_of, play_group
from incentiva.studies.results import Results
from incentiva.studies.scenario import Scenario
from incentiva.validation import whole

#: Told how many runs are done, and how many there are.
Progress = Callable[[int, int], None]


def play_scenario(scenario: Scenario, jobs: int | None = None, progress: Progress | None = None) -> Results:
    jobs = (os.cpu_count() or 1) if jobs is None else whole("jobs", jobs, 1, 4096)
    for principal in scenario.principals:
        # A mistake in the last principal should not wait for the first one's runs.
        scenario.arena(principal, 0)
    groups = groups_of(scenario)
    tallies: dict[str, list[Tally]] = {principal: [] for principal in scenario.principals}
    done = 0
    with threadpool_limits(1), ThreadPoolExecutor(jobs) as pool:
        for group, tally in zip(groups, pool.map(lambda group: play_group(scenario, group), groups)):
            tallies[group.principal].append(tally)
            done += group.runs
            if progress:
                progress(done, scenario.runs * len(scenario.principals))
    return Results.of(scenario, {principal: Tally.merged(parts) for principal, parts in tallies.items()})
