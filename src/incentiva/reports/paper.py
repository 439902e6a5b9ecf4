"""A study in someone's paper: curves on their own axes, a figure's file, and a LaTeX table."""

import reprlib
from collections.abc import Callable, Iterable, Mapping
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
from incentiva.studies.results import Results, Row, cell_of, is_blank

#: The principals or measures to show, in order; or a mapping from each to the name under which it is shown.
Shown = Iterable[str] | Mapping[str, str] | None
_RESULTS = "what run() or load_results() returns"


def _require(name: str, value: object, kind: type, wanted: str) -> None:
    if not isinstance(value, kind):
        raise IncentivaError(f"{name} must be {wanted}, not {type(value).__name__}")


def _labels(kind: str, shown: Shown, known: list[str], default: Callable[[str], str] = str) -> dict[str, str]:
    names = [shown] if isinstance(shown, str) else shown or known
    _require(f"{kind}s", names, Iterable, "a list of names")
    labels = shown if isinstance(shown, Mapping) else {}
    return {one_of(kind, name, known): str(labels.get(name, default(name))) for name in names}


def _heading(measure: str) -> str:
    text = heading(measure)
    return text[0].upper() + text[1:]


def _point(results: Results, at: Mapping[str, object]) -> Row:
    """A table holds a list as text, and so all of a column that mixes numbers with lists or names."""
    _require("at", at, Mapping, 'a point of the sweep, such as {"noise": 0.1}')
    point = results.point_of(results.summary[-1])
    for axis, value in at.items():
        cell = cell_of(value)
        point[axis] = str(cell) if isinstance(point[one_of("axis", axis, results.axes)], str) else cell
        if point[axis] not in (cells := list(dict.fromkeys(row[axis] for row in results.summary))):
            raise IncentivaError(f"the sweep has no point with {axis} = {cell}, only {reprlib.repr(cells)}")
    return point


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
    _require("results", results, Results, _RESULTS)
    if ax is not None:
        _require("ax", ax, Axes, "one Matplotlib Axes")
    measure, point = one_of("measure", measure, results.measures), _point(results, at or {})
    labels = _labels("principal", principals, results.principals)
    rows = [row for row in results.curves if results.point_of(row) == point and row["principal"] in labels]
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
    ax.set(xlabel="Round", ylabel=_heading(measure))
    ax.legend()
    return ax


def save_figure(figure: Figure, file: str | Path) -> None:
    """As `figure.savefig`, but without the Type 3 fonts that publishers refuse, and without a date."""
    _require("figure", figure, Figure, "a Matplotlib Figure, such as ax.figure")
    path = user_path(file)
    write_file(
        path, figure_bytes(figure, one_of("format", path.suffix[1:].lower(), ["pdf", "eps", "svg", "png"]))
    )


def latex_table(
    results: Results, measures: Shown = ("regret", "action_regret"), *, principals: Shown = None
) -> str:
    """Final means ± one standard error, as a `tabular` for the package booktabs."""
    _require("results", results, Results, _RESULTS)
    shown = _labels("measure", measures, results.measures, _heading)
    labels = _labels("principal", principals, results.principals)
    headers = [*results.axes, "Principal", *shown.values()]
    lines = [rf"\begin{{tabular}}{{{'l' * (len(results.axes) + 1)}{'r' * len(shown)}}}", r"\toprule"]
    lines += [" & ".join(map(for_latex, headers)) + r" \\", r"\midrule"]
    count = len(results.principals)
    for first in range(0, len(results.summary), count):
        at_point = {row["principal"]: row for row in results.summary[first : first + count]}
        for principal, label in labels.items():
            row = at_point[principal]
            cells = [for_latex(str(cell)) for cell in (*results.point_of(row).values(), label)]
            cells += [_number(rounded(row[name], row[f"{name}_se"])) for name in shown]
            # LaTeX would take a leading [ or * for an option of the line break before it.
            lines.append("{}" * cells[0].startswith(("[", "*")) + " & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _number(text: str) -> str:
    return "$" + text.replace(",", "{,}").replace("±", r"\pm") + "$" if text else "--"
