"""How regret moves along each axis of a sweep."""

from collections.abc import Iterable, Iterator

import numpy as np
from matplotlib.figure import Figure

from incentiva.reports.style import line_style, plain_log_ticks
from incentiva.studies.results import Results, Rows


def _along(results: Results, rows: Rows, axis: str) -> Rows:
    """The rows in which every other axis has its last value."""
    last = results.summary[-1]
    return [row for row in rows if all(row[other] == last[other] for other in results.axes if other != axis)]


def _series(results: Results, axis: str) -> Iterator[tuple[str, list[float | str], np.ndarray, np.ndarray]]:
    for principal in results.principals:
        rows = [row for row in _along(results, results.summary, axis) if row["principal"] == principal]
        means, errors = (np.array([row[name] or 0.0 for row in rows]) for name in ("regret", "regret_se"))
        yield principal, [row[axis] for row in rows], means, errors


def _are_positive(values: Iterable[object]) -> bool:
    return all(isinstance(value, int | float) and value > 0 for value in values)


def exponents(results: Results) -> list[tuple[str, str, float]]:
    """For each numeric axis and principal, the slope of log regret against the axis's log."""
    return [
        (axis, principal, float(np.polyfit(np.log(np.array(values)), np.log(means), 1)[0]))
        for axis in results.axes
        for principal, values, means, _ in _series(results, axis)
        if len(values) > 1 and _are_positive([*values, *means]) and np.ptp(means) > 0
    ]


def draw_scaling(figure: Figure, results: Results) -> None:
    figure.set_size_inches(3 + 4.5 * len(results.axes), 4.6)
    for axis, axes in zip(results.axes, figure.subplots(1, len(results.axes), squeeze=False)[0]):
        series = list(_series(results, axis))
        is_numeric = all(isinstance(value, int | float) for value in series[0][1])
        for index, (principal, values, means, errors) in enumerate(series):
            places = values if is_numeric else list(map(str, values))
            axes.errorbar(
                places, means, errors, marker="o", markersize=4, label=principal, **line_style(index)
            )
        if is_numeric:
            ceiling = [row for row in _along(results, results.bounds, axis) if row["bound"] == "corollary_1"]
            if ceiling:
                axes.plot(
                    *zip(*((row[axis], row["value"]) for row in ceiling)),
                    "--",
                    color="grey",
                    label="Corollary 1",
                )
            rows = [row for row in _along(results, results.summary, axis) if row["principal"] == series[0][0]]
            if dims := [row[name] for row in rows for name in ("dim", "game.dim") if name in row]:
                axes.plot(
                    values,
                    np.multiply(dims, np.sqrt([row["horizon"] for row in rows])),
                    "--",
                    color="grey",
                    label="d·√T",
                )
        if _are_positive(values):
            axes.set_xscale("log")
        if all(_are_positive(each[2]) for each in series):
            axes.set_yscale("log")
        plain_log_ticks(axes)
        fixed = ", ".join(
            f"{other} = {results.summary[-1][other]}" for other in results.axes if other != axis
        )
        axes.set(xlabel=axis, title="Regret, ± one standard error" + (f", at {fixed}" if fixed else ""))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
