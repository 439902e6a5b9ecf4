"""How the search narrows: widths against time, and the knowledge set itself in two dimensions."""

from pathlib import Path

import numpy as np

from incentiva.contracts import Floats
from incentiva.reports.style import COLOURS, line_style, new_figure
from incentiva.simulation.arena import MEASURES
from incentiva.studies.results import Results
from incentiva.studies.scenario import Scenario

_CUTS_SHOWN = (3, 7, 12)
_MAX_ROUNDS = 2_000


def draw_widths(results: Results, path: Path) -> None:
    with new_figure(7, 4.2) as figure:
        axes = figure.subplots()
        for index, principal in enumerate(row["principal"] for row in results.summary):
            rows = [row for row in results.curves if row["principal"] == principal and row["width"]]
            if rows:
                axes.loglog(
                    *zip(*((row["round"], row["width"]) for row in rows)),
                    label=principal,
                    **line_style(index),
                )
        axes.set(xlabel="Round", title="Certified bound on the error of any price on the menu")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        axes.legend()
        figure.savefig(path)


def _clipped(polygon: Floats, normal: Floats, offset: float) -> Floats:
    corners = []
    for here, following in zip(polygon, np.roll(polygon, -1, axis=0)):
        above, next_above = here @ normal - offset, following @ normal - offset
        if above <= 0:
            corners.append(here)
        if above * next_above < 0:
            corners.append(here + (following - here) * above / (above - next_above))
    return np.array(corners).reshape(-1, 2)


def draw_knowledge_set(scenario: Scenario, principal: str, path: Path) -> None:
    """The first run's set after a few cuts, each panel magnified to the set in the one before."""
    arena = scenario.arena(principal, 0)
    body, cloud = arena.policy.knowledge.body, arena.policy.knowledge.cloud
    angles = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    ball = before = body.radius * np.column_stack([np.cos(angles), np.sin(angles)])
    with new_figure(12, 4.8) as figure:
        for cuts, axes in zip(_CUTS_SHOWN, figure.subplots(1, len(_CUTS_SHOWN))):
            while body.count < cuts and arena.round < min(scenario.horizon, _MAX_ROUNDS):
                arena.play_through(np.array([arena.round + 1]), np.zeros((1, len(MEASURES))))
            polygon = ball
            for normal, offset in zip(body.normals[: body.count], body.offsets):
                polygon = _clipped(polygon, normal, offset)
                axes.axline(
                    normal * offset, normal * offset + normal[::-1] * (1, -1), color="grey", linewidth=0.7
                )
            axes.fill(*before.T, color=COLOURS[0], alpha=0.12, label="The set in the panel before")
            axes.fill(*polygon.T, color=COLOURS[0], alpha=0.55, label="The knowledge set")
            axes.plot(*cloud.centre, "o", color="black", markersize=4, label="Its centroid")
            axes.plot(
                *arena.agent.benchmark.weights, "*", color=COLOURS[2], markersize=11, label="The true s"
            )
            middle, half = (before.min(axis=0) + before.max(axis=0)) / 2, 0.55 * np.ptp(before, axis=0).max()
            axes.set(xlim=(middle[0] - half, middle[0] + half), ylim=(middle[1] - half, middle[1] + half))
            axes.set(aspect="equal", title=f"After {body.count} cuts")
            axes.grid(False)
            axes.locator_params(nbins=5)
            before = polygon if len(polygon) > 2 else before
        figure.suptitle(f"What {principal} knows of the agent")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
        figure.savefig(path)
