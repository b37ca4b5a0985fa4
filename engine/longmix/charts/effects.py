"""Estimated random effects: in rank order, and against normal quantiles."""

import numpy as np
from scipy.special import ndtri

from longmix.arrays import Integers
from longmix.charts import theme
from longmix.charts.marks import percent
from longmix.charts.quantiles import band_note, quantile_plane
from longmix.charts.study import Study
from longmix.charts.thinning import evenly, sampled
from longmix.charts.vega import Axis, Chart, Plane, Values, chart
from longmix.design.build import measured_design
from longmix.errors import InputError, suggestion
from longmix.fitted.state import Effects
from longmix.questions.random_effects import SUBJECTS_AT_ONCE
from longmix.schemas.plots import PlotRequest

MOST_TERMS = 6
MOST_BARS = 150
MOST_QUANTILES = 400


def random_effects(study: Study, request: PlotRequest) -> Chart:
    group, effects, notes = _effects(study, request)
    planes, quantile = [], ndtri(0.5 + request.level / 2)
    ranks = evenly(len(effects.levels), MOST_BARS)
    for position, term in enumerate(effects.terms[:MOST_TERMS]):
        chosen = np.argsort(effects.estimate[:, position])[ranks]
        estimate, margin = effects.estimate[chosen, position], quantile * effects.std_error[chosen, position]
        plane = Plane(Axis(f"{group}, in rank order", has_ticks=False), Axis(f"Effect: {term}"))
        bars = {"type": "rule", "color": theme.BLUE, "opacity": 0.35, "strokeWidth": 1.2}
        plane.draw(bars, x=ranks, y=estimate - margin, y2=estimate + margin)
        plane.rule(y=0)
        dots = {"type": "circle", "color": theme.BLUE, "opacity": 1, "size": 30 if len(ranks) < 50 else 10}
        plane.draw(dots, x=ranks, y=estimate, tips=_names(effects, chosen) | {"Estimate": estimate})
        planes.append(plane)
    if len(ranks) < len(effects.levels):
        notes.append(f"{len(ranks)} evenly spaced ranks are shown.")
    bars_note = f"Bars are {percent(request.level)} intervals from the conditional standard deviation."
    return chart("Random effects", [bars_note, *notes], *planes)


def qq_random_effects(study: Study, request: PlotRequest) -> Chart:
    _, effects, notes = _effects(study, request)
    planes = [
        quantile_plane(f"Effect: {term}", values, lambda chosen: _names(effects, chosen), request.level, MOST_QUANTILES)
        for term, values in zip(effects.terms[:MOST_TERMS], effects.estimate.T, strict=False)
    ]
    caution = "The estimates are shrunk, and look more normal than the effects themselves may be."
    return chart("Normal quantiles of the random effects", [band_note(request.level), caution, *notes], *planes)


def _names(effects: Effects, chosen: Integers) -> dict[str, Values]:
    return {"Level": [effects.levels[position] for position in chosen.tolist()]}


def _effects(study: Study, request: PlotRequest) -> tuple[str, Effects, list[str]]:
    """The grouping's name, its effects, and what was left out."""
    state, whole, notes = study.fitted.state, study.fitted.rows.whole, []
    further = [group.name for group in study.encoding.groups]
    groups = [*([study.require_subjects()] if state.effect_names else []), *further]
    if not groups:
        raise InputError("not_applicable", "This model has no random effects.")
    group = request.group or groups[0]
    if group not in groups:
        raise InputError("unknown_group", f"'{group}' is not a grouping column. {suggestion(group, groups)}")
    if group in further:
        effects = state.group_effects(further.index(group))
    elif len(whole.subjects) <= SUBJECTS_AT_ONCE:
        effects = state.effects(study.fitted.rows.design)
    else:
        rows = np.isin(whole.codes, sampled(len(whole.subjects), SUBJECTS_AT_ONCE))
        effects = state.effects(measured_design(study.encoding, whole.table.take(rows)))
        notes.append(f"From a random {SUBJECTS_AT_ONCE:,} of the {len(whole.subjects):,} subjects.")
    if len(effects.terms) > MOST_TERMS:
        notes.append(f"These are the first {MOST_TERMS} of {len(effects.terms)} effects.")
    return group, effects, notes
