"""Play all of a study's runs, or those that an interrupted one left."""

import contextlib
import os
from collections.abc import Callable

from threadpoolctl import threadpool_limits

from incentiva.compilation import is_compiled
from incentiva.core.validation import whole
from incentiva.studies.execution.groups import Group, Tally, groups_of
from incentiva.studies.execution.local import play_locally
from incentiva.studies.folder import ResultsFolder
from incentiva.studies.results import Results
from incentiva.studies.study import Study
from incentiva.studies.tabulation import tabulate

#: Told how many runs are done, and how many there are.
Progress = Callable[[int, int], None]


def check_study(study: Study) -> bool:
    """Set up a run of everything, so that a mistake at the end does not wait for the rest.

    Returns whether the runs spend their time in compiled code, outside Python's lock.
    """
    compiled = [
        is_compiled(each.loop(name, 0)) and not (each.game.is_random or each.has_own_measures)
        for each in study.scenarios
        for name in each.principals
    ]
    return all(compiled)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def play_study(
    study: Study,
    folder: ResultsFolder | None,
    jobs: int | None,
    cluster: str | None,
    progress: Progress | None,
) -> Results:
    jobs = _cores() if jobs is None else whole("jobs", jobs, 1, 4096)
    # One thread for linear algebra: more would fight the jobs, and could change the last digits.
    with threadpool_limits(1):
        releases_gil, groups = check_study(study), groups_of(study)
        tallies: dict[Group, Tally] = folder.begin(groups) if folder else {}
        left = [group for group in groups if group not in tallies]
        done, total = sum(group.runs for group in tallies), sum(group.runs for group in groups)
        if cluster and left:
            from incentiva.studies.execution.cluster import play_on_cluster

            outcomes = play_on_cluster(study, left, cluster)
        else:
            # The longest first, so that the cores finish together.
            left.sort(key=lambda group: -group.runs * study.scenarios[group.point].horizon)
            outcomes = play_locally(study, left, jobs, releases_gil)
        with contextlib.closing(outcomes):
            for group, tally in outcomes:
                tallies[group], done = tally, done + group.runs
                if folder:
                    folder.keep(group, tally)
                if progress:
                    progress(done, total)
        return tabulate(study, {group: tallies[group] for group in groups})
