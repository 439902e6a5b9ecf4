"""A study's figures and its page."""

from incentiva.reports import listing
from incentiva.reports.knowledge import draw_knowledge_set, draw_widths
from incentiva.reports.pages import embedded, page
from incentiva.reports.regret import draw_regret, draw_split
from incentiva.reports.scaling import draw_scaling, exponents
from incentiva.reports.style import figure_bytes, new_figure
from incentiva.reports.typesetting import typeset
from incentiva.studies.results import Results

_ROWS_SHOWN = 300


def study_report(results: Results) -> dict[str, bytes]:
    """The content of each file, by name."""
    drawings = {"regret": draw_regret, "split": draw_split}
    if results.axes:
        drawings["scaling"] = draw_scaling
    if (
        any((row["width"] or 0) > 0 for row in results.at_last_point(results.summary))
        and results.is_contextual
    ):
        drawings["width"] = draw_widths
    if results.knowledge:
        drawings["knowledge-set"] = draw_knowledge_set
    files, images = {}, {}
    for name, draw in drawings.items():
        with new_figure(8, 5) as figure:
            draw(figure, results)
            typeset(figure)
            # Laid out once, for both formats.
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
            for kind in ("pdf", "png"):
                files[f"{name}.{kind}"] = figure_bytes(figure, kind)
        images[name] = embedded(files[f"{name}.png"], "png")
    slopes = [[axis, principal, f"{slope:.2f}"] for axis, principal, slope in exponents(results)]
    files["report.html"] = page(
        "study.html",
        title=results.title or "A study",
        images=images,
        rows_shown=_ROWS_SHOWN,
        summary=listing.summary_listing(results),
        spread=listing.spread_listing(results),
        differences=listing.differences_listing(results),
        bounds=listing.bounds_listing(results),
        exponents=listing.Listing(["axis", "principal", "regret grows as the axis to the power"], slopes, 2),
    )
    return files
