"""A study's figures and its page."""

import io
from pathlib import Path

from incentiva.files import write_atomically
from incentiva.reports import listing
from incentiva.reports.knowledge import draw_knowledge_set, draw_widths
from incentiva.reports.pages import embedded, write_page
from incentiva.reports.regret import draw_regret, draw_split
from incentiva.reports.scaling import draw_scaling, exponents
from incentiva.reports.style import new_figure
from incentiva.studies.results import Results

_ROWS_SHOWN = 300


def write_study_report(results: Results, folder: Path) -> None:
    drawings = {"regret": draw_regret, "split": draw_split}
    if results.axes:
        drawings["scaling"] = draw_scaling
    if any(row["width"] for row in results.at_last_point(results.summary)) and results.is_contextual:
        drawings["width"] = draw_widths
    if results.knowledge:
        drawings["knowledge-set"] = draw_knowledge_set
    images = {}
    for name, draw in drawings.items():
        with new_figure(8, 5) as figure:
            draw(figure, results)
            # Laid out once, for both formats.
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
            for kind in ("pdf", "png"):
                content = io.BytesIO()
                figure.savefig(content, format=kind)
                write_atomically(folder / f"{name}.{kind}", content.getvalue())
        images[name] = embedded(content.getvalue(), "png")
    slopes = [[axis, principal, f"{slope:.2f}"] for axis, principal, slope in exponents(results)]
    write_page(
        "study.html",
        folder / "report.html",
        title=results.title or "A study",
        images=images,
        rows_shown=_ROWS_SHOWN,
        summary=listing.summary_listing(results),
        spread=listing.spread_listing(results),
        differences=listing.differences_listing(results),
        bounds=listing.bounds_listing(results),
        exponents=listing.Listing(["axis", "principal", "regret grows as the axis to the power"], slopes, 2),
    )
