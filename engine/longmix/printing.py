"""Model documents and panels as plain text."""

import textwrap
from collections.abc import Sequence

from longmix.schemas.panel import BiomarkerResult
from longmix.schemas.summary import ModelSummary, RandomEffects

WIDTH = 100
# Beyond this the list of an unstructured covariance buries the rest; the document has them all.
PARAMETERS_SHOWN = 15
PANEL_ROWS_SHOWN = 30


def number(value: float | None, digits: int = 5) -> str:
    return "-" if value is None else f"{value:.{digits}g}"


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in (header, *rows))
    return "\n".join("  ".join(line).rstrip() for line in lines)


def _entry(matrix: list[list[float | None]] | None, row: int, column: int) -> str:
    return number(matrix[row][column] if matrix else None)


def _effect_rows(effects: RandomEffects) -> list[list[str]]:
    variances = effects.covariance, effects.covariance_lower, effects.covariance_upper
    correlations = effects.correlation, effects.correlation_lower, effects.correlation_upper
    rows = [
        [f"{effects.group}: variance of {term}", *(_entry(matrix, at, at) for matrix in variances)]
        for at, term in enumerate(effects.terms)
    ]
    return rows + [
        [f"{effects.group}: correlation of {other}, {term}", *(_entry(matrix, at, before) for matrix in correlations)]
        for at, term in enumerate(effects.terms)
        for before, other in enumerate(effects.terms[:at])
        if effects.covariance[at][before]
    ]


def component_rows(summary: ModelSummary, most_parameters: int | None = None) -> list[list[str]]:
    """Each variance component's name, estimate and interval."""
    residual = summary.residual
    rows = [row for effects in summary.random_effects for row in _effect_rows(effects)]
    if residual.variance is not None:
        rows.append(["residual variance", *map(number, (residual.variance, residual.lower, residual.upper))])
    shown = residual.parameters[:most_parameters]
    rows += [[f"residual {own.name}", *map(number, (own.estimate, own.lower, own.upper))] for own in shown]
    if hidden := len(residual.parameters) - len(shown):
        rows.append([f"and {hidden} more", "", "", ""])
    if icc := summary.icc:
        rows.append(["ICC", *map(number, (icc.estimate, icc.lower, icc.upper))])
    return rows


def _components(summary: ModelSummary, limits: list[str]) -> str:
    rows = component_rows(summary, PARAMETERS_SHOWN)
    return text_table(["Variance components", "Estimate", *limits], rows) if rows else ""


def _facts(summary: ModelSummary) -> str:
    lines = [f"{summary.n_observations} rows, {summary.n_subjects} subjects."] if summary.n_observations else []
    lines += [f"Dropped, {reason}: {count}." for reason, count in summary.dropped.items()]
    if summary.log_likelihood is not None:
        lines.append(f"Log-likelihood {summary.log_likelihood:.3f}, AIC {summary.aic:.2f}, BIC {summary.bic:.2f}.")
    return "\n".join(lines)


def summary_text(summary: ModelSummary) -> str:
    limits = [f"Lower {100 * summary.spec.level:g}%", "Upper"]
    tested = [(effect.term, effect) for effect in summary.fixed_effects]
    differences = [(f"between − within {test.exposure}", test) for test in summary.within_between]
    rows = [
        [
            name,
            *map(number, (own.estimate, own.std_error, own.lower, own.upper)),
            number(own.df, 4),
            number(own.p_value, 2),
        ]
        for name, own in (*tested, *differences)
    ]
    parts = [
        summary.spec.formula,
        textwrap.fill(" ".join(sentence for _, sentence in summary.description), WIDTH),
        _facts(summary),
        text_table(["Fixed effects", "Estimate", "Std. error", *limits, "df", "p"], rows),
        _components(summary, limits),
        *(textwrap.fill(f"Warning: {warning.message}", WIDTH) for warning in summary.warnings),
    ]
    return "\n\n".join(filter(None, parts))


def panel_text(results: Sequence[BiomarkerResult]) -> str:
    """The strongest effects first, then the biomarkers that failed."""
    failed = [(result.by, result.error.detail) for result in results if result.error]
    effects = [(result, effect) for result in results for effect in result.fixed_effects if effect.term != "Intercept"]
    effects.sort(key=lambda pair: 2 if pair[1].p_value is None else pair[1].p_value)
    rows = [
        [
            f"{result.by}: {effect.term}",
            *map(number, (effect.estimate, effect.std_error)),
            *(number(p, 2) for p in (effect.p_value, effect.p_adjusted)),
            ", ".join(dict.fromkeys(warning.code for warning in result.warnings)),
        ]
        for result, effect in effects[:PANEL_ROWS_SHOWN]
    ]
    parts = [
        f"{len(results) - len(failed)} biomarkers fitted, {len(failed)} failed. {len(rows)} of {len(effects)} effects:",
        text_table(["Effect", "Estimate", "Std. error", "p", "Adjusted p", "Warnings"], rows),
        "\n".join(f"{name} failed: {detail}" for name, detail in failed[:PANEL_ROWS_SHOWN]),
    ]
    return "\n\n".join(filter(None, parts))
