"""The figure of who responds."""

import textwrap

from matplotlib.axes import Axes

from incentiva.fitting.responders import Responders, Segment
from incentiva.reports.style import COLOURS, figure_bytes, new_figure

_INCHES_A_ROW, _LETTERS_A_LINE = 0.27, 115


def draw_responders(responders: Responders) -> bytes:
    """As a PNG, with a panel for each feature."""
    panels = [("", [responders.everyone])]
    for each in responders.differences:
        title = (
            each.feature
            + f": the most and least responsive of {each.hidden + len(each.segments):,}" * bool(each.hidden)
        )
        panels.append((title + " (may come from the baseline alone)" * (not each.in_log_odds), each.segments))
    heights = [len(segments) + 0.4 for _, segments in panels]
    findings = [
        line for text in responders.findings() for line in textwrap.wrap(text, _LETTERS_A_LINE, max_lines=3)
    ]
    with new_figure(
        8, 1 + 0.35 * len(panels) + 0.15 * len(findings) + _INCHES_A_ROW * sum(heights)
    ) as figure:
        column = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        for axes, (title, segments) in zip(column, panels):
            _plot_segments(axes, segments, responders.everyone.estimate)
            axes.set_title(title)
        column[-1].set_xlabel("Extra take-up, percentage points, with 90% intervals")
        figure.suptitle(f"Who responds to {responders.payment:.4g} on {responders.option}", x=0.01, ha="left")
        figure.supxlabel("\n".join(findings), x=0.01, ha="left", fontsize=9)
        return figure_bytes(figure, "png")


def _plot_segments(axes: Axes, segments: list[Segment], average: float) -> None:
    axes.axvline(0, color=COLOURS[6], linewidth=0.8)
    axes.axvline(100 * average, color=COLOURS[7], linestyle=":")
    for row, segment in enumerate(segments):
        colour = COLOURS[2 if segment.high < 0 else 0]
        axes.plot([100 * segment.low, 100 * segment.high], [row, row], color=colour)
        axes.plot(100 * segment.estimate, row, "o", color=colour, markersize=5)
    axes.set_yticks(
        range(len(segments)), [f"{each.label} ({each.share:.1%})".replace(".0%", "%") for each in segments]
    )
    axes.set_ylim(len(segments) - 0.3, -0.7)
    axes.grid(axis="y", visible=False)
