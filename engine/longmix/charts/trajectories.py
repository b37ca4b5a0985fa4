"""Subjects' measurements over time, under the population curve."""

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.charts.columns import cell, held_text
from longmix.charts.marks import bin_means, bins_along, dodged, estimates, percent
from longmix.charts.response import ResponseScale
from longmix.charts.study import Study
from longmix.charts.thinning import evenly, sampled
from longmix.charts.vega import Chart, Plane, chart
from longmix.questions.time_grid import needed_columns
from longmix.schemas.base import Row
from longmix.schemas.plots import PlotRequest

MOST_SUBJECTS = 120
MOST_ROWS = 4_000
MOST_ROWS_OF_SUBJECT = 200
CURVE_POINTS = 60
MEAN_BINS = 24


def trajectories(study: Study, request: PlotRequest) -> Chart:
    study.require_subjects()
    columns, scale, factor = study.columns, ResponseScale(study, request), study.colour_factor(request.by)
    design, time = columns.design, columns.values(study.time)
    assert design.response is not None
    series = np.zeros(design.n_rows, int) if factor is None else columns.values(factor).astype(int)
    plane = Plane(columns.axis(study.time), scale.axis(columns), study.legend(factor, "Population curve"))

    timelines = _timelines(study, time)
    rows = np.concatenate(timelines)
    # Lines between 0 and 1 would only fill the chart.
    is_binary = study.spec.family == "binomial"
    plane.draw(
        {"type": "circle", "size": 18, "opacity": 0.2}
        if is_binary
        else {"type": "line", "strokeWidth": 0.8, "opacity": 0.45 if len(timelines) < 30 else 0.22},
        x=time[rows],
        y=scale.of_written(design.response[rows]),
        detail=design.owner[rows],
        series=series[rows],
        tips={"Subject": study.row_tips(rows)["Subject"]},
    )
    who = (
        "each subject" if len(timelines) == design.n_subjects else f"{len(timelines)} of {design.n_subjects:,} subjects"
    )
    notes = [f"{'Dots' if is_binary else 'Thin lines'} are the measurements of {who}."]
    if design.censoring is not None:
        notes.append("A censored value is drawn at its limit.")
    can_hold_covariates = set(columns.changing) <= {study.time, factor} and not _has_history(study)
    note = _draw_curves(plane, study, scale, factor, series, request.level) if can_hold_covariates else None
    notes.append(note or _draw_means(plane, time, scale.of_written(study.residuals.population), series))
    return chart("Trajectories", notes, plane)


def _has_history(study: Study) -> bool:
    """Whether a row's mean depends on the subject's other rows."""
    return study.encoding.roles.delayed or bool(study.encoding.formula.subject_calls)


def _timelines(study: Study, time: Floats) -> list[Integers]:
    """The rows of some subjects, each in time order."""
    starts, timelines, count = study.columns.design.starts, [], 0
    for subject in sampled(len(starts) - 1, MOST_SUBJECTS):
        rows = starts[subject] + np.argsort(time[starts[subject] : starts[subject + 1]])
        rows = rows[~np.isnan(time[rows])]
        timelines.append(rows[evenly(len(rows), MOST_ROWS_OF_SUBJECT)])
        if (count := count + len(timelines[-1])) > MOST_ROWS:
            break
    return timelines


def _draw_curves(
    plane: Plane, study: Study, scale: ResponseScale, factor: str | None, series: Integers, level: float
) -> str | None:
    """Each level's curve, over the times at which that level was measured. None if the model cannot estimate it."""
    columns, encoding = study.columns, study.encoding
    time, is_timed = columns.values(study.time), ~np.isnan(columns.values(study.time))
    held = {name: columns.typical(name) for name in needed_columns(encoding) if name not in (study.time, factor)}
    grids = {code: _grid(plane, time[is_timed & (series == code)]) for code in np.unique(series[is_timed]).tolist()}
    rows: list[Row] = [
        {**held, study.time: cell(encoding, study.time, at)}
        | ({factor: cell(encoding, factor, code)} if factor else {})
        for code, grid in grids.items()
        for at in grid
    ]
    x, codes = np.concatenate(list(grids.values())), np.repeat(list(grids), [len(grid) for grid in grids.values()])
    x = x if plane.x.levels is None else dodged(x, codes, max(grids) + 1)
    population = scale.predict(rows)["population"]
    if np.isnan(population.estimate).all():
        return None
    estimates(plane, x, population, codes)
    at = held_text(encoding, held)
    return f"Thick lines are the population curve with its {percent(level)} interval{f', at {at}' if at else ''}."


def _grid(plane: Plane, time: Floats) -> Floats:
    if plane.x.levels is None:
        return np.linspace(time.min(), time.max(), CURVE_POINTS)
    attended = np.unique(time)
    return attended[evenly(len(attended), CURVE_POINTS)]


def _draw_means(plane: Plane, time: Floats, population: Floats, series: Integers) -> str:
    """Holding a covariate that moves with time, such as an exposure, would draw a course that nobody followed."""
    is_timed = ~np.isnan(time)
    for code in np.unique(series[is_timed]):
        rows = is_timed & (series == code)
        bins = bins_along(time[rows], MEAN_BINS)
        x, y = bin_means(bins, time[rows]), bin_means(bins, population[rows])
        plane.draw({"type": "line", "strokeWidth": 3}, x=x, y=y, series=np.array(code))
        plane.draw({"type": "circle", "size": 36, "opacity": 1}, x=x, y=y, series=np.array(code))
    return "Thick lines are the mean population prediction of the rows at each time, with their own covariates."
