"""One subject's measurements, latent trajectory and forecast."""

import numpy as np

from longmix.arrays import Floats, Integers, Mask
from longmix.charts import theme
from longmix.charts.columns import Columns, cell, levels_of
from longmix.charts.marks import MOST_DOTS, estimates, percent
from longmix.charts.response import ResponseScale
from longmix.charts.study import Study
from longmix.charts.thinning import evenly
from longmix.charts.vega import Axis, Chart, Legend, Plane, chart
from longmix.design.build import measured_design
from longmix.design.grouping import ANONYMOUS, named_subjects
from longmix.errors import InputError, listing
from longmix.fitted.rows import Page
from longmix.fitted.state import Band
from longmix.questions.time_grid import needed_columns
from longmix.schemas.base import Row
from longmix.schemas.plots import PlotRequest
from longmix.tables.table import Table, cell_text

MEASURED, LATENT, POPULATION, FORECAST = "Measurement", "Latent trajectory", "Population", "Forecast"
COLOURS = {MEASURED: theme.INK, LATENT: theme.BLUE, FORECAST: theme.ORANGE, POPULATION: theme.RULE}
PAST_POINTS, FUTURE_POINTS, MOST_OWN_TIMES = 60, 30, 400
# By default a forecast runs on for this share of the subject's follow-up, and at least to the end of the study.
HORIZON = 1 / 3
# Of a visit's width: beside the latent value's bar.
FORECAST_SHIFT = 0.08


def subject(study: Study, request: PlotRequest) -> Chart:
    name, own = _own_rows(study, request)
    scale, time = ResponseScale(study, request), own.values(study.time)
    measured = np.argsort(time)[: np.count_nonzero(~np.isnan(time))]
    moving = [column for column in own.changing if column != study.time]
    past, source = _past(study, time, measured, bool(moving))
    future = _future(study, time[measured], request.until)
    times, source = np.concatenate([past, future]), np.concatenate([source, np.full(len(future), measured[-1])])
    bands = scale.predict(_rows(study, own, name, times, source), request.history)
    if study.spec.family == "binomial":
        del bands["observed"]  # The interval of a 0 or a 1 says nothing.

    plane, notes = _draw_predictions(own.axis(study.time), scale.axis(own), times, len(past), bands, request.level)
    held = [*moving, *([str(study.encoding.roles.exposure)] if study.encoding.roles.delayed else [])]
    if held and len(future):
        notes.append(f"Kept at the last known value from then on: {listing(held)}.")
    if len(future) and levels_of(study.encoding, study.time) is None and future[-1] > (end := _last_time(study)):
        notes.append(f"The fitted data end at {end:.4g}; beyond that the model is extrapolated.")
    notes += _draw_measurements(plane, own, scale, time, measured)
    return chart(f"Subject {name}" if name else "Subject", notes, plane)


def _own_rows(study: Study, request: PlotRequest) -> tuple[str, Columns]:
    """Only the subject's own page of rows is read."""
    column, encoding = study.require_subjects(), study.encoding
    if request.subject is not None:
        name = cell_text(request.subject)
    elif request.history:
        name = named_subjects(Table.from_rows(request.history), encoding.subject_columns, column).levels[0]
    else:
        design = study.columns.design
        name = design.subjects[design.owner[np.isnan(study.columns.values(study.time)).argmin()]]
    table = study.evidence.find([name], request.history).rows()
    page = None if table is None else Page(encoding, table, table.row_numbers)
    if page is None or not len(rows := page.rows_of([name])):
        raise InputError("unknown_subject", f"The model has no rows of '{name}'. Check the id, or give `history`.")
    page = Page(encoding, page.table.take(rows), rows)
    return name, Columns(encoding, page, measured_design(encoding, page.table))


def _past(study: Study, time: Floats, measured: Integers, has_moving_covariates: bool) -> tuple[Floats, Integers]:
    """Times to draw, each with the row that gives its covariates. Between measurements, moving ones are unknown."""
    if has_moving_covariates:
        rows = measured[evenly(len(measured), MOST_OWN_TIMES)]
        return time[rows], rows
    first, last = time[measured[[0, -1]]]
    if levels_of(study.encoding, study.time) is None:
        times = np.union1d(np.linspace(first, last, PAST_POINTS), time[measured[evenly(len(measured), PAST_POINTS)]])
    else:
        times = evenly(int(last) + 1, MOST_OWN_TIMES).astype(float)
    return times, np.full(len(times), measured[-1])


def _future(study: Study, times: Floats, until: float | None) -> Floats:
    first, last = times[0], times[-1]
    if (levels := levels_of(study.encoding, study.time)) is not None:
        return np.arange(last + 1, len(levels))[:FUTURE_POINTS]
    if study.spec.visit in needed_columns(study.encoding):
        return np.zeros(0)  # A later time does not say which visit it is.
    if until is None:
        end = _last_time(study)
        until = max(last + HORIZON * (last - first), end if np.isfinite(end) else last)
    # It starts just after the last measurement, which a correlated residual would simply repeat.
    return until - (until - last) * (1 - np.linspace(0.03, 1, FUTURE_POINTS) ** 2) if until > last else np.zeros(0)


def _last_time(study: Study) -> float:
    """Where the fitted data end, if the formula reads time as a number."""
    covariate = study.encoding.covariates.get(study.time)
    return np.inf if covariate is None or covariate.maximum is None else covariate.maximum


def _rows(study: Study, own: Columns, name: str, times: Floats, source: Integers) -> list[Row]:
    encoding = study.encoding
    values = {column: own.values(column)[source] for column in needed_columns(encoding)} | {study.time: times}
    who: Row = {} if name == ANONYMOUS else {study.require_subjects(): name}
    return [
        {column: cell(encoding, column, at[row]) for column, at in values.items()} | who for row in range(len(times))
    ]


def _draw_predictions(
    x: Axis, y: Axis, times: Floats, n_past: int, bands: dict[str, Band], level: float
) -> tuple[Plane, list[str]]:
    """Those that this kind of model makes."""
    is_future, population = np.arange(len(times)) >= n_past, bands["population"]
    drawn = {
        MEASURED: True,
        LATENT: _is_own(bands["latent"], population),
        FORECAST: "observed" in bands and np.isfinite(bands["observed"].estimate[is_future]).any(),
        POPULATION: np.isfinite(population.estimate).any(),
    }
    plane = Plane(x, y, Legend(None, {entry: colour for entry, colour in COLOURS.items() if drawn[entry]}))
    notes = ["This model has no latent trajectory for a subject."]
    if is_future.any():
        plane.rule(x=times[n_past - 1] + (0 if x.levels is None else 0.5))
    if drawn[FORECAST]:
        _draw_forecast(plane, times[is_future], _part(bands["observed"], is_future))
        notes.append(f"The forecast is of a further measurement, with its {percent(level)} interval.")
    if drawn[POPULATION]:
        dashed = {"type": "line", "strokeWidth": 1.8, "strokeDash": [6, 4]}
        plane.draw(dashed, x=times, y=population.estimate, series=POPULATION)
    if drawn[LATENT]:
        estimates(plane, times, bands["latent"], LATENT)
        notes[0] = f"The latent trajectory is the subject's own course, with its {percent(level)} interval."
    return plane, notes


def _is_own(latent: Band, population: Band) -> bool:
    """Without random effects the latent trajectory is the population's, and its interval would mislead."""
    return bool(np.isfinite(latent.estimate).any()) and not np.array_equal(latent.estimate, population.estimate)


def _part(band: Band, rows: Mask) -> Band:
    return Band(band.estimate[rows], band.std_error[rows], band.lower[rows], band.upper[rows])


def _draw_forecast(plane: Plane, future: Floats, band: Band) -> None:
    """In outline, since the latent band lies within it."""
    if plane.x.levels is not None:
        estimates(plane, future + FORECAST_SHIFT, band, FORECAST)
        return
    plane.draw({"type": "area", "opacity": 0.06}, x=future, y=band.lower, y2=band.upper, series=FORECAST)
    for end in (band.lower, band.upper):
        plane.draw({"type": "line", "strokeWidth": 1}, x=future, y=end, series=FORECAST)
    plane.draw({"type": "line", "strokeWidth": 2.5}, x=future, y=band.estimate, series=FORECAST)


def _draw_measurements(plane: Plane, own: Columns, scale: ResponseScale, time: Floats, measured: Integers) -> list[str]:
    design, rows = own.design, measured[evenly(len(measured), MOST_DOTS)]
    assert design.response is not None
    is_censored = np.zeros(len(rows), bool) if design.censoring is None else design.censoring[rows] != 0
    for part, filled in ((rows[~is_censored], True), (rows[is_censored], False)):
        value = scale.of_written(design.response[part])
        mark = {"type": "point", "filled": filled, "opacity": 1, "size": 48 if len(rows) < 60 else 12}
        plane.draw(mark, x=time[part], y=value, series=MEASURED, tips={"Measured" if filled else "Limit": value})
    notes = ["Open circles are censored, and drawn at their limit."] if is_censored.any() else []
    return notes + (
        [f"{len(rows):,} of {len(measured):,} measurements are shown."] if len(rows) < len(measured) else []
    )
