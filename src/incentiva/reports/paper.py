"""A study in someone's paper: curves on their own axes, a figure's file, and a LaTeX table."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.io.files import user_path, write_file
from incentiva.reports.listing import figure as rounded
from incentiva.reports.listing import heading
from incentiva.reports.regret import draw_curve
from incentiva.reports.style import figure_bytes, line_style
from incentiva.reports.typesetting import for_latex, for_matplotlib
from incentiva.studies.results import Results, is_blank

#: The principals to show, in order; or a mapping from each to the name under which it is shown.
Shown = Iterable[str] | Mapping[str, str] | None


def _labels(results: Results, principals: Shown) -> dict[str, str]:
    names = [principals] if isinstance(principals, str) else principals or results.principals
    labels = principals if isinstance(principals, Mapping) else {}
    return {one_of("principal", name, results.principals): labels.get(name, name) for name in names}


def plot(
    results: Results,
    ax: Axes | None = None,
    *,
    measure: str = "regret",
    principals: Shown = None,
    at: Mapping[str, object] | None = None,
) -> Axes:
    """Draw each principal's mean curve, ± one standard error, in your own Matplotlib style.

    Args:
        ax: The axes to draw on. By default, pyplot's current ones.
        at: The point of a sweep, such as {"noise": 0.1}. Axes that it leaves out take their last value.
    """
    measure, labels = one_of("measure", measure, results.measures), _labels(results, principals)
    point = results.point_of(results.summary[-1])
    point |= {one_of("axis", axis, results.axes): value for axis, value in (at or {}).items()}
    rows = [row for row in results.curves if results.point_of(row) == point and row["principal"] in labels]
    if not rows:
        raise IncentivaError(f"the sweep has no point {point}")
    rows = [row for row in rows if not is_blank(row[measure])]
    if not rows:
        raise IncentivaError(f"{measure} does not apply to these principals in this game")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    for principal, label in labels.items():
        if own := [row for row in rows if row["principal"] == principal]:
            line = draw_curve(ax, own, measure, line_style(results.principals.index(principal)))
            line.set(label=for_matplotlib(label), marker="o" if len(own) == 1 else "")
    ax.set(xlabel="Round", ylabel=heading(measure).capitalize())
    ax.legend()
    return ax


def save_figure(figure: Figure, file: str | Path) -> None:
    """As `figure.savefig`, but without the Type 3 fonts that publishers refuse, and without a date."""
    path = user_path(file)
    write_file(
        path, figure_bytes(figure, one_of("format", path.suffix[1:].lower(), ["pdf", "eps", "svg", "png"]))
    )


def latex_table(
    results: Results, measures: Iterable[str] = ("regret", "action_regret"), *, principals: Shown = None
) -> str:
    """Final means ± one standard error, as a `tabular` for the package booktabs."""
    names = [measures] if isinstance(measures, str) else measures
    shown, labels = (
        [one_of("measure", name, results.measures) for name in names],
        _labels(results, principals),
    )
    headers = [*results.axes, "Principal", *(heading(name).capitalize() for name in shown)]
    lines = [rf"\begin{{tabular}}{{{'l' * (len(results.axes) + 1)}{'r' * len(shown)}}}", r"\toprule"]
    lines += [" & ".join(map(for_latex, headers)) + r" \\", r"\midrule"]
    count = len(results.principals)
    for first in range(0, len(results.summary), count):
        at_point = {row["principal"]: row for row in results.summary[first : first + count]}
        for principal, label in labels.items():
            row = at_point[principal]
            cells = [for_latex(str(cell)) for cell in (*results.point_of(row).values(), label)]
            cells += [_number(rounded(row[name], row[f"{name}_se"])) for name in shown]
            lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _number(text: str) -> str:
    return "$" + text.replace(",", "{,}").replace("±", r"\pm") + "$" if text else "--"
