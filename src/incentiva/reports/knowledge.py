"""How the search narrows: widths against time, and the knowledge set itself in two dimensions."""

import numpy as np
from matplotlib.figure import Figure

from incentiva.core.contracts import Floats
from incentiva.reports.regret import point_label
from incentiva.reports.style import COLOURS, line_style, plain_log_ticks
from incentiva.studies.results import Results


def draw_widths(figure: Figure, results: Results) -> None:
    figure.set_size_inches(7, 4)
    axes, curves = figure.subplots(), results.at_last_point(results.curves)
    for index, principal in enumerate(results.principals):
        if rows := [
            (row["round"], row["width"])
            for row in curves
            if row["principal"] == principal and (row["width"] or 0) > 0
        ]:
            axes.loglog(*zip(*rows), label=principal, **line_style(index))
    axes.set(
        xlabel="Round", title="Certified bound on the error of any price on the menu" + point_label(results)
    )
    plain_log_ticks(axes)
    axes.legend()


def _clipped(polygon: Floats, normal: Floats, offset: float) -> Floats:
    corners = []
    for here, following in zip(polygon, np.roll(polygon, -1, axis=0)):
        above, next_above = here @ normal - offset, following @ normal - offset
        if above <= 0:
            corners.append(here)
        if above * next_above < 0:
            corners.append(here + (following - here) * above / (above - next_above))
    return np.array(corners).reshape(-1, 2)


def draw_knowledge_set(figure: Figure, results: Results) -> None:
    """The first run's set after a few cuts, each panel magnified to the set in the one before."""
    assert results.knowledge is not None
    stages, angles = results.knowledge["stages"], np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    ball = before = results.knowledge["radius"] * np.column_stack([np.cos(angles), np.sin(angles)])
    figure.set_size_inches(12, 4.8)
    for stage, axes in zip(stages, figure.subplots(1, len(stages))):
        polygon = ball
        for face in np.array(stage["faces"]):
            normal, offset = face[:2], face[2]
            polygon = _clipped(polygon, normal, offset)
            axes.axline(
                normal * offset, normal * offset + normal[::-1] * (1, -1), color="grey", linewidth=0.7
            )
        axes.fill(*before.T, color=COLOURS[0], alpha=0.12, label="The set in the panel before")
        axes.fill(*polygon.T, color=COLOURS[0], alpha=0.55, label="The knowledge set")
        axes.plot(*stage["centroid"], "o", color="black", markersize=4, label="Its centroid")
        axes.plot(*stage["truth"], "*", color=COLOURS[2], markersize=11, label="The true s")
        middle, half = (before.min(axis=0) + before.max(axis=0)) / 2, 0.55 * np.ptp(before, axis=0).max()
        axes.set(xlim=(middle[0] - half, middle[0] + half), ylim=(middle[1] - half, middle[1] + half))
        axes.set(aspect="equal", title=f"After {len(stage['faces'])} cuts")
        axes.grid(False)
        axes.locator_params(nbins=5)
        before = polygon if len(polygon) > 2 else before
    figure.suptitle(f"What {results.knowledge['principal']} knows of the agent")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
