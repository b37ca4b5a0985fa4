"""A panel's estimates of one term against their p-values."""

from collections.abc import Sequence

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.charts import theme
from longmix.charts.thinning import sampled
from longmix.charts.vega import Axis, Chart, Legend, Plane, chart, shown
from longmix.errors import InputError, suggestion
from longmix.schemas.panel import BiomarkerResult, PanelEffect

FALSE_DISCOVERY_RATE = 0.05
COLOURS = {"Lower": theme.BLUE, "Higher": theme.ORANGE, "Not significant": theme.RULE, "Not converged": theme.INK}
LOWER, HIGHER, NEITHER, UNCONVERGED = range(4)
MOST_DOTS = 3_500
MOST_LABELS = 10
LONGEST_LABEL = 14
# The share of the chart's width and height that a label takes.
LABEL_SIZE = (0.14, 0.05)


def volcano(results: Sequence[BiomarkerResult], term: str | None = None) -> Chart:
    """`results` carry adjusted p-values. The default term is the last with a test: the highest interaction, or Emax."""
    term, found = _tested(results, term)
    estimate, p, adjusted = np.array([(own.estimate, own.p_value, own.p_adjusted) for _, own in found], dtype=float).T
    names, height = np.array([result.by for result, _ in found], dtype=object), -np.log10(p.clip(np.finfo(float).tiny))
    is_significant = adjusted <= FALSE_DISCOVERY_RATE
    kind = np.where(is_significant, np.where(estimate > 0, HIGHER, LOWER), NEITHER)
    kind[[result.converged is False for result, _ in found]] = UNCONVERGED

    legend = Legend(None, dict(list(COLOURS.items())[: max(kind.max(), NEITHER) + 1]))
    reach = 1.12 * abs(estimate).max() or 1
    x, y = Axis(f"Estimate of {term}", domain=(-reach, reach)), Axis("−log10 p", domain=(0, 1.06 * height.max() or 1))
    plane, rows = Plane(x, y, legend), _rows_shown(height, kind)
    plane.rule(x=0)
    if is_significant.any():
        plane.rule(y=height[is_significant].min())
    cross = {"type": "point", "shape": "cross", "angle": 45, "filled": True, "size": 70, "opacity": 1}
    dot = {"type": "circle", "size": 26, "opacity": 0.7}
    for mark, own in ((dot, rows[kind[rows] != UNCONVERGED]), (cross, rows[kind[rows] == UNCONVERGED])):
        tips = {"Biomarker": names[own], "Estimate": estimate[own], "Adjusted p": adjusted[own]}
        plane.draw(mark, x=estimate[own], y=height[own], series=kind[own], tips=tips)
    named = _labelled(estimate / (2 * reach), height / (height.max() or 1), np.flatnonzero(kind < NEITHER))
    labels = [shown(name, LONGEST_LABEL) for name in names[named]]
    plane.draw({"type": "text", "dy": -9, "fontSize": 10}, x=estimate[named], y=height[named], text=labels)
    return chart(f"Volcano plot of {term}", _notes(kind, len(results), len(rows)), plane)


def _tested(
    results: Sequence[BiomarkerResult], term: str | None
) -> tuple[str, list[tuple[BiomarkerResult, PanelEffect]]]:
    """The term, and each biomarker that has a test of it."""
    effects = [(result, effect) for result in results for effect in result.fixed_effects]
    tested = dict.fromkeys(own.term for _, own in effects if own.p_value is not None)
    if not tested:
        raise InputError("not_applicable", "No biomarker of this panel has been fitted and tested.")
    if term is None:
        fullest = max(results, key=lambda result: len(result.fixed_effects)).fixed_effects
        term = next((own.term for own in reversed(fullest) if own.term in tested), next(iter(tested)))
    found = [(result, own) for result, own in effects if own.term == term and None not in (own.estimate, own.p_value)]
    if not found:
        raise InputError("unknown_term", f"No biomarker has a test of the term '{term}'. {suggestion(term, tested)}")
    return term, found


def _rows_shown(height: Floats, kind: Integers) -> Integers:
    """The unconverged and the strongest, and a sample of the rest."""
    order = np.lexsort((-height, kind != UNCONVERGED))
    first, rest = order[: MOST_DOTS // 2], order[MOST_DOTS // 2 :]
    return np.concatenate([rest[sampled(len(rest), MOST_DOTS // 2)], first[::-1]])


def _labelled(x: Floats, y: Floats, candidates: Integers) -> Integers:
    """The strongest whose labels do not collide. Coordinates are shares of the chart."""
    remaining, chosen = candidates[np.argsort(-y[candidates])], list[int]()
    while len(remaining) and len(chosen) < MOST_LABELS:
        chosen.append(best := remaining[0])
        is_clear = (abs(x[remaining] - x[best]) > LABEL_SIZE[0]) | (abs(y[remaining] - y[best]) > LABEL_SIZE[1])
        remaining = remaining[is_clear]
    return np.array(chosen, dtype=int)


def _notes(kind: Integers, n_biomarkers: int, n_shown: int) -> list[str | None]:
    unconverged, absent = np.count_nonzero(kind == UNCONVERGED), n_biomarkers - len(kind)
    return [
        f"{np.count_nonzero(kind < NEITHER):,} of {n_biomarkers:,} biomarkers have a Benjamini-Hochberg p-value",
        f"of at most {FALSE_DISCOVERY_RATE}.",
        f"Crosses mark {unconverged:,} whose fit did not converge, which are not counted." if unconverged else None,
        f"Left out, as they failed or have no test of this term: {absent:,}." if absent else None,
        f"The strongest are shown with a sample of the rest, {n_shown:,} in all." if n_shown < len(kind) else None,
    ]
