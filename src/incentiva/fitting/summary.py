"""A fit's coefficients as a data frame, as text and as plain data."""

from typing import TypedDict

import polars as pl
from scipy.special import ndtr

from incentiva.core.validation import number
from incentiva.fitting.fitted import Fitted

_FORMATS = {"estimate": ".5g", "std_error": ".4g", "z": ".2f", "p_value": ".3f", "low": ".5g", "high": ".5g"}


class FitSummary(TypedDict):
    model: str
    people: int
    options: list[str]
    base: str
    constants: bool
    log_likelihood: float
    #: "classical", "robust", "clustered", or "posterior" for the flexible model.
    errors: str
    clusters: int | None
    level: float
    coefficients: list[dict[str, str | float | None]]
    columns: dict[str, list[str]]
    unused_columns: list[str]
    assumes: str
    warnings: list[str]
    notes: list[str]


def coefficient_table(fit: Fitted, level: float) -> pl.DataFrame:
    """The flexible model's weights are shrunk by a prior, so they have no z and no p."""
    weights = fit.model.coefficients(fit.base, number("level", level, 0.01, 0.999))
    estimates, lows, highs = zip(*weights.values())
    errors = fit.model.standard_errors(fit.base)
    z, blank = estimates / errors.clip(1e-300), pl.Series([None] * len(errors), dtype=pl.Float64)
    tests = {"z": z, "p_value": 2 * ndtr(-abs(z))} if fit.plain else {"z": blank, "p_value": blank}
    columns = {"term": list(weights), "estimate": estimates, "std_error": errors, **tests}
    return pl.DataFrame(columns | {"low": lows, "high": highs})


def summary_of(fit: Fitted, level: float) -> FitSummary:
    clusters = fit.sampling.clusters
    return FitSummary(
        model=fit.form.response,
        people=fit.people,
        options=list(fit.options),
        base=fit.options[fit.base],
        constants=fit.form.constants,
        log_likelihood=fit.log_likelihood,
        errors=fit.sampling.errors if fit.plain else "posterior",
        clusters=None if clusters is None else int(clusters.max()) + 1,
        level=level,
        coefficients=coefficient_table(fit, level).to_dicts(),
        columns={part: list(columns) for part, columns in fit.columns.used.items()},
        unused_columns=list(fit.columns.unused),
        assumes=fit.assumes,
        warnings=list(fit.warnings),
        notes=[*fit.sampling.notes(), *fit.reading_notes],
    )


def summary_text(fit: Fitted, level: float) -> str:
    table = coefficient_table(fit, level)
    headers = {"std_error": "std. error", "p_value": "p", "low": f"{100 * level:g}% from", "high": "to"}
    columns = [_aligned(["weight of", *table["term"]], "<")] + [
        _aligned([headers.get(name, name), *(format(cell, form) for cell in table[name])], ">")
        for name, form in _FORMATS.items()
        if not table[name].has_nulls()
    ]
    header, *rows = map("   ".join, zip(*columns))
    title = f"A {fit.form.response} model of {fit.people:,} choices. Log-likelihood: {fit.log_likelihood:.3f}"
    paragraphs = [
        ["Columns", *(f"  {line}" for line in fit.columns.lines())] if fit.columns.used else [],
        [title, *fit.sampling.sentences(fit.choices)],
        [header, "─" * len(header), *rows],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _aligned(cells: list[str], side: str) -> list[str]:
    width = max(map(len, cells))
    return [f"{cell:{side}{width}}" for cell in cells]
